"""Finds the row that names a table's columns, and the row of units that may follow it.

Titles, notes and rows of group names may lie above the header. MountainsMap, for example, writes
a row of study numbers, a row of names and a row of units. The header is therefore the row with
the most different words above the columns of numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.tables.cells import is_number, is_unit, is_word
from surfgrade.analysis.tables.rows import Row

_ROWS_SEARCHED = 300
_NO_NAME = ("", "#")


@dataclass(frozen=True, slots=True)
class Header:
    """The names and units of the columns, and where the header lies among the rows."""

    names: list[str]
    units: list[str]
    start: int  # the index of its first row
    end: int  # the index of the first row below it


def find_header(rows: Sequence[Row]) -> Header:
    """Raises InputError if the rows are no table."""
    top = rows[:_ROWS_SEARCHED]
    most_filled = max((row.filled for row in top), default=0)
    wide = [index for index, row in enumerate(top) if row.filled > max(1, most_filled / 2)]
    if not wide or wide[0] + 1 == len(rows):
        raise InputError("holds no table: a header and rows of at least two columns are needed")
    numeric = _columns_of_numbers([rows[index] for index in wide])
    candidates = _above_the_data(rows, wide, numeric)
    start = max(candidates, key=lambda index: _likeness_to_header(rows, index, numeric))
    names = list(rows[start].cells)
    names[0] = names[0].removeprefix("# ")  # NumPy writes its header as a comment
    units = [""] * len(names)
    end = start + 1
    if end < len(rows) and _holds_units(rows[end], numeric):
        units = [rows[end].cell(column) for column in range(len(names))]
        end += 1
    above = rows[start - 1] if start > 0 else None
    if above and above.filled > 1 and _fill_missing_names(names, above):
        start -= 1
    _fill_missing_names(names, Row(0, ["" if is_unit(unit) else unit for unit in units]))
    # A heading that is merged over both rows is no unit.
    units = ["" if unit == name else unit for name, unit in zip(names, units, strict=True)]
    return Header(names, units, start, end)


def _columns_of_numbers(rows: Sequence[Row]) -> list[int]:
    """The columns in which numbers are at least as common as words."""
    columns = []
    for column in range(max(len(row.cells) for row in rows)):
        cells = [row.cell(column) for row in rows]
        numbers = sum(map(is_number, cells))
        if numbers and numbers >= sum(map(is_word, cells)):
            columns.append(column)
    return columns


def _holds_numbers(row: Row, numeric: Sequence[int]) -> bool:
    return 2 * sum(is_number(row.cell(column)) for column in numeric) > len(numeric)


def _above_the_data(rows: Sequence[Row], wide: list[int], numeric: Sequence[int]) -> list[int]:
    """The wide rows up to the first of three in a row that hold numbers, once a word was seen."""
    has_seen_word = False
    for place, index in enumerate(wide):
        next_three = wide[place : place + 3]
        if has_seen_word and all(_holds_numbers(rows[each], numeric) for each in next_three):
            return wide[:place]
        if any(is_word(rows[index].cell(column)) for column in numeric):
            has_seen_word = True
    return wide


def _likeness_to_header(
    rows: Sequence[Row], index: int, numeric: Sequence[int]
) -> tuple[int, int, bool]:
    """More words over numbers count first, then more cells, then having numbers just below."""
    cells = [rows[index].cell(column) for column in numeric]
    words = {cell for cell in cells if is_word(cell) and not is_unit(cell)}
    below = rows[index + 1 : index + 2]
    is_above_data = any(_holds_numbers(r, numeric) or _holds_units(r, numeric) for r in below)
    return len(words), rows[index].filled, is_above_data


def _holds_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = [row.cell(column) for column in numeric]
    units = [cell for cell in cells if is_unit(cell) or cell.startswith(("(", "[", "<"))]
    return len(units) > sum(map(is_number, cells))


def _fill_missing_names(names: list[str], other: Row) -> bool:
    """Name the columns that have no name by the words in another row. Tell whether any was."""
    is_used = False
    for column, name in enumerate(names):
        word = other.cell(column)
        if name in _NO_NAME and is_word(word) and not word.startswith(("#", "<")):
            names[column] = word
            is_used = True
    return is_used
