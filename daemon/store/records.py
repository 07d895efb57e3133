"""What the dashboard and the plant links read from the station's database. It changes nothing."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from surfgrade.analysis.sample_input import SampleInput
from surfgrade.daemon.store.brief_events import brief_decoder
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.panel import PanellistEntry, entries_of
from surfgrade.daemon.store.process_values import Values, read_values
from surfgrade.daemon.store.queries import default_id, folded
from surfgrade.daemon.store.results import NAMES, Names, Result, result_of
from surfgrade.daemon.store.states import State
from surfgrade.protocols.events import Event, Line, RegradeEvent, decode_event

_FIRST_EVENT = "SELECT body FROM events WHERE acquisition = ? AND type IN ('grade', 'failed')"
_REGRADES = "SELECT body FROM events WHERE acquisition = ? AND type = 'regrade' ORDER BY seq"
_LABELS = "SELECT entered, grade, specimen FROM labels WHERE acquisition = ? ORDER BY rowid"
_CURRENT_LABELS = "labels WHERE rowid IN (SELECT max(rowid) FROM labels GROUP BY acquisition)"
_AMENDED_IN_LOT = """
    SELECT acquisition FROM samples WHERE trim(lot) = ?1 AND reference IS NULL
    AND EXISTS (SELECT 1 FROM events WHERE acquisition = samples.acquisition AND type = 'regrade')
    UNION SELECT acquisition FROM events
    WHERE type = 'regrade' AND trim(json_extract(body, '$.correction.lot')) = ?1
"""
_GRADES_IN_USE = f"""
    SELECT DISTINCT grade, product FROM (
        SELECT acquisition, grade FROM {_CURRENT_LABELS}
        UNION ALL SELECT acquisition, grade FROM panellist_entries WHERE number IN (
            SELECT max(number) FROM panellist_entries GROUP BY acquisition, lower(panellist)
        )
    ) CROSS JOIN samples USING (acquisition) WHERE grade IS NOT NULL AND line = ?
"""
_NEXT_SAMPLE = """
    SELECT acquisition, sample_id, state, count(*) OVER () AS count FROM samples
    WHERE state != 'done' AND regrading = 0 AND +line = ?
    ORDER BY state != 'capturing', sampling_order IS NULL, sampling_order, acquisition LIMIT 1
"""
_LAST_TAKEN = """
    SELECT acquisition, body
    FROM samples INDEXED BY samples_by_line CROSS JOIN events USING (acquisition)
    WHERE line = ? AND reference IS NULL AND type IN ('grade', 'failed')
    ORDER BY sampling_order DESC LIMIT 1
"""


class PanelEntry(Struct, frozen=True):
    """One entry of the panel's grade. A sample's last entry is the one that counts."""

    entered: str
    grade: Annotated[str | None, Meta(description="null withdraws the entry before")]
    specimen: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleRecord:
    """All that the database holds about one sample that has a result."""

    result: Result
    events: list[Event]  # its first event, then any regrades
    current: Event  # the one that counts now
    labels: list[PanelEntry]
    panellist_entries: list[PanellistEntry]
    values: Values  # from the process, as they are now
    input: SampleInput | None
    folder: Path | None  # where its raw files were archived, if any arrived
    were_files_removed: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenSample:
    """A new sample that has no result yet."""

    acquisition: int
    sample_id: str
    state: State
    others: int  # how many more of the same line have no result yet


def sample_record(data: Path, acquisition: int) -> SampleRecord | None:
    """None if there is no such sample, or if it has no result yet."""
    with reading(data) as database:
        first = database.execute(_FIRST_EVENT, [acquisition]).fetchone()
        if not first:
            return None
        regrades = database.execute(_REGRADES, [acquisition]).fetchall()
        labels = [PanelEntry(*row) for row in database.execute(_LABELS, [acquisition])]
        entries = entries_of(database, [acquisition])
        sql = f"SELECT {NAMES}, input, raw FROM samples WHERE acquisition = ?"
        row = database.execute(sql, [acquisition]).fetchone()
        values = read_values(database, acquisition, row["lot"])
    events = [decode_event(body) for (body,) in (first, *regrades)]
    current = next(event for event in reversed(events) if _has_result(event))
    result = result_of(events[0], current, Names(*row[: len(Names._fields)]))
    return SampleRecord(
        result=msgspec.structs.replace(result, panel_grade=labels[-1].grade if labels else None),
        events=events,
        current=current,
        labels=labels,
        panellist_entries=entries,
        values=values,
        input=msgspec.json.decode(row["input"], type=SampleInput) if row["input"] else None,
        folder=data / "archive" / current.archive if current.archive else None,
        were_files_removed=row["raw"] in ("removing", "removed"),
    )


def all_events(database: sqlite3.Connection, lot: str) -> Iterator[list[Event]]:
    """Every event of each sample that has several, and that is in a lot or was taken out of it.

    The events come without their features.
    """
    decode = brief_decoder().decode
    for (acquisition,) in database.execute(_AMENDED_IN_LOT, [lot]).fetchall():
        rows = [
            *database.execute(_FIRST_EVENT, [acquisition]),
            *database.execute(_REGRADES, [acquisition]),
        ]
        yield [decode(body) for (body,) in rows]


def next_open_sample(database: sqlite3.Connection, line: Line) -> OpenSample | None:
    """The sample that a line is capturing, or else its oldest one without a result."""
    row = database.execute(_NEXT_SAMPLE, [line]).fetchone()
    if not row:
        return None
    sample_id = row["sample_id"] or default_id(row["acquisition"])
    return OpenSample(
        acquisition=row["acquisition"],
        sample_id=sample_id,
        state=row["state"],
        others=row["count"] - 1,
    )


def last_taken(data: Path, lines: Iterable[Line]) -> list[Event]:
    """For each line, all events of the product sample that was taken last and has one."""
    rows = []
    with reading(data) as database:
        for line in lines:
            if first := database.execute(_LAST_TAKEN, [line]).fetchone():
                rows += [first, *database.execute(_REGRADES, [first["acquisition"]])]
    return [decode_event(row["body"]) for row in rows]


def panel_grades(data: Path, acquisitions: Sequence[int]) -> dict[int, str | None]:
    """The panel's grade of each of these samples that was ever given one."""
    sql = (
        "SELECT acquisition, grade FROM labels "
        "WHERE acquisition IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    )
    with reading(data) as database:
        return dict(database.execute(sql, [msgspec.json.encode(acquisitions).decode()]).fetchall())


def with_panel_grade(data: Path, grade: str) -> list[int]:
    """The numbers of the samples that now have this grade from the panel."""
    sql = f"SELECT acquisition FROM {_CURRENT_LABELS} AND grade = ?"
    with reading(data) as database:
        return [acquisition for (acquisition,) in database.execute(sql, [grade])]


def panel_grades_in_use(data: Path, line: Line, product: str | None) -> list[str]:
    """The grades that the panel has given to samples of one line and product."""
    with reading(data) as database:
        rows = database.execute(_GRADES_IN_USE, [line]).fetchall()
    return sorted({grade for grade, name in rows if folded(name) == folded(product)})


def _has_result(event: Event) -> bool:
    """A regrade that could not measure has no recipe. The earlier result then still counts."""
    return not isinstance(event, RegradeEvent) or bool(event.recipe)
