"""A table with a row for each sample: its specimens, and the rows that are no samples.

No real export of a gloss meter was at hand, so nothing here depends on one meter's layout.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from surfgrade.analysis.tables.cells import is_number, is_word
from surfgrade.analysis.tables.headings import gloss_name, names_gloss
from surfgrade.analysis.tables.reading import Table, table_of
from surfgrade.analysis.tables.rows import Row, read_rows, report_left_out

GRADE_COLUMNS = ("grade", "label", "class")
_SAMPLE_COLUMNS = (
    *("specimen", "specimen id", "specimen name", "sample", "sample id", "sample name"),
    *("specimen no", "specimen number", "sample no", "sample number"),
)
_DITTO = ('"', "''", "〃", "”", "„", "ditto")
_TOTAL = re.compile(r"(?i)\W*((grand |sub)?totals?|sum|summe)\W*")
_STATISTIC = re.compile(
    r"(?i)\W*(average|avg|mean|median|minimum|maximum|range|count|mittelwert"
    r"|st(an)?d(ard)?\W*dev\w*)\W*"
)
_STATISTIC_OR_NAME = re.compile(r"(?i)\W*(min|max|sd|std)\W*")
_COLUMN_OF_NAMES = re.compile(r"(?i)operator|inspector|technician|tester|user|\bby\b|product")


def read_sample_table(path: Path) -> Table:
    """Read a table of samples. A gloss meter's may have its quantities down the first column."""
    rows = read_rows(path)
    if names_gloss(row.cells[0] for row in rows):
        rows = _transposed(path, rows)
    return table_of(path, rows)


def is_export(table: Table) -> bool:
    """Whether `surfgrade export` wrote the table."""
    return all(table.find(name) is not None for name in ("acquisition", "panel_grade", "type"))


def sample_column(table: Table) -> int | None:
    """The column that names each row's specimen. A gloss meter knows specimens as batches."""
    if names_gloss(table.header):
        return table.find(*_SAMPLE_COLUMNS, "batch", "batch name")
    return table.find(*_SAMPLE_COLUMNS)


def sample_rows(table: Table, specimen: int | None, grade: int | None) -> Table:
    """The rows that are samples, each with the cells that were written once for its specimen."""
    if is_export(table):
        return table
    table = without_statistics(table, grade)
    notes = {row.line for row in table.rows if _is_note(row, specimen, grade)}
    if specimen is not None:
        table = _filled_down(table, specimen, [grade, table.find("product")])
    table = table.without(lambda row: row.line in notes, "no measurement")
    if names_gloss(table.header):
        table = _without_repeats(table)
    return table


def without_statistics(table: Table, grade: int | None) -> Table:
    """The table without its rows of totals, means and the like."""
    statistics = _statistics_lines(table, grade)
    return table.without(lambda row: row.line in statistics, "statistics of other rows")


def _transposed(path: Path, rows: Sequence[Row]) -> list[Row]:
    """Each column becomes a row, whose line number is the column's number."""
    half = max(row.filled for row in rows) / 2
    kept = [row for row in rows if row.filled > half or _is_known_heading(row.cells[0])]
    report_left_out(path, [row for row in rows if row not in kept], "mostly empty")
    columns = zip_longest(*(row.cells for row in kept), fillvalue="")
    return [Row(number, list(cells)) for number, cells in enumerate(columns, 1) if any(cells)]


def _is_known_heading(text: str) -> bool:
    is_about_sample = text.casefold() in (*_SAMPLE_COLUMNS, *GRADE_COLUMNS, "batch", "product")
    return is_about_sample or gloss_name(text) is not None


def _is_note(row: Row, specimen: int | None, grade: int | None) -> bool:
    """A remark on a line of its own, or a line that only starts a specimen's group of rows."""
    others = [cell for place, cell in enumerate(row.cells) if place not in (specimen, grade)]
    return not any(others) or (row.filled == 1 and is_word(row.cells[0]))


def _filled_down(table: Table, specimen: int, of_specimen: Sequence[int | None]) -> Table:
    """An empty specimen cell continues the specimen above, and so do its grade and product."""
    rows = table.rows[:1]
    for row in table.rows[1:]:
        above = rows[-1].cells
        cells = [up if cell in _DITTO else cell for cell, up in zip(row.cells, above, strict=True)]
        cells[specimen] = cells[specimen] or above[specimen]
        if cells[specimen] and cells[specimen] == above[specimen]:
            for place in of_specimen:
                if place is not None:
                    cells[place] = cells[place] or above[place]
        rows.append(Row(row.line, cells))
    return replace(table, rows=rows)


def _without_repeats(table: Table) -> Table:
    """A gloss meter's later export repeats the readings of its earlier ones."""
    first_lines: dict[tuple[str, ...], int] = {}
    for row in table.rows:
        first_lines.setdefault(tuple(row.cells), row.line)
    kept = set(first_lines.values())
    return table.without(lambda row: row.line not in kept, "the same as an earlier line")


def _statistics_lines(table: Table, grade: int | None) -> set[int]:
    """The lines that hold totals, means and the like of other rows.

    Max and SD can be a person or a product. They count only in a row without a grade, or
    next to another statistic.
    """
    numbered = _numbered_columns(table)
    labels = [_statistic_label(table, row, numbered, grade) for row in table.rows]
    lines = set()
    for index, (row, label) in enumerate(zip(table.rows, labels, strict=True)):
        if not label:
            continue
        neighbours = set(labels[max(index - 1, 0) : index + 2]) - {"", label}
        lacks_grade = grade is not None and not row.cells[grade]
        if neighbours or lacks_grade or not _STATISTIC_OR_NAME.fullmatch(label):
            lines.add(row.line)
    return lines


def _numbered_columns(table: Table) -> list[int]:
    """Of the first three columns, those that mostly hold numbers, such as a reading's number."""
    places = range(min(3, len(table.header)))
    return [p for p in places if 2 * sum(map(is_number, table.texts(p))) > len(table.rows)]


def _statistic_label(table: Table, row: Row, numbered: Sequence[int], grade: int | None) -> str:
    """The name of a statistic in the row's first filled cell, or in place of a number."""
    first = next(place for place, cell in enumerate(row.cells) if cell)
    for place in (first, *numbered):
        cell = row.cells[place]
        if cell[-1:].isdigit():  # most cells; no statistic's name ends so
            continue
        if _TOTAL.fullmatch(cell):
            return cell
        may_be_grade = place == grade and place not in numbered  # such as Average
        if _STATISTIC.fullmatch(cell) and not may_be_grade:
            return cell
        may_be_name = may_be_grade or _COLUMN_OF_NAMES.search(table.header[place])
        if _STATISTIC_OR_NAME.fullmatch(cell) and not may_be_name:
            return cell
    return ""
