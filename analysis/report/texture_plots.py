"""The plots of a height map's texture: spectra, material-ratio curves and the autocorrelation."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from surfgrade.analysis.report.drawing import Drawings
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.correlation import THRESHOLD
from surfgrade.analysis.texture.directional import Correlation, Directionality
from surfgrade.analysis.texture.psd import Psd
from surfgrade.analysis.texture.sketches import RATIOS

_WIDTH = 11  # inches
_MOST_LINES_PER_GROUP = 30
_CORRELATION_COLOURS = colormaps["RdBu_r"].with_extremes(bad="#bbbbbb")
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")


def texture_figure(drawings: Drawings) -> Figure:
    """Draw the PSD and the material ratio and, below them, the plots that show direction."""
    figure = Figure((_WIDTH, 6.6))
    # Fixed places, as left, bottom, width and height, are much faster than an automatic layout.
    spectrum = figure.add_axes((0.08, 0.6, 0.4, 0.35))
    ratios = figure.add_axes((0.58, 0.6, 0.4, 0.35))
    _plot_psd_and_ratios(drawings, spectrum, ratios)
    if drawings.directions:
        band = drawings.bands[0].name
        lines = figure.add_axes((0.08, 0.09, 0.27, 0.35), title=f"Directional PSD of {band}")
        _plot_line_psds(lines, drawings.directions)
        polar = figure.add_axes((0.4, 0.1, 0.18, 0.3), projection="polar")
        polar.set_title("Amplitude by direction", y=1.135)
        _plot_directions(polar, drawings.directions.amplitude_by_direction)
        lags = figure.add_axes((0.7, 0.09, 0.21, 0.35), title=f"Autocorrelation of {band}")
        scale = figure.add_axes((0.925, 0.09, 0.012, 0.35))
        _plot_correlation(lags, scale, drawings.directions.correlation)
    for axes in figure.axes:
        if axes.name != "polar":
            axes.set_title(axes.get_title(), y=1)  # saves the search for a free place
    return figure


def overlaid_psds(groups: Mapping[str, Sequence[Psd]]) -> Figure:
    """Draw the PSD of each file, in one colour for each group."""
    figure = Figure((_WIDTH, 5), layout="constrained")
    axes = figure.subplots()
    _as_spectrum(axes, "density (µm⁴)")
    axes.set_title("Non-directional PSD")
    samples = []
    for number, spectra in enumerate(groups.values()):
        colour = f"C{number}"
        dashes: Literal["-", "--"] = "-" if number < 10 else "--"  # there are ten colours
        opacity = max(0.35, len(spectra) ** -0.5)
        for psd in spectra[:_MOST_LINES_PER_GROUP]:
            if (psd.density_um4 > 0).any():
                wavelengths_um = 1 / psd.frequency_per_um
                axes.plot(wavelengths_um, psd.density_um4, dashes, color=colour, alpha=opacity)
        samples.append(Line2D([], [], color=colour, linestyle=dashes))
    legend = axes.legend(samples, list(groups), frameon=False, loc="upper left")
    for label in legend.get_texts():
        label.set_parse_math(False)  # a name may hold dollar signs
    return figure


def _as_spectrum(axes: Axes, quantity: str) -> None:
    axes.set(xscale="log", yscale="log", xlabel="wavelength (µm)", ylabel=quantity)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_PLAIN_NUMBERS)
        axis.set_minor_locator(NullLocator())  # these would take most of the time
    axes.grid(alpha=0.25)


def _plot_psd_and_ratios(drawings: Drawings, spectrum: Axes, ratios: Axes) -> None:
    psd = drawings.psd
    spectrum.set_title("Non-directional PSD")
    _as_spectrum(spectrum, "density (µm⁴)")
    if (psd.density_um4 > 0).any():
        spectrum.plot(1 / psd.frequency_per_um, psd.density_um4, color="#222")
    limits_um = spectrum.get_xlim()
    ratios.set(
        title="Material ratio", xlabel="material ratio (%)", ylabel="height (µm)", xlim=(0, 100)
    )
    ratios.grid(alpha=0.25)
    for name, heights in drawings.material_curves_um.items():
        (line,) = ratios.plot(100 * RATIOS, heights, label=name)
        band = drawings.recipe.bands[name]
        if band.short_um and band.long_um:
            spectrum.axvspan(band.short_um, band.long_um, color=line.get_color(), alpha=0.12, lw=0)
    spectrum.set_xlim(limits_um)
    if drawings.material_curves_um:
        ratios.legend(ncols=4, fontsize="small", frameon=False, loc="upper right")


def _plot_line_psds(axes: Axes, directions: Directionality) -> None:
    _as_spectrum(axes, "density (µm³)")
    for label, psd in (("along x", directions.along_x), ("along y", directions.along_y)):
        if (psd.density_um3 > 0).any():
            axes.plot(1 / psd.frequency_per_um, psd.density_um3, label=label, linewidth=1)
    if axes.lines:
        axes.legend(fontsize="small", frameon=False, loc="lower right")


def _plot_directions(axes: Axes, amplitude: Floats) -> None:
    around = np.concatenate([amplitude, amplitude, amplitude[:1]]) / (amplitude.max() or 1)
    axes.fill(np.linspace(0, 2 * np.pi, len(around)), around, color="#2a788e", alpha=0.8)
    axes.set(
        ylim=(0, 1.05), yticks=[], xticks=np.radians([0, 45, 90, 135, 180]), xlim=(0, 2 * np.pi)
    )
    axes.grid(alpha=0.4)


def _plot_correlation(axes: Axes, scale: Axes, correlation: Correlation) -> None:
    y_um, x_um = correlation.reach_um
    values = correlation.values
    rows, columns = values.shape
    edge_y_um = y_um * rows / (rows - 1)
    edge_x_um = x_um * columns / (columns - 1)
    image = axes.imshow(
        values,
        cmap=_CORRELATION_COLOURS,
        vmin=-1,
        vmax=1,
        extent=(-edge_x_um, edge_x_um, edge_y_um, -edge_y_um),
        aspect="equal" if 0.25 < x_um / y_um < 4 else "auto",
    )
    if (values < THRESHOLD).any():
        lags = np.linspace(-x_um, x_um, columns), np.linspace(-y_um, y_um, rows)
        axes.contour(*lags, values, [THRESHOLD], colors="#222", linewidths=0.6)
    axes.set(xlabel=f"x (µm); the line is at {THRESHOLD}", ylabel="y (µm)")
    axes.locator_params(nbins=4)
    axes.figure.colorbar(image, cax=scale, ticks=[-1, 0, 1])
