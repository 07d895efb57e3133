"""What the service for notices reads from the station's database. It changes nothing."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from surfgrade.daemon.store.database import reading
from surfgrade.protocols.commands import SendTestNotice
from surfgrade.protocols.events import Event, GradeEvent, decode_event

PAGE = 200
_SEARCHED_SAMPLES = 2000  # of a line, for those of one product
# A regrade is news only if it is the sample's first measurement, as it is after a retry.
_EVENTS = """
    SELECT seq, body, type != 'regrade' OR json_extract(body, '$.recipe') != '' AND NOT EXISTS (
        SELECT 1 FROM events WHERE acquisition = new.acquisition AND type IN ('grade', 'failed')
        AND type = 'grade'
        UNION ALL
        SELECT 1 FROM events WHERE acquisition = new.acquisition AND type = 'regrade'
        AND seq < new.seq AND json_extract(body, '$.recipe') != ''
    )
    FROM events AS new WHERE seq > ? ORDER BY seq LIMIT ?
"""
_TESTS = """
    SELECT command FROM commands WHERE number > ?
    AND json_extract(command, '$.type') = ? AND json_extract(answer, '$.type') = 'noted'
"""
_SERIES = """
    SELECT body FROM (
        SELECT acquisition, sampling_order, product FROM samples
        WHERE line = ? AND reference IS NULL AND sampling_order <= ?
        ORDER BY sampling_order DESC LIMIT ?
    ) AS latest CROSS JOIN events USING (acquisition)
    WHERE type IN ('grade', 'failed') AND type = 'grade' AND product IS ? COLLATE NOCASE
    ORDER BY sampling_order DESC LIMIT ?
"""


class Position(Struct, frozen=True):
    """The last event and the last command that a reader has dealt with."""

    seq: int
    command: int
    time: str | None  # of that event, which tells it from another with its number after a restore


@dataclass(frozen=True, slots=True)
class News:
    """What was stored after a position."""

    results: list[Event]  # each sample's first result
    tests: list[SendTestNotice]
    position: Position
    is_complete: bool


def position_at(data: Path, time: str) -> Position:
    """The position just before all that was stored from that time on."""
    with reading(data) as database:
        event = database.execute(
            "SELECT seq, json_extract(body, '$.time') AS time FROM events WHERE time < ? "
            "ORDER BY seq DESC LIMIT 1",
            [time],
        ).fetchone()
        sql = "SELECT number FROM commands WHERE time < ? ORDER BY number DESC LIMIT 1"
        command = database.execute(sql, [time]).fetchone()
    return Position(
        seq=event["seq"] if event else 0,
        command=command["number"] if command else 0,
        time=event["time"] if event else None,
    )


def is_in_log(data: Path, position: Position) -> bool:
    """Whether the log still has that position. A restored log may not."""
    with reading(data) as database:
        sql = "SELECT json_extract(body, '$.time') FROM events WHERE seq = ?"
        row = database.execute(sql, [position.seq]).fetchone()
    return position.time == (row[0] if row else None)


def news_after(data: Path, position: Position) -> News:
    """Read the next page of events, and all requests for a test."""
    with reading(data) as database:
        rows = database.execute(_EVENTS, [position.seq, PAGE]).fetchall()
        tag = SendTestNotice.__struct_config__.tag
        tests = database.execute(_TESTS, [position.command, tag]).fetchall()
        command = database.execute("SELECT coalesce(max(number), 0) FROM commands").fetchone()[0]
    events = [(decode_event(body), is_first) for _, body, is_first in rows]
    last = events[-1][0] if events else position
    return News(
        results=[event for event, is_first in events if is_first],
        tests=[msgspec.json.decode(row[0], type=SendTestNotice) for row in tests],
        position=Position(last.seq, command, last.time),
        is_complete=len(rows) < PAGE,
    )


def series_up_to(data: Path, event: GradeEvent, count: int) -> list[GradeEvent]:
    """The last measured samples of the event's line and product, in the order of sampling."""
    with reading(data) as database:
        values = [event.line, event.order, _SEARCHED_SAMPLES, event.product, count]
        rows = database.execute(_SERIES, values).fetchall()
    return [msgspec.json.decode(row[0], type=GradeEvent) for row in reversed(rows)]
