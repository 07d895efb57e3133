"""The surface as it would be without its defects. Depths of defects are measured from it.

The map is reduced to the medians of small cells. The cells are smoothed with a Gaussian filter,
and cells that lie in a defect are left out. A linear filter is used, and not a running median,
because the differences from a running median have long tails that look like defects.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats, Mask

_CELL_PX = 16
_SAMPLE_STEP_PX = 4
_SMOOTHING_WEIGHTS = np.array([1, 8, 28, 56, 70, 56, 28, 8, 1]) / 256
_OUTLIER_SIGMAS = 5
_SLOPE_SHARE = 0.25  # of the height that counts as far; the slopes of a large defect reach this
_MOST_ROUNDS = 12
_P90_PER_SIGMA = 1.645


def robust_sigma(deviations: Floats) -> float:
    """The standard deviation, estimated so that a tenth of the values may be outliers."""
    sizes = np.abs(deviations[~np.isnan(deviations)])
    if not len(sizes):
        return 0.0
    rank = int(0.9 * (len(sizes) - 1))
    return float(np.partition(sizes, rank)[rank]) / _P90_PER_SIGMA


def height_above_background(levelled: Floats, centre_um: float, far_um: float) -> Floats:
    """Return each point's height above the background, as a new float32 map.

    Areas that lie more than `far_um` from the height `centre_um` are taken to be defects.
    """
    cells = _cell_medians(levelled) - centre_um
    background = _smooth_without_outliers(cells, _large_defects(cells, far_um)) + centre_um
    rows, columns = levelled.shape
    along_rows = _interpolate(background.T, columns).T
    first, share = _interpolation_weights(len(background), rows)
    heights = np.empty(levelled.shape, np.float32)
    _subtract_rows(levelled, np.ascontiguousarray(along_rows, np.float32), first, share, heights)
    return heights


def _cell_medians(heights: Floats) -> Floats:
    """At least two cells a side. A cell without a measured point is NaN."""
    points_per_cell = _CELL_PX // _SAMPLE_STEP_PX
    places = []
    for side in heights.shape:
        count = max(2, round(side / _CELL_PX)) * points_per_cell
        places.append(((np.arange(count) + 0.5) * side / count).astype(int))
    samples = heights[np.ix_(*places)]
    rows = len(places[0]) // points_per_cell
    columns = len(places[1]) // points_per_cell
    by_cell = samples.reshape(rows, points_per_cell, columns, points_per_cell).swapaxes(1, 2)
    ordered = np.sort(by_cell.reshape(rows, columns, -1))  # NaN sorts last
    measured = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    lower = np.take_along_axis(ordered, (measured - 1) // 2, axis=-1)
    upper = np.take_along_axis(ordered, measured // 2, axis=-1)
    return np.asarray((lower + upper)[..., 0] / 2, np.float64)


def _large_defects(cells: Floats, far_um: float) -> Mask:
    """The cells that are far from zero, and the slopes that fall away from wide groups of them."""
    sizes = np.abs(cells)
    is_far = sizes > far_um
    on_slope = sizes > _SLOPE_SHARE * far_um
    found = is_far & (_neighbours(is_far).sum(axis=0) >= 3)
    while found.any():
        below_found = _neighbours(np.where(found, sizes, 0)).max(axis=0) > sizes
        grown = found | (on_slope & below_found)
        if np.array_equal(grown, found):
            break
        found = grown
    return np.asarray(found | is_far)


def _neighbours(cells: NDArray[Any]) -> NDArray[Any]:
    """The four neighbours of each cell, along a new first axis."""
    padded = np.pad(cells, 1)
    return np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])


def _smooth_without_outliers(cells: Floats, defective: Mask) -> Floats:
    """In each round, the cells that are left out take the value of the previous round."""
    unknown = defective | np.isnan(cells)
    smooth = _smooth(np.where(unknown, 0, cells))
    for _ in range(_MOST_ROUNDS):
        deviations = np.where(unknown, np.nan, cells - smooth)
        left_out = unknown | (np.abs(deviations) > _OUTLIER_SIGMAS * robust_sigma(deviations))
        if not left_out.any():
            break
        smooth = _smooth(np.where(left_out, smooth, cells))
    return smooth


def _smooth(cells: Floats) -> Floats:
    """The edges are continued by a point reflection, which keeps a slope as it is."""
    reach = len(_SMOOTHING_WEIGHTS) // 2
    for _axis in range(2):
        padded = np.pad(cells, ((0, 0), (reach, reach)), mode="reflect", reflect_type="odd")
        windows = np.lib.stride_tricks.sliding_window_view(padded, len(_SMOOTHING_WEIGHTS), axis=1)
        cells = (windows @ _SMOOTHING_WEIGHTS).T
    return cells


def _interpolation_weights(cells: int, points: int) -> tuple[NDArray[np.intp], Floats]:
    """For each point, the first of its two nearest cells, and the share of the second."""
    place = (np.arange(points) + 0.5) * cells / points - 0.5
    first = np.floor(place).astype(np.intp).clip(0, cells - 2)
    return first, (place - first).astype(np.float32)


def _interpolate(cells: Floats, points: int) -> Floats:
    first, share = _interpolation_weights(len(cells), points)
    return np.asarray(cells[first] + share[:, None] * (cells[first + 1] - cells[first]))


@kernel
def _subtract_rows(
    heights: Floats, background: Floats, first: NDArray[np.intp], share: Floats, result: Floats
) -> None:
    for row in range(heights.shape[0]):
        above = background[first[row]]
        below = background[first[row] + 1]
        weight = share[row]
        for column in range(heights.shape[1]):
            local = above[column] + weight * (below[column] - above[column])
            result[row, column] = heights[row, column] - local
