"""A table of process values or panel grades, with a row for each sample or lot."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.tables.cells import is_number, is_undefined
from surfgrade.analysis.tables.columns import is_bookkeeping
from surfgrade.analysis.tables.reading import Table, read_table
from surfgrade.analysis.tables.samples import GRADE_COLUMNS, is_export, without_statistics

VALUE_PREFIX = "process."
"""An export's columns of process values start with this."""

_SAMPLE_COLUMNS = ("sample id", "sample", "sample name", "sample no", "sample number", "id")
_LOT_COLUMNS = ("lot", "lot id", "lot no", "lot number", "batch", "batch no", "batch number")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class TableEntry:
    """What one row says. It is about a whole lot if it has no sample id and no acquisition."""

    row: int
    sample_id: str | None
    acquisition: int | None
    lot: str | None
    values: dict[str, float]
    grade: str | None
    specimen: str | None


def read_entries(path: Path, columns: Sequence[str] = ()) -> list[TableEntry]:
    """Read the rows that give a value or a grade. By default, every column of numbers is taken."""
    with naming_file(path):
        table = read_table(path)
        sample = table.find(*_SAMPLE_COLUMNS)
        acquisition = table.find("acquisition")
        lot = table.find(*_LOT_COLUMNS)
        if sample is None and acquisition is None and lot is None:
            raise InputError(f"has no column sample_id or lot, only: {', '.join(table.header)}")
        # In an export, the column `grade` holds the station's own grades.
        grade = table.find("panel_grade", *([] if is_export(table) else GRADE_COLUMNS))
        specimen = table.find("specimen")
        if not is_export(table):
            table = without_statistics(table, grade)
        others = [sample, acquisition, lot, grade, specimen]
        values = _values_by_name(table, _value_columns(table, columns, others))
        sample_ids, lots, grades, specimens = map(table.names, (sample, lot, grade, specimen))
        entries = [
            TableEntry(
                row=table.rows[index].line,
                sample_id=sample_ids[index] or None,
                acquisition=_whole(number, table.rows[index].line),
                lot=lots[index] or None,
                values={
                    name: value
                    for name, each in values.items()
                    if (value := each[index]) is not None
                },
                grade=None if is_undefined(grades[index]) else grades[index],
                specimen=specimens[index] or None,
            )
            for index, number in enumerate(table.numbers(acquisition))
        ]
        empty = {entry.row for entry in entries if not entry.values and not entry.grade}
        if len(empty) == len(entries):
            raise InputError("has no column of numbers or of grades: name one with --column")
        table.without(lambda row: row.line in empty, "no value and no grade")
        by_sample = sample is not None or acquisition is not None
        return _merged([entry for entry in entries if entry.row not in empty], by_sample)


def _value_columns(table: Table, wanted: Sequence[str], others: list[int | None]) -> list[int]:
    if wanted:
        places = {name: table.find(name, VALUE_PREFIX + name) for name in wanted}
        absent = [name for name, place in places.items() if place is None]
        if absent:
            raise InputError(f"has no column {absent[0]}, only: {', '.join(table.header)}")
        return [place for place in places.values() if place is not None]
    if is_export(table):
        return [place for place, name in enumerate(table.header) if name.startswith(VALUE_PREFIX)]
    chosen = []
    for place, heading in enumerate(table.header):
        cells = table.texts(place)
        if place in others or not any(cells):
            continue
        if any(map(is_number, cells)) and not is_bookkeeping(heading):
            chosen.append(place)
        else:
            why = "text, an id or a date (--column can take a column of numbers)"
            _log.warning("%s: left out column %s: %s", table.path, heading or place + 1, why)
    return chosen


def _values_by_name(table: Table, places: list[int]) -> dict[str, list[float | None]]:
    values = {}
    for place in places:
        name = table.header[place].removeprefix(VALUE_PREFIX).lower()
        if name in values:
            raise InputError(f"two columns are called {name}: rename one of them")
        values[name] = table.numbers(place)
    return values


def _whole(number: float | None, line: int) -> int | None:
    if number is not None and not (number.is_integer() and 0 < number < 2**53):
        raise InputError(f"line {line}: the acquisition {number:g} is not a sample's number")
    return None if number is None else int(number)


def _merged(entries: list[TableEntry], by_sample: bool) -> list[TableEntry]:
    """One entry for each sample or lot. Rows may add to each other, and may not disagree."""
    merged: dict[tuple[object, ...], TableEntry] = {}
    for entry in entries:
        if not (entry.sample_id or entry.acquisition) and (by_sample or not entry.lot):
            raise InputError(f"line {entry.row} names no {'sample' if by_sample else 'lot'}")
        key = (entry.sample_id, entry.acquisition, entry.lot)
        first = merged.setdefault(key, entry)
        differing = [
            name for name, value in entry.values.items() if first.values.get(name, value) != value
        ]
        if first.grade and entry.grade and first.grade != entry.grade:
            differing.append("grade")
        if differing:
            raise InputError(
                f"lines {first.row} and {entry.row} differ in the {differing[0]} of "
                f"{entry.sample_id or entry.acquisition or entry.lot}: keep one of them"
            )
        merged[key] = replace(
            first, values=first.values | entry.values, grade=first.grade or entry.grade
        )
    return list(merged.values())
