"""Choosing samples with their latest results, for exports, reports and studies."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import starmap

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store.queries import LAST_LABEL, LAST_REGRADE, folded, where

_SAMPLED = "coalesce(sampled, accepted)"
_REGRADED = "IN (SELECT acquisition FROM events WHERE type = 'regrade')"
_LATEST = f"iif(acquisition {_REGRADED}, coalesce({LAST_REGRADE}, ending.body), ending.body)"
_COLUMNS = f"""
    acquisition, accepted, {_SAMPLED}, sample_id, lot, product, {LAST_LABEL},
    CAST({_LATEST} AS BLOB), iif(acquisition {_REGRADED}, CAST(ending.body AS BLOB), NULL)
"""
# Outside these days, converting a local time to UTC can fail.
_FIRST_DAY = date(1971, 1, 1)
_LAST_DAY = date(9998, 1, 1)


class TooManySamples(InputError):
    """A study, a report or a workbook was asked for more samples than it can take."""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which samples are wanted. A field that is None does not narrow the choice.

    `since` and `until` refer to when a sample was taken, in local time unless they have a zone.
    A day is included at either end. With a time of day, `until` is the first moment left out.
    """

    line: str | None = None
    lot: str | None = None
    product: str | None = None
    since: date | None = None
    until: date | None = None
    acquisitions: Sequence[int] | None = None


class ChosenSample(msgspec.Struct, frozen=True, gc=False):
    """A sample that has ended, under its names as they were last corrected."""

    acquisition: int
    accepted: str
    sampled: str
    sample_id: str | None  # None if it was given none
    lot: str | None
    product: str | None
    panel_grade: str | None
    event: bytes  # the JSON of the one that counts now
    first_event: bytes | None  # None if the sample has only one


def time_range(since: date | None, until: date | None) -> tuple[str | None, str | None]:
    """The first time that is included and the first that is not, as the database holds times."""
    return _moment(since, days_later=0), _moment(until, days_later=1)


def chosen_samples(
    database: sqlite3.Connection, only: Selection, *, newest_first: bool = False
) -> Iterator[ChosenSample]:
    """The samples in the order in which they were taken."""
    return starmap(ChosenSample, _select(database, _COLUMNS, only, newest_first))


def latest_events(
    database: sqlite3.Connection, only: Selection, *, newest_first: bool = False
) -> Iterator[bytes]:
    """Only the `event` of the same samples, which is quicker."""
    return (row[0] for row in _select(database, f"CAST({_LATEST} AS BLOB)", only, newest_first))


def refuse_too_many(
    database: sqlite3.Connection, only: Selection, *, most: int, what: str, advice: str
) -> None:
    """Raise `TooManySamples` if more than `most` are chosen. This reads no event."""
    (count,) = _select(database, "count(*)", only).fetchone()
    if count > most:
        raise TooManySamples(f"{what} has {count} samples, and the limit is {most}: {advice}")


def count_unfinished(database: sqlite3.Connection, lot: str) -> tuple[int, set[int]]:
    """How many new samples of a lot have no event yet, and which ones wait for a regrade."""
    rows = database.execute(
        "SELECT acquisition, regrading FROM samples "
        "WHERE trim(lot) = trim(?) AND reference IS NULL AND +state != 'done'",
        [lot],
    ).fetchall()
    regrading = {acquisition for acquisition, is_regrading in rows if is_regrading}
    return len(rows) - len(regrading), regrading


def _select(
    database: sqlite3.Connection, columns: str, only: Selection, newest_first: bool = False
) -> sqlite3.Cursor:
    database.create_function("folded", 1, folded, deterministic=True)
    numbers = None if only.acquisitions is None else msgspec.json.encode(only.acquisitions).decode()
    since, until = time_range(only.since, only.until)
    conditions: dict[str, object] = {
        "coalesce(measured_on, line) = ?": only.line,
        "reference IS NULL AND trim(lot) = trim(?)": only.lot,
        "reference IS NULL AND folded(product) = ?": folded(only.product),
        f"{_SAMPLED} >= ?": since,
        f"{_SAMPLED} < ?": until,
        "acquisition IN (SELECT value FROM json_each(?))": numbers,
    }
    sql, values = where(conditions, "ending.type IN ('grade', 'failed')")
    order = "sampling_order DESC" if newest_first else "sampling_order"
    tables = "samples CROSS JOIN events AS ending USING (acquisition)"
    rows = database.execute(f"SELECT {columns} FROM {tables} WHERE {sql} ORDER BY {order}", values)
    rows.row_factory = None  # plain tuples are quicker
    return rows


def _moment(when: date | None, days_later: int) -> str | None:
    if when is None:
        return None
    if isinstance(when, datetime) and _FIRST_DAY <= when.date() <= _LAST_DAY:
        return timestamp(when)
    day = min(max(date(when.year, when.month, when.day), _FIRST_DAY), _LAST_DAY)
    return timestamp(datetime.combine(day + timedelta(days=days_later), time()))
