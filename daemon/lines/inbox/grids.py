"""Finds the complete stitches in a series of fields, by the stage positions that they state.

A stitch is a full, evenly spaced grid of fields that are alike and overlap their neighbours. A few
other files may have been saved in between. Where several choices are possible, the best has the
most stitches that were scanned row by row, then the most stitches, and then the shortest times.
"""

import functools
import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_SAME_POSITION = 0.05  # as a share of a field's side
_FIELDS_PER_STRAY = 12  # a stitch may be interrupted once, and once more for each so many fields
_LONG_PAUSE = 3  # times the usual pause between two fields
Cell = tuple[int, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """Where on the specimen a field was measured. Pairs are (y, x)."""

    stage_um: tuple[float, float]
    size_um: tuple[float, float]

    def is_same_as(self, other: "Place") -> bool:
        """Tell whether both fields were measured at the same stage position."""
        axes = zip(self.stage_um, other.stage_um, self.size_um, strict=True)
        return all(abs(ours - theirs) < _SAME_POSITION * side for ours, theirs, side in axes)


class Field(NamedTuple):
    """One file. It has no place if it states none, or cannot be read."""

    name: str
    saved_ns: int
    place: Place | None


class _Grid(NamedTuple):
    indices: tuple[int, ...]  # of its fields in the series
    is_row_by_row: bool
    duration_ns: int


@functools.lru_cache(maxsize=64)  # the same files are judged in every scan while they wait
def complete_stitches(series: tuple[Field, ...], count: int) -> list[tuple[int, ...]]:
    """Return the indices of the fields of each stitch that has `count` fields."""
    best: list[list[_Grid]] = [[]]  # the best choice among the first so many fields
    for end in range(1, len(series) + 1):
        choices = [[*best[grid.indices[0]], grid] for grid in _grids_ending_at(series, end, count)]
        best.append(max([best[-1], *choices], key=_merit))
    used = {index for grid in best[-1] for index in grid.indices}
    spare = [field for index, field in enumerate(series) if index not in used]
    return [
        grid.indices
        for grid in best[-1]
        # Fields in an odd order may be the end of one incomplete stitch and the start of the next.
        if grid.is_row_by_row or not any(repeats(series[n], spare) for n in grid.indices)
    ]


def repeats(field: Field, others: Sequence[Field]) -> bool:
    """Tell whether one of the other fields was measured at the same position."""
    place = field.place
    return place is not None and any(each.place and place.is_same_as(each.place) for each in others)


def _merit(grids: list[_Grid]) -> tuple[int, int, int]:
    in_order = [grid for grid in grids if grid.is_row_by_row]
    return len(in_order), len(grids), -sum(grid.duration_ns for grid in grids)


def _grids_ending_at(series: Sequence[Field], end: int, count: int) -> Iterator[_Grid]:
    last = series[end - 1].place
    if last is None:
        return
    most_strays = 1 + count // _FIELDS_PER_STRAY
    for start in range(end - count, max(end - count - most_strays, 0) - 1, -1):
        places = {
            index: place
            for index in range(start, end)
            if (place := series[index].place) and place.size_um == last.size_um
        }
        cells = _grid_cells(places, count) if len(places) >= count else {}
        # Of two fields at one position, either may be the stray.
        latest = {cell: index for index, cell in cells.items()}
        earliest = {cell: index for index, cell in reversed(cells.items())}
        for chosen in (latest, earliest) if cells else ():
            indices = tuple(sorted(chosen.values()))
            if (indices[0], indices[-1]) == (start, end - 1):
                path = [cells[index] for index in indices]
                times_ns = [series[index].saved_ns for index in indices]
                is_row_by_row = _is_row_by_row(path) and not _may_be_two_halves(path, times_ns)
                yield _Grid(indices, is_row_by_row, times_ns[-1] - times_ns[0])


def _grid_cells(places: dict[int, Place], count: int) -> dict[int, Cell]:
    """Return the row and column of each field that lies on a full grid; nothing without one."""
    rows = _ranks(places, axis=0)
    columns = _ranks(places, axis=1)
    cells = {index: (rows[index], columns[index]) for index in places}
    distinct = set(cells.values())
    in_row = Counter(row for row, _ in distinct)
    in_column = Counter(column for _, column in distinct)
    shapes = (
        {(row, column) for row, column in distinct if in_row[row] > 1 and in_column[column] > 1},
        {(row, column) for row, column in distinct if in_row[row] == count},
        {(row, column) for row, column in distinct if in_column[column] == count},
    )
    for shape in shapes:
        spanned = len({row for row, _ in shape}) * len({column for _, column in shape})
        members = {index: cell for index, cell in cells.items() if cell in shape}
        on_grid = [places[index] for index in members]
        if len(shape) == spanned == count and all(_is_even(on_grid, axis) for axis in (0, 1)):
            return members
    return {}


def _ranks(places: dict[int, Place], axis: int) -> dict[int, int]:
    """Number the distinct positions along one axis, from the lowest."""
    in_order = sorted(places, key=lambda index: places[index].stage_um[axis])
    ranks = {in_order[0]: 0}
    for before, index in itertools.pairwise(in_order):
        step_um = places[index].stage_um[axis] - places[before].stage_um[axis]
        is_same = step_um < _SAME_POSITION * places[index].size_um[axis]
        ranks[index] = ranks[before] if is_same else ranks[before] + 1
    return ranks


def _is_even(places: list[Place], axis: int) -> bool:
    """Tell whether the steps along one axis are equal, and no longer than a field."""
    side_um = places[0].size_um[axis]
    tolerance_um = _SAME_POSITION * side_um
    positions_um = sorted(place.stage_um[axis] for place in places)
    steps_um = [b - a for a, b in itertools.pairwise(positions_um) if b - a >= tolerance_um]
    if not steps_um:
        return True
    return max(steps_um) <= min(side_um, min(steps_um) + tolerance_um) + tolerance_um


def _is_row_by_row(cells: list[Cell]) -> bool:
    """Rows may run along either axis, and in either direction."""
    for path in (cells, [(column, row) for row, column in cells]):
        rows = [list(row) for _, row in itertools.groupby(path, key=lambda cell: cell[0])]
        has_whole_rows = len(rows) == len({row for row, _ in path})
        if has_whole_rows and all(map(_is_sorted, [*rows, [row[0] for row in rows]])):
            return True
    return False


def _may_be_two_halves(cells: list[Cell], times_ns: list[int]) -> bool:
    """The second of two rows, and the first row of the next stitch, also form a proper scan.

    Only the pause in which the specimen was changed gives them away.
    """
    has_two_rows = any(len({cell[axis] for cell in cells}) == 2 for axis in (0, 1))
    pauses_ns = [later - earlier for earlier, later in itertools.pairwise(times_ns)]
    return has_two_rows and max(pauses_ns) > _LONG_PAUSE * statistics.median(pauses_ns)


def _is_sorted(cells: list[Cell]) -> bool:
    return cells in (sorted(cells), sorted(cells, reverse=True))
