"""A heap or a height map as a coarse grid of heights, which a browser can turn in 3D."""

import math

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.report.picture import Solid
from surfgrade.analysis.report.relief import upright_grid
from surfgrade.analysis.surfaces import Floats, HeightMap, Surface
from surfgrade.analysis.surfaces.form import level

_MOST_POINTS = 256  # along one side
_TOP_LEVEL = 65535


def of_heap(surface: Surface, recipe: Recipe) -> Solid:
    """The heap on its mat, with the gaps that were not seen."""
    grid = upright_grid(surface, recipe)
    heights_mm = np.where(grid.measured, grid.filled_mm, np.nan)
    return _solid(heights_mm[::-1], (grid.pitch_mm, grid.pitch_mm), is_heap=True)


def of_map(surface: HeightMap, recipe: Recipe) -> Solid:
    """The map without the form that the recipe removes."""
    degree = recipe.texture.form_degree if recipe.texture else 1
    heights_um = level(surface.heights_um, degree, None, np.float32)
    dy_um, dx_um = surface.known_pitch_um()
    return _solid(heights_um / 1e3, (dy_um / 1e3, dx_um / 1e3), is_heap=False)


def _solid(heights_mm: Floats, pitch_mm: tuple[float, float], *, is_heap: bool) -> Solid:
    down, across = (math.ceil(side / _MOST_POINTS) for side in heights_mm.shape)
    coarse_mm = _block_means(heights_mm, down, across)
    rows, columns = coarse_mm.shape
    if min(rows, columns) < 2 or np.isnan(coarse_mm).all():
        raise InputError("has too few measured points to be turned in 3D")
    low_mm = float(np.nanmin(coarse_mm))
    height_mm = float(np.nanmax(coarse_mm)) - low_mm
    levels = 1 + np.rint((coarse_mm - low_mm) / (height_mm or 1) * (_TOP_LEVEL - 1))
    return Solid(
        columns=columns,
        size_mm=(rows * down * pitch_mm[0], columns * across * pitch_mm[1]),
        height_mm=height_mm,
        is_heap=is_heap,
        levels=np.nan_to_num(levels).astype("<u2").tobytes(),
    )


def _block_means(heights: Floats, down: int, across: int) -> Floats:
    """Taking only every few points would turn a fine texture into a false coarse one."""
    rows = heights.shape[0] // down
    columns = heights.shape[1] // across
    blocks = heights[: rows * down, : columns * across].reshape(rows, down, columns, across)
    counts = np.isfinite(blocks).sum(axis=(1, 3))
    return np.asarray(np.nansum(blocks, axis=(1, 3)) / np.where(counts, counts, np.nan))
