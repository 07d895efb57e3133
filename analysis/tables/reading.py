"""A table with named columns, read from a text file or a workbook as people save them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.tables.cells import (
    certain_decimal_mark,
    is_number,
    is_undefined,
    number_in,
    plain_name,
    plain_numbers,
    unguarded,
)
from surfgrade.analysis.tables.header import find_header
from surfgrade.analysis.tables.rows import Row, read_rows, report_left_out


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. Every row has as many cells as the header."""

    path: Path
    header: list[str]
    units: list[str]  # from a row of units; empty where none is stated
    rows: list[Row]

    @property
    def line_numbers(self) -> list[int]:
        """Where a person finds each row in the file."""
        return [row.line for row in self.rows]

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the table has.

        Letter case does not matter, and a space, a hyphen and an underscore are alike.
        """
        keys = [_heading_key(heading) for heading in self.header]
        for name in names:
            places = [place for place, key in enumerate(keys) if key == _heading_key(name)]
            exact = [place for place in places if self.header[place] == name]
            matches = exact or places
            if len(matches) > 1:
                raise InputError(f"two columns are called {name}: rename one of them")
            if matches:
                return matches[0]
        return None

    def texts(self, column: int | None) -> list[str]:
        """The cells of a column, which are all empty if the table lacks it."""
        if column is None:
            return [""] * len(self.rows)
        cells = self._columns[column]
        return list(map(unguarded, cells)) if "'" in "".join(cells) else list(cells)

    def names(self, column: int | None) -> list[str]:
        """The texts of a column in the form in which they are compared."""
        texts = self.texts(column)
        plain = {text: plain_name(text) for text in set(texts)}
        return [plain[text] for text in texts]

    def numbers(self, column: int | None) -> list[float | None]:
        """The values of a column, with None where one is missing. Any other text is refused."""
        if column is None:
            return [None] * len(self.rows)
        mark = self._decimal_mark(column)
        plain = plain_numbers(self._columns[column]) if mark == "." else None
        if plain is not None:
            return list(plain)
        other_mark = "," if mark == "." else "."
        values = []
        for row in self.rows:
            cell = row.cells[column]
            value = number_in(cell)
            if value is None and not is_undefined(cell):
                raise InputError(
                    f"{self._place(row, column)}: {cell!r} is not a number: "
                    "write plain digits with no thousands separator, or leave the cell empty"
                )
            if value is not None and other_mark in cell:
                raise InputError(
                    f"{self._place(row, column)}: the {other_mark!r} in {cell} could be a decimal "
                    "or thousands mark: save all numbers with a decimal point and no other mark"
                )
            values.append(value)
        return values

    def without(self, is_unwanted: Callable[[Row], bool], why: str) -> "Table":
        """The table less some rows, which are named to the user. No row is dropped otherwise."""
        kept: list[Row] = []
        dropped: list[Row] = []
        for row in self.rows:
            if is_unwanted(row):
                dropped.append(row)
            else:
                kept.append(row)
        report_left_out(self.path, dropped, why)
        return replace(self, rows=kept)

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        if not self.rows:
            return [()] * len(self.header)
        return list(zip_longest(*(row.cells for row in self.rows), fillvalue=""))

    def _place(self, row: Row, column: int) -> str:
        return f"line {row.line}, column {self.header[column]}"

    def _decimal_mark(self, column: int) -> str:
        """As the column proves it, or else as the rest of the table does."""
        own_cells = self._columns[column]
        mark = next(filter(None, map(certain_decimal_mark, own_cells)), None)
        if mark is None and any("," in cell or "." in cell for cell in own_cells):
            all_cells = (cell for row in self.rows for cell in row.cells)
            mark = next(filter(None, map(certain_decimal_mark, all_cells)), None)
        return mark or "."


def read_table(path: Path) -> Table:
    """The table in a file, without its titles, comments and repeated headers."""
    return table_of(path, read_rows(path))


def table_of(path: Path, rows: Sequence[Row]) -> Table:
    """The table that the rows of a file make."""
    header = find_header(rows)
    report_left_out(path, rows[: header.start], "above the header")
    header_rows = [row.cells for row in rows[header.start : header.end]]
    table = Table(path, header.names, header.units, list(rows[header.end :]))
    table = table.without(lambda row: row.cells in header_rows, "the header again")
    table = table.without(_is_comment, "a comment or a rule")
    if not table.rows:
        raise InputError("holds no table: there is no row below the header")
    return replace(table, rows=[_as_wide_as(header.names, row) for row in table.rows])


def _heading_key(heading: str) -> str:
    return re.sub(r"[\s_-]", "", plain_name(heading).casefold())


def _is_comment(row: Row) -> bool:
    """A row with values is no comment, since a sample may be called `# 10`."""
    if not any(character.isalnum() for cell in row.cells for character in cell):
        return True
    return row.cells[0].startswith("#") and not any(map(is_number, row.cells[1:]))


def _as_wide_as(names: Sequence[str], row: Row) -> Row:
    """A row of values with too few or too many cells is refused, as its values may be shifted."""
    if len(row.cells) == len(names):
        return row
    last_named = max(place for place, name in enumerate(names) if name)
    is_short = len(row.cells) <= last_named and any(map(is_number, row.cells[1:]))
    if is_short or any(row.cells[len(names) :]):
        raise InputError(
            f"line {row.line} has {len(row.cells)} cells, and the header {last_named + 1}"
        )
    return Row(row.line, [row.cell(column) for column in range(len(names))])
