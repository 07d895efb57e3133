"""The event log as a table with one row per sample, which is safe to open in a spreadsheet."""

import csv
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import islice, starmap
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from surfgrade.analysis import outputs
from surfgrade.analysis.documents import replacing
from surfgrade.analysis.tables.cells import guarded
from surfgrade.analysis.tables.entries import VALUE_PREFIX
from surfgrade.analysis.tables.uncertainties import UNCERTAINTY_PREFIX
from surfgrade.analysis.tables.writing import write_table
from surfgrade.daemon.maintenance.export_cells import (
    COLUMNS,
    NumberColumns,
    cells_of,
    event_decoder,
    feature_names,
)
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection as Selection
from surfgrade.daemon.store.export_rows import chosen_samples, latest_events, refuse_too_many
from surfgrade.daemon.store.process_values import all_values

_Row = tuple[list[object], Sequence[msgspec.Raw]]  # the cells about a sample, and its features
MOST_IN_STUDY = 200_000  # samples, which are all held in memory
MOST_IN_WORKBOOK = 20_000  # samples; writing them takes about a minute
_NARROW = "narrow it with --line, --product, --lot or dates"
_ROWS_IN_BLOCK = 1000  # the two threads hold each other up briefly for each block
_TEXTS_REMEMBERED = 1024


class _ReturnedText:
    """Stands for a file, so that `writerow` returns the line that it has made."""

    write = str


def write_export(out: Path, data: Path, selection: Selection, decimal_comma: bool = False) -> None:
    """Write the table in the format that the ending of `out` names."""
    outputs.TABLE.check(out)
    ending = out.suffix.lower()
    if ending == ".xlsx":
        _refuse_too_many(data, selection, MOST_IN_WORKBOOK, f"write a .csv file, or {_NARROW}")
        with closing(_rows(data, selection, guard=lambda text: text)) as rows:
            header, _ = next(rows)
            write_table(out, list(map(str, header)), starmap(_with_numbers, rows))
        return
    blocks = csv_blocks(data, selection, decimal_comma, use_tabs=ending == ".tsv")
    with replacing(out) as draft, draft.open("wb") as file:
        for block in blocks:
            start = file.tell()
            file.write(block)
            # This has the disk write each block while the next is made, and not all at the end.
            os.posix_fadvise(file.fileno(), start, len(block), os.POSIX_FADV_DONTNEED)


def csv_blocks(
    data: Path, selection: Selection, decimal_comma: bool = False, *, use_tabs: bool = False
) -> Iterator[bytes]:
    """Yield the file in parts. It starts with the mark that tells Excel of UTF-8.

    A thread makes each part while the caller writes or sends the one before it.
    """
    separator = ";" if decimal_comma else ","
    if use_tabs:
        separator = "\t"
    blocks = _blocks(data, selection, separator, decimal_comma)
    with closing(blocks), ThreadPoolExecutor(1, "export") as maker:
        upcoming = maker.submit(next, blocks, b"")
        while block := upcoming.result():
            upcoming = maker.submit(next, blocks, b"")
            yield block


def _blocks(
    data: Path, selection: Selection, separator: str, decimal_comma: bool
) -> Generator[bytes, None, None]:
    quoted = csv.writer(_ReturnedText(), delimiter=separator).writerow
    separator_byte = separator.encode()
    punctuation = bytes.maketrans(b",.", separator_byte + (b"," if decimal_comma else b"."))

    @lru_cache(_TEXTS_REMEMBERED)
    def as_cell(text: object) -> object:
        return text and quoted([guarded(text)]).removesuffix("\r\n")

    def line(cells: Sequence[object], numbers: Sequence[msgspec.Raw]) -> bytes:
        if decimal_comma:
            cells = list(map(_with_comma, cells))
        start = separator.join(["" if cell is None else f"{cell}" for cell in cells]).encode()
        if not numbers:
            return start + b"\r\n"
        # Most of the file. The numbers keep the digits that they have in the event.
        rest = msgspec.json.encode(numbers).translate(punctuation, delete=b"[null]")
        return b"".join((start, separator_byte, rest, b"\r\n"))

    with closing(_rows(data, selection, as_cell)) as rows:
        yield "\ufeff".encode() + line(*next(rows))
        while block := b"".join(starmap(line, islice(rows, _ROWS_IN_BLOCK))):
            yield block


def study_rows(
    data: Path, selection: Selection, choose: Callable[[list[str]], list[str]]
) -> Iterator[list[str]]:
    """Yield the header and the rows as text, with the features that `choose` takes from all."""
    _refuse_too_many(data, selection, MOST_IN_STUDY, _NARROW)
    # Most cells are repeated from row to row, and then share one text.
    text_of = lru_cache(_TEXTS_REMEMBERED, typed=True)(_as_text)
    for cells, features in _rows(data, selection, guard=lambda text: text, choose=choose):
        yield list(map(text_of, _with_numbers(cells, features)))


def _refuse_too_many(data: Path, selection: Selection, most: int, advice: str) -> None:
    with reading(data) as database:
        refuse_too_many(database, selection, most=most, what="the selection", advice=advice)


def _rows(
    data: Path,
    selection: Selection,
    guard: Callable[[object], object],
    choose: Callable[[list[str]], list[str]] | None = None,
) -> Generator[_Row, None, None]:
    """The header, and then a row for each sample. People's texts go through `guard`."""
    with reading(data) as database:
        names = feature_names(latest_events(database, selection))
        if choose:
            names = NumberColumns(choose(names.features), uncertainty=[])
        decode = event_decoder(names).decode
        book = all_values(database)
        value_names = book.names()
        header = [*COLUMNS, *(VALUE_PREFIX + name for name in value_names), *names.features]
        header += [UNCERTAINTY_PREFIX + name for name in names.uncertainty]
        yield list(map(guard, header)), []
        for sample in chosen_samples(database, selection):
            event = decode(sample.event)
            cells = cells_of(sample, event, guard)
            if value_names:
                cells += map(book.of(sample.acquisition, sample.lot).get, value_names)
            yield cells, astuple(event.features) + astuple(event.uncertainty)


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return str(guarded(cell))
    return "" if cell is None else str(cell)


def _with_numbers(cells: list[object], features: Sequence[msgspec.Raw]) -> list[object]:
    return [*cells, *msgspec.json.decode(msgspec.json.encode(features))]


def _with_comma(cell: object) -> object:
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell
