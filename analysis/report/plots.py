"""Plots of a height map and of a profile, for matplotlib's axes and for Jupyter."""

import io
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surfgrade.analysis.report.colours import COLOURS
from surfgrade.analysis.surfaces import Floats, HeightMap, Profile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from matplotlib import pyplot
else:
    pyplot = lazy_module("matplotlib.pyplot")

MAP_SIZE = (5.6, 4.4)  # in inches
PROFILE_SIZE = (8.0, 2.6)
_MOST_PIXELS = 1024
_MOST_LINE_POINTS = 2000


def new_axes(size: tuple[float, float]) -> Axes:
    """Return the axes of a new figure that `pyplot.show` will show."""
    return pyplot.figure(figsize=size, layout="compressed").subplots()


def as_png(plot: Callable[[Axes], object], size: tuple[float, float]) -> bytes:
    """Return a plot as a picture, without opening a window."""
    figure = Figure(size, layout="compressed")
    plot(figure.subplots())
    return png_of(figure)


def png_of(figure: Figure) -> bytes:
    """Return a figure as the content of a PNG file."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def plot_height_map(surface: HeightMap, axes: Axes) -> Axes:
    """Draw the heights in colours that span the middle 99% of them. The first row is at the top."""
    rows, columns = surface.heights_um.shape
    dy, dx = surface.pitch_um or (1, 1)
    unit = "µm" if surface.pitch_um else "points"
    y_step, x_step = (math.ceil(side / _MOST_PIXELS) for side in (rows, columns))
    shown = surface.heights_um[::y_step, ::x_step]
    measured = shown[~np.isnan(shown)]
    low, high = np.quantile(measured, [0.005, 0.995]) if len(measured) else (0, 1)
    extent = (-dx / 2, (columns - 0.5) * dx, (rows - 0.5) * dy, -dy / 2)
    image = axes.imshow(shown, cmap=COLOURS, vmin=low, vmax=high, extent=extent)
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.figure.colorbar(image, ax=axes, label="height (µm)")
    return axes


def plot_profile(profile: Profile, axes: Axes) -> Axes:
    """Draw the heights against the position."""
    if profile.pitch_um:
        plot_line(axes, profile.x_um, profile.heights_um)
    else:
        plot_line(axes, np.arange(len(profile.heights_um), dtype=float), profile.heights_um)
    axes.set(xlabel="x (µm)" if profile.pitch_um else "x (points)", ylabel="height (µm)")
    return axes


def plot_line(axes: Axes, x: Floats, heights: Floats, colour: str | None = None) -> None:
    """Draw a line of any length. A long one is thinned so that every peak and pit stays."""
    group = len(heights) // _MOST_LINE_POINTS
    if group > 2:
        starts = np.arange(0, len(heights), group)
        x = np.repeat(x[starts], 2)
        extremes = [np.fmin.reduceat(heights, starts), np.fmax.reduceat(heights, starts)]
        heights = np.column_stack(extremes).ravel()
    axes.plot(x, heights, color=colour, linewidth=0.8)
    axes.margins(x=0)
    axes.grid(visible=True, alpha=0.25)
