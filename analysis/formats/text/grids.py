"""A block of numbers as a grid of heights: its axis labels, and the shape that a header states."""

from dataclasses import dataclass, replace

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.text.blocks import Block, Line, is_blank_row
from surfgrade.analysis.formats.text.cells import is_word, split_cells
from surfgrade.analysis.formats.text.header import Header
from surfgrade.analysis.surfaces import Floats

_MIN_LABELLED_SIDE = 4


@dataclass(frozen=True, slots=True, eq=False)
class LabelledGrid:
    """The values of a grid, and the steps of any coordinates in its first row and column."""

    values: Floats
    steps: dict[str, float]  # by axis, in the file's unit; absent if labels only count 0, 1, 2


def without_blank_last_rows(block: Block, stated_rows: int | None) -> Block:
    """Drop the rows of bare separators that spreadsheets leave, unless the header counts them."""
    end = len(block.lines)
    while end > (stated_rows or 1) and is_blank_row(block.lines[end - 1]):
        end -= 1
    return replace(block, lines=block.lines[:end])


def take_corner_label(block: Block) -> tuple[Block, list[Line]]:
    """Separate a label such as "y\\x (mm)" from a first row that holds the x of each column."""
    first = block.lines[0]
    cells = split_cells(first.text, block.separator)
    if len(cells) < _MIN_LABELLED_SIDE or not is_word(cells[0]) or any(map(is_word, cells[1:])):
        return block, []
    row = Line(first.number, first.text.replace(cells[0], "nan", 1))
    if not _rises_evenly(replace(block, lines=[row]).numbers()[0, 1:]):
        return block, []
    return replace(block, lines=[row, *block.lines[1:]]), [Line(first.number, cells[0])]


def without_labels(numbers: Floats) -> LabelledGrid:
    """Remove a first row or column that holds the position or number of each of the others."""
    steps = {}
    top = 0
    left = 0
    if min(numbers.shape) >= _MIN_LABELLED_SIDE:
        if _has_label_row(numbers):
            top = 1
            steps["x"] = _step(numbers[0, 1:])
        if _has_label_row(numbers.T):
            left = 1
            steps["y"] = _step(numbers[1:, 0])
    if all(step == 1 for step in steps.values()):
        steps = {}
    return LabelledGrid(numbers[top:, left:], steps)


def in_stated_shape(values: Floats, header: Header) -> Floats:
    """Refuse a grid that contradicts its header. One value to a line is folded into rows."""
    rows = header.counts.get("y", int(values.shape[0]))
    columns = header.counts.get("x", int(values.shape[1]))
    if values.shape == (rows, columns):
        return values
    is_one_column = values.shape[1] == 1 and len(header.counts) == 2
    if is_one_column and values.size == rows * columns:
        return values.reshape(rows, columns)
    if (is_one_column or values.shape[1] == columns) and values.size < rows * columns:
        raise UnfinishedFile(f"truncated: {values.size // columns} of {rows} rows are there")
    raise InputError(
        f"its header states {rows} rows of {columns} values, "
        f"but it has {values.shape[0]} rows of {values.shape[1]}"
    )


def refuse_stacked_channels(lines: list[Line], numbers: Floats) -> None:
    """Refuse blocks of equal size, divided by blank lines, whose values do not continue.

    Gwyddion writes all the channels of a file in this way when it is told to write no header.
    """
    is_after_blank = np.diff([line.number for line in lines]) > 1
    starts = np.flatnonzero(is_after_blank) + 1
    sizes = np.diff([0, *starts, len(lines)])
    if not len(starts) or np.ptp(sizes) or sizes[0] < 3:
        return
    changes = np.abs(np.diff(numbers, axis=0))
    mean_changes = np.nansum(changes, axis=1) / np.isfinite(changes).sum(axis=1)
    # Each row of this table is one block, and its last column is the change to the next block.
    by_block = np.append(mean_changes, np.nan).reshape(len(sizes), -1)
    smoothest = np.fmin.reduce(np.fmax.reduce(by_block[:, :-1], axis=1))
    if (by_block[:, -1] > 3 * smoothest).any():
        raise InputError(
            f"holds {len(sizes)} blocks of {sizes[0]} rows, which look like several channels "
            "without names. Export the height channel alone, or with its header"
        )


def _has_label_row(numbers: Floats) -> bool:
    """Say whether the first row labels the columns, and is not just an even slope."""
    first, second, third = numbers[:3, 1:]
    if not _rises_evenly(first) or _rises_evenly(second):
        return False
    is_index = first[0] in (0, 1, 2) and first[1] - first[0] == 1
    first_change = np.fmax.reduce(np.abs(first - second))
    second_change = np.fmax.reduce(np.abs(second - third))
    return bool(is_index or first_change > 10 * second_change or np.isnan(numbers[0, 0]))


def _rises_evenly(values: Floats) -> bool:
    """Falling values count too. Steps may differ a little, because labels are rounded in print."""
    steps = np.diff(values)
    return bool(len(steps) and np.ptp(steps) < 0.1 * np.abs(steps).min())


def _step(labels: Floats) -> float:
    return abs(float(labels[-1] - labels[0])) / (len(labels) - 1)
