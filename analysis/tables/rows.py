"""The rows of cells in a text file or a workbook, before it is known which row is the header."""

import csv
import io
import logging
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surfgrade.analysis.errors import InputError, library_errors
from surfgrade.analysis.tables.cells import is_number
from surfgrade.analysis.text import read_text
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import clevercsv
    import openpyxl
    from openpyxl.worksheet.worksheet import Worksheet

    from surfgrade.analysis.formats import checks
else:
    checks = lazy_module("surfgrade.analysis.formats.checks")
    clevercsv = lazy_module("clevercsv")
    openpyxl = lazy_module("openpyxl")

WORKBOOK_ENDINGS = (".xlsx", ".xlsm")
UNREAD_WORKBOOK_ENDINGS = (".xls", ".xlsb", ".ods")
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_CHARACTERS = 20_000
_LEAST_SAMPLE_LINES = 10
_MOST_COLUMNS = 5_000
_MOST_MIB = 512

_log = logging.getLogger(__name__)


class Row(NamedTuple):
    """The cells of one row, and the line number under which a person finds it in the file."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells that are not empty."""
        return len(self.cells) - self.cells.count("")

    def cell(self, column: int) -> str:
        """The text in a column, which is empty past the end of the row."""
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path) -> list[Row]:
    """The rows that hold anything."""
    ending = path.suffix.lower()
    if ending in UNREAD_WORKBOOK_ENDINGS:
        raise InputError("is a kind of workbook that is not read: save it as .xlsx or .csv")
    rows = _workbook_rows(path) if ending in WORKBOOK_ENDINGS else _text_rows(path)
    return [row for row in rows if any(row.cells)]


def report_left_out(path: Path, rows: Iterable[Row], why: str) -> None:
    """Tell the user which lines of a table are not used. Without a log, this goes to stderr."""
    lines = [row.line for row in rows]
    if lines:
        noun = "line" if len(lines) == 1 else "lines"
        _log.warning("%s: left out %s %s: %s", path, noun, _as_ranges(lines), why)


def _as_ranges(lines: Sequence[int]) -> str:
    """1, 2, 3 and 7 as `1 to 3, 7`."""
    ranges: list[list[int]] = []
    for line in lines:
        if ranges and line == ranges[-1][-1] + 1:
            ranges[-1].append(line)
        else:
            ranges.append([line])
    return ", ".join(str(r[0]) if len(r) == 1 else f"{r[0]} to {r[-1]}" for r in ranges)


def _text_rows(path: Path) -> list[Row]:
    text = read_text(path, _MOST_MIB).replace("\0", "")
    lines = io.StringIO(text, newline=None).readlines()
    dialect = clevercsv.Detector().detect(_sample(lines), delimiters=_SEPARATORS)
    # Quoting is always the standard one: our own apostrophes and Windows paths are plain text.
    separator = dialect.delimiter if dialect and dialect.delimiter else ","
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from error


def _sample(lines: Sequence[str]) -> str:
    """Enough of the first lines to tell the separator. Detection is slow on a whole file."""
    taken: list[str] = []
    size = 0
    for line in filter(str.strip, lines):
        if size > _SAMPLE_CHARACTERS and len(taken) >= _LEAST_SAMPLE_LINES:
            break
        taken.append(line[:_SAMPLE_CHARACTERS])
        size += len(line)
    return "".join(taken)


def _workbook_rows(path: Path) -> list[Row]:
    """The sheet that the workbook was saved on or, if that holds no table, the first that does."""
    with path.open("rb") as file, library_errors("workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no values
        checks.check_workbook_size(path)
        book = openpyxl.load_workbook(file, data_only=True)
        active_first = sorted(book.worksheets, key=lambda sheet: sheet is not book.active)
        sheets = {sheet.title: _sheet_values(sheet) for sheet in active_first}
        tables = [title for title, values in sheets.items() if _holds_table(values)]
        chosen = (tables or list(sheets))[0]
    for title, values in sheets.items():
        if values and title != chosen:
            _log.warning("%s: left out sheet %s: only sheet %s is read", path, title, chosen)
    return _as_rows(sheets[chosen])


def _sheet_values(sheet: "Worksheet") -> dict[int, dict[int, str]]:
    """Texts by row and column. A cell that is merged downwards gives its text to each row."""
    values: dict[int, dict[int, str]] = defaultdict(dict)
    # The public iterators would make a cell for every place up to the farthest formatted one.
    for (line, column), cell in sheet._cells.items():
        text = "" if cell.value is None else str(cell.value).strip()
        if text:
            values[line][column] = text
    for merged in sheet.merged_cells.ranges:
        text = values.get(merged.min_row, {}).get(merged.min_col, "")
        for line in range(merged.min_row + 1, merged.max_row + 1):
            if text and line in values:
                values[line][merged.min_col] = text
    return values


def _holds_table(values: dict[int, dict[int, str]]) -> bool:
    rows_of_data = [row for row in values.values() if len(row) > 1]
    return len(rows_of_data) > 1 and any(
        is_number(text) for row in rows_of_data[1:] for text in row.values()
    )


def _as_rows(values: dict[int, dict[int, str]]) -> list[Row]:
    """Rows of one length, without the columns that are wholly empty."""
    columns = sorted({column for row in values.values() for column in row})
    if len(columns) > _MOST_COLUMNS:
        raise InputError(f"has {len(columns)} columns, above the limit of {_MOST_COLUMNS}")
    return [
        Row(line, [values[line].get(column, "") for column in columns]) for line in sorted(values)
    ]
