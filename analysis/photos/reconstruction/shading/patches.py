"""Small patches of the heap's flank, and how their light would change with each lamp."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.optimising import laplacian
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats

_SIDE = 5
POINTS = _SIDE**2
_PATCHES = 120
_POINT_SPACING_MM = 0.6
_LOWEST_MM = 1.5


def chosen_patches(grid: Grid, heights_mm: Singles) -> NDArray[np.intp]:
    """[patch, point]: flat indices. Curved places are preferred, since their shadows say more."""
    spacing = max(1, round(_POINT_SPACING_MM / grid.pitch_mm))
    sparse = np.s_[::spacing, ::spacing]
    is_powder = (grid.is_free & (heights_mm > _LOWEST_MM))[sparse]
    rows, columns = np.nonzero(ndimage.minimum_filter(is_powder, _SIDE, mode="constant"))
    if not len(rows):
        return np.empty((0, POINTS), np.intp)
    curvature = np.sqrt(blurred(laplacian(blurred(heights_mm[sparse], 0.7)) ** 2, 1.5))
    running_total = np.cumsum(curvature[rows, columns] + 1e-9, dtype=float)
    chosen = np.searchsorted(
        running_total, (np.arange(_PATCHES) + 0.5) / _PATCHES * running_total[-1]
    )
    offsets = np.arange(_SIDE) - _SIDE // 2
    width = grid.shape[1]
    centres = rows[chosen] * width + columns[chosen]
    return np.asarray(spacing * (centres[:, None] + (offsets[:, None] * width + offsets).ravel()))


@kernel
def fill_lamp_columns(
    normals: Singles,
    horizons: Singles,
    by_light: Singles,
    azimuths: Floats,
    bands: Singles,
    rows: Singles,
) -> None:
    """Fills the start of `rows` [view, point, unknown], with the change that each lamp makes.

    `normals` and `horizons` are those of one patch's points, and `by_light` is [view, point].
    """
    sines = np.empty(DIRECTIONS, f4)
    facings = np.empty(DIRECTIONS, f4)
    for view in range(len(rows)):
        angles = (np.arange(DIRECTIONS) + azimuths[view]) * (2 * math.pi / DIRECTIONS)
        along_x = np.cos(angles).astype(f4)
        along_y = np.sin(angles).astype(f4)
        shift = int(azimuths[view])
        share = f4(azimuths[view] % 1)
        for point in range(POINTS):
            x, y, z = normals[point]
            horizon = horizons[point]
            for n in range(DIRECTIONS):
                before = horizon[(n + shift) % DIRECTIONS]
                sines[n] = before + share * (horizon[(n + shift + 1) % DIRECTIONS] - before)
                facings[n] = x * along_x[n] + y * along_y[n]
            scale = by_light[view, point]
            for band in range(len(bands)):
                cos, sin, top, per_sine = bands[band]
                row = rows[view, point, band * DIRECTIONS :]
                for n in range(DIRECTIONS):
                    seen = min(max((top - sines[n]) * per_sine, f4(0)), f4(1))
                    row[n] = scale * seen * (cos * facings[n] + sin * z)
