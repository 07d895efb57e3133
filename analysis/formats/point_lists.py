"""Puts a list of points (x, y, z) on the regular grid on which they were measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.surfaces import Floats, check_shape
from surfgrade.analysis.surfaces.height_map import PROFILE_CAUSE

_MAX_JITTER = 0.25  # of the pitch
_MAX_GRID_POINTS_PER_POINT = 20
_MAX_LIST_COLUMNS = 12
_LIST_ROWS_PER_COLUMN = 4  # a table of few columns that is longer than this is no grid


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """Values on a grid, and the steps between them, all in the units of the file."""

    values: Floats
    y_step: float
    x_step: float


@dataclass(frozen=True, slots=True, eq=False)
class _Axis:
    indices: NDArray[np.intp]  # of each point's grid line
    step: float


def grid_if_point_list(numbers: Floats) -> Grid | None:
    """For a table without column names: return its grid if its rows are points, else None.

    The first three columns of a list are x, y and z. A table that has the shape of a list, but
    whose points lie on no grid, is refused. It is never read as a narrow grid of heights.
    """
    rows, columns = numbers.shape
    if min(rows + 1, columns) < 3:
        raise InputError(PROFILE_CAUSE)
    is_long = rows > _LIST_ROWS_PER_COLUMN * columns
    is_narrow = columns <= _MAX_LIST_COLUMNS
    if columns == 3 or (is_long and is_narrow):
        return on_grid(numbers[:, :3])
    if not is_long and not is_narrow:
        return None
    try:
        grid = on_grid(numbers[:, :3])
    except InputError:
        return None
    # The first two columns of a sloping plane are regular too, but they fill only a diagonal.
    return grid if rows > 2 * max(grid.values.shape) else None


def on_grid(points: Floats) -> Grid:
    """Arrange rows of x, y and z, given in any order. Points that are absent become NaN."""
    x = points[:, 0].astype(np.float64)
    y = points[:, 1].astype(np.float64)
    if not (np.abs(points[:, :2]) < 1e30).all():
        raise UnfinishedFile("truncated or damaged: a point lacks its x or y")
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        raise InputError(PROFILE_CAUSE)
    try:
        return _arranged(points[:, 2], _axis(y, _jitter_gap), _axis(x, _jitter_gap))
    except UnfinishedFile:
        raise
    except InputError as error:
        if (np.diff(x) > 0).all() or (np.diff(x) < 0).all():
            raise InputError(
                "holds a profile, or several: its first column never repeats a position, "
                "so it is not x, y and z of an areal height map"
            ) from error
    # A wide gap in the data can make the true steps look like jitter.
    return _arranged(points[:, 2], _axis(y, _no_jitter), _axis(x, _no_jitter))


def _jitter_gap(gaps: Floats) -> float:
    """Return the gap below which two coordinates belong to the same grid line.

    The gaps between lines make up most of an axis, however many small ones there are.
    """
    return 0.3 * float(np.quantile(gaps, 0.5, weights=gaps, method="inverted_cdf"))


def _no_jitter(gaps: Floats) -> float:
    return 0.0


def _axis(coordinates: Floats, same_line_gap: Callable[[Floats], float]) -> _Axis:
    """Find the grid lines along one axis. Coordinates may jitter, or be rounded in print."""
    values, value_of_point = np.unique(coordinates, return_inverse=True)
    gaps = np.diff(values)
    line_of_value = np.concatenate([[0], np.cumsum(gaps > same_line_gap(gaps))])
    line_of_point = line_of_value[value_of_point]
    lines = np.bincount(line_of_point, coordinates) / np.bincount(line_of_point)
    line_gaps = np.diff(lines)
    typical_gap = np.quantile(line_gaps, 0.25, method="lower")
    if line_gaps.max() > 1e6 * typical_gap or typical_gap < 1e-30:
        raise _irregular()
    single_step = line_gaps[line_gaps < 1.6 * typical_gap].mean()
    index_of_line = np.concatenate([[0], np.cumsum(np.round(line_gaps / single_step))])
    step, origin = np.polyfit(index_of_line, lines, 1)
    if np.abs(origin + step * index_of_line[line_of_value] - values).max() > _MAX_JITTER * step:
        raise _irregular()
    return _Axis(index_of_line.astype(np.intp)[line_of_point], float(step))


def _arranged(z: Floats, y: _Axis, x: _Axis) -> Grid:
    shape = (int(y.indices.max()) + 1, int(x.indices.max()) + 1)
    if shape[0] * shape[1] > _MAX_GRID_POINTS_PER_POINT * len(z):
        raise _irregular()
    check_shape(shape)
    values = np.full(shape, np.nan, z.dtype)
    values[y.indices, x.indices] = z
    is_given = np.zeros(shape, bool)
    is_given[y.indices, x.indices] = True
    repeats = len(z) - np.count_nonzero(is_given)
    if repeats:
        raise InputError(f"{repeats} of its points repeat the x and y of another")
    _refuse_cut_line(y.indices, is_given)
    _refuse_cut_line(x.indices, is_given.T)
    return Grid(values, y.step, x.step)


def _refuse_cut_line(line_of_point: NDArray[np.intp], is_given: NDArray[np.bool_]) -> None:
    """Refuse a list that was written line by line, and whose last line alone is incomplete."""
    last_line = line_of_point[-1]
    in_last_line = int(np.count_nonzero(is_given[last_line]))
    line_length = is_given.shape[1]
    absent = is_given.size - len(line_of_point)
    ends_with_that_line = (line_of_point[-in_last_line:] == last_line).all()
    is_outer_line = last_line in (0, len(is_given) - 1)
    if 0 < absent == line_length - in_last_line and ends_with_that_line and is_outer_line:
        raise UnfinishedFile(
            f"truncated: the last line of the grid has {in_last_line} of its {line_length} points"
        )


def _irregular() -> InputError:
    return UnknownFormat(
        "its columns are not x, y and z on a regular grid. "
        "Scattered points cannot be measured: export them as a grid"
    )
