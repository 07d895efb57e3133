"""Filling missing points, so that a filter can work across them.

Renormalising a filter's weights beside a gap shifts its centre, which turns the local slope of the
long waves into false roughness. Instead, the gap is bridged with a surface of least curvature,
which is exact for slopes. The filled points are marked as missing again after the filter.
"""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats

_SWEEPS = 12


def bridge(heights: Floats) -> None:
    """Fill the NaNs of a levelled, contiguous float32 map in place, from coarse to fine."""
    gaps = np.flatnonzero(np.isnan(heights))
    if not len(gaps):
        return
    rows, columns = heights.shape
    if min(rows, columns) < 4 or len(gaps) == heights.size:
        heights.flat[gaps] = 0 if len(gaps) == heights.size else np.nanmean(heights)
        return
    coarse = np.empty((rows // 2, columns // 2), np.float32)
    known_share = 1 - len(gaps) / heights.size
    known_cell_share = _halve(heights, coarse, False) / coarse.size
    # With most points missing at random, too few cells have a whole diagonal.
    if known_cell_share < known_share / 2:
        _halve(heights, coarse, True)
    bridge(coarse)
    gap_rows, gap_columns = np.divmod(gaps, columns)
    _interpolate(coarse, gap_rows, gap_columns, heights)
    _relax(heights, gap_rows, gap_columns, _SWEEPS)


@kernel
def _halve(fine: Floats, coarse: Floats, from_any_point: bool) -> int:
    """Average each 2 × 2 points, or else a diagonal of them. Returns the number of known cells."""
    known = 0
    for row in range(coarse.shape[0]):
        for column in range(coarse.shape[1]):
            a = fine[2 * row, 2 * column]
            b = fine[2 * row, 2 * column + 1]
            c = fine[2 * row + 1, 2 * column]
            d = fine[2 * row + 1, 2 * column + 1]
            value = (a + b + c + d) / 4
            if value != value:
                value = (a + d) / 2 if a + d == a + d else (b + c) / 2
            if from_any_point and value != value:
                value = a if a == a else b if b == b else c if c == c else d
            coarse[row, column] = value
            if value == value:
                known += 1
    return known


@kernel
def _interpolate(
    coarse: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp], fine: Floats
) -> None:
    for gap in range(len(rows)):
        y = rows[gap] / 2 - 0.25
        x = columns[gap] / 2 - 0.25
        r = min(int(y), coarse.shape[0] - 2)
        c = min(int(x), coarse.shape[1] - 2)
        upper = coarse[r, c] + (x - c) * (coarse[r, c + 1] - coarse[r, c])
        lower = coarse[r + 1, c] + (x - c) * (coarse[r + 1, c + 1] - coarse[r + 1, c])
        fine[rows[gap], columns[gap]] = upper + (y - r) * (lower - upper)


@kernel
def _relax(z: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp], sweeps: int) -> None:
    """Gauss-Seidel on the biharmonic equation, with the edges mirrored as the filters do."""
    last_row = z.shape[0] - 1
    last_column = z.shape[1] - 1
    for _ in range(sweeps):
        for gap in range(len(rows)):
            r = rows[gap]
            c = columns[gap]
            up = max(r - 1, 0)
            down = min(r + 1, last_row)
            left = max(c - 1, 0)
            right = min(c + 1, last_column)
            up2 = max(r - 2, 1 - r)
            down2 = min(r + 2, 2 * last_row - 1 - r)
            left2 = max(c - 2, 1 - c)
            right2 = min(c + 2, 2 * last_column - 1 - c)
            near = z[up, c] + z[down, c] + z[r, left] + z[r, right]
            corners = z[up, left] + z[up, right] + z[down, left] + z[down, right]
            far = z[up2, c] + z[down2, c] + z[r, left2] + z[r, right2]
            z[r, c] = 0.4 * near - 0.1 * corners - 0.05 * far
