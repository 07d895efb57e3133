"""The event log as a table with one row per sample, which is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import starmap
from pathlib import Path

import msgspec

from surfgrade.analysis import outputs
from surfgrade.analysis.documents import replacing
from surfgrade.analysis.tables.cells import guarded
from surfgrade.analysis.tables.entries import VALUE_PREFIX
from surfgrade.analysis.tables.writing import write_table
from surfgrade.daemon.maintenance.export_cells import COLUMNS, EventReader, cells_of
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection as Selection
from surfgrade.daemon.store.export_rows import chosen_samples, latest_events
from surfgrade.daemon.store.process_values import all_values

_Row = tuple[list[object], Sequence[msgspec.Raw]]  # the cells about a sample, and its features


def write_export(out: Path, data: Path, selection: Selection, decimal_comma: bool = False) -> None:
    """Write the table in the format that the ending of `out` names."""
    outputs.TABLE.check(out)
    ending = out.suffix.lower()
    if ending == ".xlsx":
        with closing(_rows(data, selection, guard=lambda text: text)) as rows:
            header, _ = next(rows)
            write_table(out, list(map(str, header)), starmap(_with_numbers, rows))
        return
    lines = csv_lines(data, selection, decimal_comma, use_tabs=ending == ".tsv")
    with replacing(out) as draft, draft.open("wb") as file:
        file.writelines(map(str.encode, lines))


def csv_lines(
    data: Path, selection: Selection, decimal_comma: bool = False, *, use_tabs: bool = False
) -> Iterator[str]:
    """Yield a line for each sample. The first starts with the mark that tells Excel of UTF-8."""
    separator = ";" if decimal_comma else ","
    if use_tabs:
        separator = "\t"
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)

    def line(cells: Sequence[object], numbers: Sequence[msgspec.Raw]) -> str:
        text.seek(0)
        text.truncate()
        writer.writerow(map(_with_comma, cells) if decimal_comma else cells)
        if not numbers:
            return text.getvalue()
        # Most of the file. The numbers keep the digits that they have in the event.
        rest = msgspec.json.encode(numbers).decode()[1:-1].replace("null", "")
        if separator != ",":
            rest = rest.replace(",", separator)
        if decimal_comma:
            rest = rest.replace(".", ",")
        return f"{text.getvalue()[:-2]}{separator}{rest}\r\n"

    with closing(_rows(data, selection, guarded)) as rows:
        yield "\ufeff" + line(*next(rows))
        yield from starmap(line, rows)


def _rows(
    data: Path, selection: Selection, guard: Callable[[object], object]
) -> Generator[_Row, None, None]:
    """The header, and then a row for each sample. People's texts go through `guard`."""
    reader = EventReader()
    with reading(data) as database:
        for body in latest_events(database, selection):
            reader.learn_features(body)
        book = all_values(database)
        value_names = book.names()
        header = [*COLUMNS, *(VALUE_PREFIX + name for name in value_names), *reader.feature_names]
        yield list(map(guard, header)), []
        for sample in chosen_samples(database, selection):
            event, features = reader.read(sample.event)
            cells = cells_of(sample, event, guard)
            if value_names:
                cells += map(book.of(sample.acquisition, sample.lot).get, value_names)
            yield cells, features


def _with_numbers(cells: list[object], features: Sequence[msgspec.Raw]) -> list[object]:
    return [*cells, *msgspec.json.decode(msgspec.json.encode(features))]


def _with_comma(cell: object) -> object:
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell
