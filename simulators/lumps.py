"""The shapes of lumps. Each is added to heights [y, x] in place, and all lengths are in mm."""

import numpy as np

from surfgrade.analysis.surfaces import Floats

Axes = tuple[Floats, Floats]
"""The y and the x of a grid, both rising."""
Point = tuple[float, float, float]

_SIDES = 6
_TOP_FACETS = 4
_BLOCK_REACH = 2.5  # in radii


def add_ball(heights: Floats, axes: Axes, centre: Point, radius: float) -> None:
    """Raise the heights to the upper half of a ball."""
    window, y, x = _around(heights, axes, centre, radius)
    within = radius**2 - y**2 - x**2
    np.maximum(window, centre[2] + np.sqrt(np.maximum(within, 0)), out=window, where=within > 0)


def add_block(
    heights: Floats, axes: Axes, centre: Point, radius: float, rng: np.random.Generator
) -> None:
    """Raise the heights to a block with random flat faces, about as large as that ball."""
    window, y, x = _around(heights, axes, centre, _BLOCK_REACH * radius)
    turns = [(np.arange(n) + rng.uniform(0, 0.5, n)) / n for n in (_SIDES, _TOP_FACETS)]
    azimuths = 2 * np.pi * (np.concatenate(turns) + rng.uniform())
    tilts = np.radians([*rng.uniform(70, 82, _SIDES), *rng.uniform(10, 50, _TOP_FACETS)])
    distances = radius * rng.uniform(0.7, 1, len(tilts))
    block = np.full(window.shape, np.inf)
    for azimuth, tilt, distance in zip(azimuths, tilts, distances, strict=True):
        outwards = x * np.cos(azimuth) + y * np.sin(azimuth)
        block = np.minimum(block, (distance - outwards * np.sin(tilt)) / np.cos(tilt))
    np.maximum(window, centre[2] + block, out=window)


def _around(
    heights: Floats, axes: Axes, centre: Point, reach: float
) -> tuple[Floats, Floats, Floats]:
    """A view of the heights around the centre, and their y and x from there."""
    y_mm, x_mm = axes
    x, y, _ = centre
    rows = slice(*np.searchsorted(y_mm, [y - reach, y + reach]))
    columns = slice(*np.searchsorted(x_mm, [x - reach, x + reach]))
    return heights[rows, columns], y_mm[rows, None] - y, x_mm[columns] - x
