"""Writes a table as text or as a workbook, so that a spreadsheet keeps its text as text."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.outputs import TABLE
from surfgrade.analysis.tables.cells import guarded
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import openpyxl
    import openpyxl.utils
else:
    openpyxl = lazy_module("openpyxl")

_MOST_SHEET_ROWS = 1_048_576
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the format that the ending names. The file appears whole or not at all.

    If a heading has a unit such as [µm], text gets a byte-order mark, which Excel needs for it.
    """
    TABLE.check(path)
    ending = path.suffix.lower()
    all_rows = chain([header], rows)
    with replacing(path) as draft:
        if ending == ".xlsx":
            _write_workbook(draft, header, all_rows)
        else:
            needs_mark = any(name.endswith("]") and not name.isascii() for name in header)
            encoding = "utf-8-sig" if needs_mark else "utf-8"
            _write_text(draft, all_rows, "\t" if ending == ".tsv" else ",", encoding)


def _write_text(
    path: Path, rows: Iterable[Sequence[object]], separator: str, encoding: str
) -> None:
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(guarded, row) for row in rows)


def _write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("surfgrade")
    sheet.freeze_panes = "B2"
    for number, heading in enumerate(header, 1):
        letter = openpyxl.utils.get_column_letter(number)
        sheet.column_dimensions[letter].width = max(len(heading) + 2, 32 if number == 1 else 12)

    def as_cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        cell = openpyxl.cell.WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", value))
        cell.data_type = "s"  # otherwise text that starts with = is stored as a formula
        return cell

    try:
        for count, row in enumerate(rows, 1):
            if count > _MOST_SHEET_ROWS:
                raise InputError(f"a sheet holds only {_MOST_SHEET_ROWS} rows: write a .csv file")
            sheet.append(list(map(as_cell, row)))
    finally:
        book.save(path)  # this also removes openpyxl's scratch file
