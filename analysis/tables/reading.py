"""Tables as people and spreadsheets save them: the one place where they are split and parsed."""

import csv
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.analysis.errors import InputError, library_errors

UNDEFINED = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "bad", "***"}
_CELL_START, _FORMULA_START = r"(^|[,;\t\r\n])", r"""(?='*(?:[\t\r]|[ "]*[=+@-]))"""
_FORMULA = re.compile(_CELL_START + _FORMULA_START)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA_START}")
WORKBOOKS = (".xlsx", ".xlsm")
Grid = list[tuple[int, list[str]]]  # the rows that hold anything, each with its line number


@dataclass(frozen=True, slots=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    decimal_mark: str

    def find(self, *names: str) -> int | None:
        """The first column with one of these names, in any letter case."""
        folded = [name.casefold() for name in self.header]
        return next((folded.index(n.casefold()) for n in names if n.casefold() in folded), None)

    def texts(self, column: int) -> list[str]:
        return [_unguarded(row[column]) for row in self.rows]

    def names(self, column: int) -> list[str]:
        """Texts that are compared: without odd spaces, or the .0 that a number may have gained."""
        plain = (
            " ".join(unicodedata.normalize("NFKC", text).split()) for text in self.texts(column)
        )
        return [re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) for text in plain]

    def numbers(self, column: int) -> list[float | None]:
        values = []
        for line, row in zip(self.line_numbers, self.rows, strict=True):
            try:
                values.append(parse_number(row[column], self.decimal_mark))
            except ValueError as error:
                raise InputError(
                    f"line {line}, column {self.header[column]}: {row[column]!r} is not a number "
                    f"with the decimal mark {self.decimal_mark!r} and no thousands separator"
                ) from error
        return values


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text: save it as UTF-8 (in Excel, CSV UTF-8)") from error


def find_separator(lines: Sequence[str]) -> str | None:
    """The first of tab, semicolon, bar and comma that most lines hold outside quotes."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines[-200:] if line.strip()]
    return next((mark for mark in "\t;|," if 2 * sum(mark in s for s in bare) > len(bare)), None)


def find_decimal_mark(cells: Iterable[str]) -> str:
    """1,234 could be either, so the mark is taken from numbers that leave no doubt."""
    doubtful = None
    for cell in cells:
        if found := re.fullmatch(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?", cell):
            if not re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell):
                return found[1]
            doubtful = cell if found[1] == "," else doubtful
    if doubtful:
        raise InputError(f"{doubtful} could be a decimal or thousands: save with decimal points")
    return "."


def parse_number(cell: str, decimal_mark: str) -> float | None:
    if cell.casefold() in UNDEFINED:
        return None
    if "_" in cell or {",": ".", ".": ","}[decimal_mark] in cell:
        raise ValueError(cell)
    value = float(cell.replace(",", ".").replace("−", "-"))
    return value if math.isfinite(value) else None


def read_table(path: Path) -> Table:
    return table_in(read_grid(path))


def read_grid(path: Path) -> Grid:
    cells = _workbook_cells(path) if path.suffix.lower() in WORKBOOKS else _delimited_cells(path)
    return [(line, row) for line, row in cells if any(row) and not row[0].startswith("# ")]


def _delimited_cells(path: Path) -> Grid:
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError("is a kind of workbook that is not read: save it as .xlsx or CSV UTF-8")
    lines = read_lines(path)
    separator = find_separator(lines) or ","
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip().strip("\0") for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from error


def _workbook_cells(path: Path) -> Grid:
    """Of the sheet that it was saved on. A formula gives the value that was saved with it."""
    import openpyxl

    with path.open("rb") as file, library_errors("workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no values
        book = openpyxl.load_workbook(file, data_only=True)
        sheet = book.active if book.active in book.worksheets else book.worksheets[0]
        rows = list(sheet.values)
    return [
        (line, ["" if cell is None else str(cell).strip() for cell in row])
        for line, row in enumerate(rows, 1)
    ]


def table_in(filled: Grid) -> Table:
    # A title fills few cells. The header is the first row that fills most of them.
    most = max((sum(map(bool, row)) for _, row in filled), default=0)
    start = next(
        (i for i, (_, r) in enumerate(filled) if sum(map(bool, r)) > max(1, most * 0.7)), -1
    )
    if start < 0 or start + 1 == len(filled):
        raise InputError("holds no table: a header and rows of at least two columns are needed")
    header = filled[start][1]
    body = [(line, row) for line, row in filled[start + 1 :] if row != header]
    width = max(place for place, name in enumerate(header) if name) + 1
    for line, row in body:
        if len(row) < width or any(row[width:]):
            raise InputError(f"line {line} has {len(row)} cells, and the header {width}")
    if repeated := [name for place, name in enumerate(header) if name and name in header[:place]]:
        raise InputError(f"two columns are called {repeated[0]}")
    rows = [row[:width] for _, row in body]
    mark = find_decimal_mark(cell for row in rows for cell in row)
    return Table(header[:width], rows, [line for line, _ in body], mark)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(guarded, row) for row in (header, *rows))


def guarded(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    So does text after a separator: a spreadsheet in another locale starts a new cell there.
    """
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def _unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell
