"""The event log as a table with one row per sample, which is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import starmap
from pathlib import Path

import msgspec

from surfgrade.analysis import outputs
from surfgrade.analysis.documents import replacing
from surfgrade.analysis.tables.cells import guarded
from surfgrade.analysis.tables.writing import write_table
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection as Selection
from surfgrade.daemon.store.export_rows import latest_results
from surfgrade.protocols.events import FailedEvent, decode_event

_OF_THE_SAMPLE = ("acquisition", "station", "sample_id", "lot", "reference")
_OF_THE_RESULT = (
    *("time", "line", "product", "grade", "confidence", "score", "passed", "code", "reason"),
    *("simulated", "valid_fraction", "recipe", "model", "archive"),
)
_COLUMNS = (
    *_OF_THE_SAMPLE,
    *("accepted", "panel_grade", "type"),
    *_OF_THE_RESULT,
    *("source", "sha256", "sampled", "sampled_local"),
)


class _Named(msgspec.Struct):
    features: dict[str, msgspec.Raw] = {}


def write_export(out: Path, data: Path, selection: Selection, decimal_comma: bool = False) -> None:
    """Write the table in the format that the ending of `out` names."""
    outputs.TABLE.check(out)
    ending = out.suffix.lower()
    if ending == ".xlsx":
        with closing(_rows(data, selection)) as rows:
            header, _ = next(rows)
            write_table(out, list(map(str, header)), ([*cells, *rest] for cells, rest in rows))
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

    def line(cells: Sequence[object], numbers: Sequence[float | None]) -> str:
        text.seek(0)
        text.truncate()
        writer.writerow([_with_comma(c) if decimal_comma else c for c in map(guarded, cells)])
        if not numbers:
            return text.getvalue()
        # Most of the file. The JSON encoder prints floats faster than the CSV writer.
        rest = msgspec.json.encode(numbers).decode()[1:-1].replace("null", "")
        rest = rest.replace(",", separator)
        if decimal_comma:
            rest = rest.replace(".", ",")
        return f"{text.getvalue()[:-2]}{separator}{rest}\r\n"

    with closing(_rows(data, selection)) as rows:
        yield "\ufeff" + line(*next(rows))
        yield from starmap(line, rows)


def _rows(
    data: Path, selection: Selection
) -> Generator[tuple[list[object], list[float | None]], None, None]:
    """The header, and then for each sample the cells about it and its features."""
    named = msgspec.json.Decoder(_Named)
    with reading(data) as database:
        names: dict[str, object] = {}
        for _, _, body, _ in latest_results(database, selection):
            names.update(named.decode(body).features)
        yield [*_COLUMNS, *names], []
        for accepted, sampled, body, label in latest_results(database, selection):
            event = decode_event(body)
            features = {} if isinstance(event, FailedEvent) else event.features
            cells = [getattr(event, name) for name in _OF_THE_SAMPLE]
            cells += [accepted, label, event.__struct_config__.tag]
            cells += [getattr(event, name, None) for name in _OF_THE_RESULT]
            cells += [event.source.name, event.source.sha256]
            cells += [sampled, f"{datetime.fromisoformat(sampled).astimezone():%Y-%m-%d %H:%M:%S}"]
            yield cells, list(map(features.get, names))


def _with_comma(cell: object) -> object:
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell
