"""The index for searches and trends: one row for each sample, derived from the event log.

The index is a file of its own, which may be deleted at any time. It is filled from the newest
sample backwards, so that the live view works at once. It is started again if it is damaged, or if
the log is no longer the one that it was made from. While the disk has no room, it is kept in
memory. The queries are in index_queries.py.
"""

import hashlib
import math
import shutil
import sqlite3
import threading
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import structlog

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.queries import LAST_REGRADE, folded
from surfgrade.daemon.store.results import NAMES, Names, Result, result_of
from surfgrade.protocols.events import Event, FailedEvent, decode_event

STEP = 200  # how many samples or events are indexed at a time
MOST_BEHIND = 10 * STEP  # with more new events than this, starting again is quicker
_IN_MEMORY_S = 600  # after a fault of the disk, before the disk is tried again

# The panel's grade is not in the events, and so not in the index.
_RESULT_FIELDS = [name for name in Result.__struct_fields__ if name != "panel_grade"]
RESULT_COLUMNS = ", ".join(_RESULT_FIELDS)
_result_row = attrgetter(*_RESULT_FIELDS)
_SCHEMA = f"""
PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
PRAGMA temp_store=MEMORY;
CREATE TABLE IF NOT EXISTS results (
    {RESULT_COLUMNS.replace("sampling_order", "sampling_order INTEGER PRIMARY KEY")},
    product_key, words
);
CREATE INDEX IF NOT EXISTS by_line ON results (line, sampling_order);
CREATE INDEX IF NOT EXISTS by_product
    ON results (line, product_key, sampling_order, outcome, product);
CREATE INDEX IF NOT EXISTS by_lot ON results (lot, sampling_order, outcome);
CREATE INDEX IF NOT EXISTS lot_tallies ON results (
    lot, line, product_key, outcome, grade, score, sampled, simulated, product
);
CREATE INDEX IF NOT EXISTS first_outcomes ON results (line, first_outcome);
CREATE INDEX IF NOT EXISTS fails ON results (line, sampling_order) WHERE outcome = 'fail';
-- `features` holds 32-bit floats, in the order of the names in the row's layout.
CREATE TABLE IF NOT EXISTS measured (
    sampling_order INTEGER PRIMARY KEY, recipe, recipe_digest, resolution_um, layout, features
);
CREATE TABLE IF NOT EXISTS layouts (layout INTEGER PRIMARY KEY, names UNIQUE);
CREATE TABLE IF NOT EXISTS coverage (first_sample, last_sample, last_seq, log_digest);
"""
_FILE_NAME = f"{hashlib.sha256(_SCHEMA.encode()).hexdigest()[:8]}.sqlite"
_SAMPLES = f"""
SELECT ending.body, {LAST_REGRADE}, {NAMES}
FROM events AS ending CROSS JOIN samples USING (acquisition)
WHERE ending.type IN ('grade', 'failed')
"""
_SAMPLES_BY_NUMBER = f"{_SAMPLES} AND ending.acquisition >= ? AND ending.acquisition < ?"
_SAMPLES_BY_EVENT = f"""{_SAMPLES} AND ending.acquisition IN (
    SELECT acquisition FROM events WHERE seq > ? AND seq <= ?
)"""
log = structlog.get_logger()


class IndexNotReady(Exception):
    """The index cannot answer now. It repairs itself, so the caller should ask again soon."""


class _Coverage(NamedTuple):
    """The index has every sample from `first_sample` on, as it was at the event `last_seq`."""

    first_sample: int
    last_sample: int  # the newest when indexing began
    last_seq: int
    log_digest: bytes


@dataclass(frozen=True, slots=True)
class _Entry:
    result: Result
    current: Event


class SampleIndex:
    """Keeps the index file. Any thread may query it, and one thread calls `catch_up` and `fill`."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self._path = data / ".surfgrade-cache" / "dashboard" / _FILE_NAME
        self._lock = threading.RLock()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._is_damaged = False
        self._in_memory_until = 0.0
        self._coverage: _Coverage | None = None
        self._open()

    @property
    def share(self) -> float:
        """The share of all samples that is indexed, from 0 to 1."""
        coverage = self._coverage
        if not coverage:
            return 0
        return 1 - (coverage.first_sample - 1) / max(coverage.last_sample, 1)

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._db.close()

    def select(self, sql: str, *values: object) -> list[Any]:
        """Run one query and return its rows."""
        with self._lock:
            try:
                return self._db.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                self._is_damaged = True
                reason = f"the index of samples is being rebuilt ({error}): try again"
                raise IndexNotReady(reason) from error

    @contextmanager
    def complete(self) -> Iterator[None]:
        """Use this for a report or an export: no sample is missing, and none is added meanwhile."""
        with self._lock:
            if self.share < 1:
                reason = f"older samples are still being indexed ({self.share:.0%}): try again"
                raise IndexNotReady(reason)
            yield

    def catch_up(self) -> None:
        """Add the events that were stored since the last call."""
        with reading(self.data) as database:
            (last_seq,) = database.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()
            if self._must_start_again(database, last_seq):
                self._open(afresh=True)
            while not self._coverage or self._coverage.last_seq < last_seq:
                if self._coverage:
                    self._add_newer(database, self._coverage, last_seq)
                else:
                    self._begin(database, last_seq)

    def fill(self) -> None:
        """Add one step of older samples. Call it until `share` is 1."""
        if coverage := self._coverage:
            with reading(self.data) as database:
                self._add_older(database, coverage)

    def _must_start_again(self, database: sqlite3.Connection, last_seq: int) -> bool:
        if self._is_damaged or not (self._is_in_memory or self._path.exists()):
            return True
        if not self._coverage:
            return False
        is_another_log = self._coverage.log_digest != _log_digest(database, self._coverage.last_seq)
        return is_another_log or last_seq > self._coverage.last_seq + MOST_BEHIND

    def _begin(self, database: sqlite3.Connection, last_seq: int) -> None:
        sql = "SELECT coalesce(max(acquisition), 0) FROM events WHERE type IN ('grade', 'failed')"
        (newest,) = database.execute(sql).fetchone()
        nothing_yet = _Coverage(newest + 1, newest, last_seq, _log_digest(database, last_seq))
        self._add_older(database, nothing_yet)

    def _add_older(self, database: sqlite3.Connection, coverage: _Coverage) -> None:
        first_sample = max(coverage.first_sample - STEP, 1)
        rows = database.execute(_SAMPLES_BY_NUMBER, (first_sample, coverage.first_sample))
        self._store([_entry_of(row) for row in rows], coverage._replace(first_sample=first_sample))

    def _add_newer(self, database: sqlite3.Connection, coverage: _Coverage, last_seq: int) -> None:
        end = min(coverage.last_seq + STEP, last_seq)
        rows = database.execute(_SAMPLES_BY_EVENT, (coverage.last_seq, end))
        entries = [_entry_of(row) for row in rows]
        # An older sample is left to `fill`, or it could be taken for the latest of its line.
        entries = [entry for entry in entries if entry.result.acquisition >= coverage.first_sample]
        self._store(entries, coverage._replace(last_seq=end, log_digest=_log_digest(database, end)))

    def _store(self, entries: list[_Entry], coverage: _Coverage) -> None:
        with self._lock:
            try:
                _write_results(self._db, entries)
                _write_measurements(self._db, entries)
                self._db.execute("DELETE FROM coverage")
                self._db.execute("INSERT INTO coverage VALUES (?, ?, ?, ?)", coverage)
                self._db.commit()
            except sqlite3.DatabaseError as error:
                # A full or failing disk raises a subclass, and a damaged file the class itself.
                self._discard(error, is_damaged=type(error) is sqlite3.DatabaseError)
            else:
                self._coverage = coverage

    @property
    def _is_in_memory(self) -> bool:
        return time.monotonic() < self._in_memory_until

    def _discard(self, error: Exception, *, is_damaged: bool) -> None:
        """Replace a damaged file. After any other fault, keep the index in memory for a while."""
        if self._is_in_memory:
            self._is_damaged = True
            raise error
        log.warning("index dropped", reason=str(error))
        if not is_damaged:
            self._in_memory_until = time.monotonic() + _IN_MEMORY_S
        self._open(afresh=True)

    def _open(self, *, afresh: bool = False) -> None:
        with self._lock:
            self._db.close()
            if afresh or not self._path.exists():  # this also removes the file of another release
                shutil.rmtree(self._path.parent, ignore_errors=True)
            self._is_damaged = False
            try:
                self._db = self._connect()
                self._db.executescript(_SCHEMA)
                row = self._db.execute("SELECT * FROM coverage").fetchone()
            except (OSError, sqlite3.DatabaseError) as error:
                self._discard(error, is_damaged=not afresh)
            else:
                self._coverage = _Coverage(*row) if row else None

    def _connect(self) -> sqlite3.Connection:
        if self._is_in_memory:
            return sqlite3.connect(":memory:", check_same_thread=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return sqlite3.connect(self._path, timeout=0, check_same_thread=False)


def _entry_of(row: sqlite3.Row) -> _Entry:
    body, regrade, *names = row
    first = decode_event(body)
    current = decode_event(regrade) if regrade else first
    result = result_of(first, current, Names(*names))
    return _Entry(result, current)


def _write_results(db: sqlite3.Connection, entries: list[_Entry]) -> None:
    rows = []
    for entry in entries:
        result = entry.result
        names = [result.sample_id, result.source]
        if result.outcome != "reference":
            names += [result.lot or "", result.product or ""]
        row = _result_row(result)
        rows.append([*row, folded(result.product), folded("\n".join(names))])
    places = ", ".join("?" for _ in _RESULT_FIELDS)
    db.executemany(f"REPLACE INTO results VALUES ({places}, ?, ?)", rows)


def _write_measurements(db: sqlite3.Connection, entries: list[_Entry]) -> None:
    layouts: dict[tuple[str, ...], int] = {}
    rows = []
    for entry in entries:
        event = entry.current
        if isinstance(event, FailedEvent):
            continue
        names = tuple(event.features)
        if names not in layouts:
            layouts[names] = _layout_number(db, names)
        values = [math.nan if value is None else value for value in event.features.values()]
        packed = array("f", values).tobytes()
        order = entry.result.sampling_order
        method = (event.recipe, event.recipe_digest, event.resolution_um)
        rows.append((order, *method, layouts[names], packed))
    db.executemany("REPLACE INTO measured VALUES (?, ?, ?, ?, ?, ?)", rows)


def _layout_number(db: sqlite3.Connection, names: tuple[str, ...]) -> int:
    text = msgspec.json.encode(names)
    db.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", [text])
    return int(db.execute("SELECT layout FROM layouts WHERE names = ?", [text]).fetchone()[0])


def _log_digest(database: sqlite3.Connection, seq: int) -> bytes:
    """Changes if the log is replaced, or if it no longer holds the same event at `seq`."""
    sql = "SELECT log_id || coalesce((SELECT body FROM events WHERE seq = ?), '') FROM log"
    return hashlib.sha256(database.execute(sql, [seq]).fetchone()[0].encode()).digest()
