"""The plots of a height map's texture: spectra, material-ratio curves and the autocorrelation."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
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


class TextureFigure:
    """Draws the plots of one map after another.

    Making axes and their ticks takes longer than drawing them, so they are made once. A figure
    must therefore be saved before the next one is drawn.
    """

    def __init__(self) -> None:
        self._figure = Figure((_WIDTH, 6.6))
        FigureCanvasAgg(self._figure)  # keeps the sizes of texts from one picture to the next
        # Fixed places, as left, bottom, width and height, are much faster than an automatic layout.
        self._spectrum = self._figure.add_axes((0.08, 0.6, 0.4, 0.35))
        self._ratios = self._figure.add_axes((0.58, 0.6, 0.4, 0.35))
        self._lines = self._figure.add_axes((0.08, 0.09, 0.27, 0.35))
        self._polar = self._figure.add_axes((0.4, 0.1, 0.18, 0.3), projection="polar")
        self._lags = self._figure.add_axes((0.7, 0.09, 0.21, 0.35))
        self._scale = self._figure.add_axes((0.925, 0.09, 0.012, 0.35))
        self._label_axes()

    def draw(self, drawings: Drawings) -> Figure:
        """Draw the PSD and the material ratio and, below them, the plots that show direction."""
        for axes in (self._spectrum, self._ratios, self._lines, self._polar, self._lags):
            _remove_data(axes)
        _plot_psd_and_ratios(drawings, self._spectrum, self._ratios)
        for axes in (self._lines, self._polar, self._lags, self._scale):
            axes.set_visible(drawings.directions is not None)
        if drawings.directions:
            band = drawings.bands[0].name
            _set_title(self._lines, f"Directional PSD of {band}")
            _plot_line_psds(self._lines, drawings.directions)
            _plot_directions(self._polar, drawings.directions.amplitude_by_direction)
            _set_title(self._lags, f"Autocorrelation of {band}")
            _plot_correlation(self._lags, drawings.directions.correlation)
        return self._figure

    def _label_axes(self) -> None:
        _set_title(self._spectrum, "Non-directional PSD")
        _as_spectrum(self._spectrum, "density (µm⁴)")
        _set_title(self._ratios, "Material ratio")
        self._ratios.set(xlabel="material ratio (%)", ylabel="height (µm)")
        self._ratios.grid(alpha=0.25)
        _as_spectrum(self._lines, "density (µm³)")
        self._polar.set_title("Amplitude by direction", y=1.135)
        self._polar.set(yticks=[], xticks=np.radians([0, 45, 90, 135, 180]))
        self._polar.grid(alpha=0.4)
        self._lags.set(xlabel=f"x (µm); the line is at {THRESHOLD}", ylabel="y (µm)")
        self._lags.locator_params(nbins=4)
        colours = ScalarMappable(Normalize(-1, 1), _CORRELATION_COLOURS)
        self._figure.colorbar(colours, cax=self._scale, ticks=[-1, 0, 1])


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


def _set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, y=1)  # saves the search for a free place


def _remove_data(axes: Axes) -> None:
    """Unlike `Axes.clear`, this keeps the ticks, the labels and the scales."""
    legend = axes.get_legend()
    for artist in (*axes.lines, *axes.patches, *axes.images, *axes.collections):
        artist.remove()
    if legend:
        legend.remove()
    axes.relim()
    axes.set_prop_cycle(None)
    if axes.name != "polar":
        axes.set_xlim(1, 10, auto=True)  # these limits show if nothing is plotted
        axes.set_ylim(1, 10, auto=True)


def _as_spectrum(axes: Axes, quantity: str) -> None:
    axes.set(xscale="log", yscale="log", xlabel="wavelength (µm)", ylabel=quantity)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_PLAIN_NUMBERS)
        axis.set_minor_locator(NullLocator())  # these would take most of the time
    axes.grid(alpha=0.25)


def _plot_psd_and_ratios(drawings: Drawings, spectrum: Axes, ratios: Axes) -> None:
    psd = drawings.psd
    if (psd.density_um4 > 0).any():
        spectrum.plot(1 / psd.frequency_per_um, psd.density_um4, color="#222")
    limits_um = spectrum.get_xlim()
    ratios.set_xlim(0, 100)
    for name, heights in drawings.material_curves_um.items():
        (line,) = ratios.plot(100 * RATIOS, heights, label=name)
        band = drawings.recipe.bands[name]
        if band.short_um and band.long_um:
            spectrum.axvspan(band.short_um, band.long_um, color=line.get_color(), alpha=0.12, lw=0)
    spectrum.set_xlim(limits_um)
    if drawings.material_curves_um:
        ratios.legend(ncols=4, fontsize="small", frameon=False, loc="upper right")


def _plot_line_psds(axes: Axes, directions: Directionality) -> None:
    for label, psd in (("along x", directions.along_x), ("along y", directions.along_y)):
        if (psd.density_um3 > 0).any():
            axes.plot(1 / psd.frequency_per_um, psd.density_um3, label=label, linewidth=1)
    if axes.lines:
        axes.legend(fontsize="small", frameon=False, loc="lower right")


def _plot_directions(axes: Axes, amplitude: Floats) -> None:
    around = np.concatenate([amplitude, amplitude, amplitude[:1]]) / (amplitude.max() or 1)
    axes.fill(np.linspace(0, 2 * np.pi, len(around)), around, color="#2a788e", alpha=0.8)
    axes.set(ylim=(0, 1.05), xlim=(0, 2 * np.pi))


def _plot_correlation(axes: Axes, correlation: Correlation) -> None:
    y_um, x_um = correlation.reach_um
    values = correlation.values
    rows, columns = values.shape
    edge_y_um = y_um * rows / (rows - 1)
    edge_x_um = x_um * columns / (columns - 1)
    axes.imshow(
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
