"""A row for each sample, derived from the event log, for searches and trends. It may be deleted.

It covers the events after `low` up to `high`, and is filled from the newest backwards, so that the
live view works at once. It is started afresh if it is damaged, or if the log no longer holds the
event at `high`. While the disk has no room for it, it lives in memory.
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
from pathlib import Path
from typing import Any

import msgspec
import structlog

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.queries import LAST_REGRADE
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.results import Result, outcome_of, result_of
from surfgrade.protocols.events import FailedEvent, decode_event

STEP = 200  # events at a time
_MOST_BEHIND = 10 * STEP  # beyond which starting from the newest is the quicker way to be current
_IN_MEMORY_S = 600
COLUMNS = ", ".join(Result.__struct_fields__[:-1])  # the panel's grade is not in the events
_SCHEMA = f"""
PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
PRAGMA temp_store=MEMORY;
CREATE TABLE IF NOT EXISTS results (
    {COLUMNS.replace("product", "product COLLATE NOCASE").replace("seq", "seq INTEGER")},
    first_outcome, words, PRIMARY KEY (seq)
);
CREATE INDEX IF NOT EXISTS by_line ON results (line, seq);
CREATE INDEX IF NOT EXISTS by_product ON results (line, product, seq, outcome);
CREATE INDEX IF NOT EXISTS by_lot ON results (lot, seq);
CREATE INDEX IF NOT EXISTS lot_tallies
    ON results (lot, line, product, outcome, grade, score, time, simulated);
CREATE INDEX IF NOT EXISTS first_outcomes ON results (line, first_outcome);
CREATE TABLE IF NOT EXISTS measured (seq INTEGER PRIMARY KEY, model, recipe, layout, features);
CREATE TABLE IF NOT EXISTS layouts (layout INTEGER PRIMARY KEY, names UNIQUE);
CREATE TABLE IF NOT EXISTS covered (low, high, mark);
"""
_FILE_NAME = f"{hashlib.sha256(_SCHEMA.encode()).hexdigest()[:8]}.sqlite"
_SAMPLES = f"""
SELECT body, {LAST_REGRADE} FROM events AS ending WHERE type IN ('grade', 'failed') AND +seq > ?
AND acquisition IN (SELECT acquisition FROM events WHERE seq > ? AND seq <= ?)
"""
log = structlog.get_logger()


class Index:
    """Any thread may ask. One keeps it up."""

    def __init__(self, data: Path) -> None:
        self.data, self._path = data, data / ".surfgrade-cache" / "dashboard" / _FILE_NAME
        self._turn, self._db = threading.RLock(), sqlite3.connect("", check_same_thread=False)
        self._is_spoiled, self._on_disk_at = False, 0.0
        self.low = self.high = 0
        self._mark: bytes | None = None
        self._open()

    @property
    def share(self) -> float:
        """Of the log, that is indexed."""
        return 1 - self.low / max(self.high, 1) if self._mark else 0

    def close(self) -> None:
        with self._turn:
            self._db.close()

    def ask(self, sql: str, *values: object) -> list[Any]:
        with self._turn:
            try:
                return self._db.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                self._is_spoiled = True
                reason = f"the index of samples is being rebuilt ({error}): try again"
                raise Problem(503, reason) from error

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Around what leaves the screen as a record: it lacks no sample, and none comes between."""
        with self._turn:
            if self.share < 1:
                reason = f"older samples are still being indexed ({self.share:.0%}): try again"
                raise Problem(503, reason, {"Retry-After": "5"})
            yield

    def catch_up(self) -> None:
        """To the end of the log."""
        is_lost = not (self._is_in_memory or self._path.exists())
        with reading(self.data) as events:
            last = events.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
            is_other = self._mark not in (None, _mark(events, self.high))
            if self._is_spoiled or is_lost or is_other or last > self.high + _MOST_BEHIND:
                self._open(afresh=True)
            while self.high < last or self._mark is None:
                low = max(last - STEP, 0) if self._mark is None else self.low
                start = max(self.high, low)
                self._add(events, low, start, end := min(start + STEP, last), end)

    def fill(self) -> None:
        """One step further back."""
        with reading(self.data) as events:
            low = max(self.low - STEP, 0)
            self._add(events, low, low, self.low, self.high)

    def _add(self, events: sqlite3.Connection, low: int, start: int, end: int, high: int) -> None:
        results, measured, layouts = [], [], {}
        for body, regrade in events.execute(_SAMPLES, (low, start, end)).fetchall():
            first = decode_event(body)
            last = decode_event(regrade) if regrade else first
            its = result_of(first, last)
            words = "\n".join(filter(None, (its.sample_id, its.lot, its.product, its.source)))
            row = msgspec.structs.astuple(its)[:-1]
            results.append((*row, outcome_of(first), words.casefold()))
            if not isinstance(last, FailedEvent):
                values = array("f", [math.nan if v is None else v for v in last.features.values()])
                layouts[names := tuple(last.features)] = 0
                measured.append((its.seq, last.model, last.recipe, names, values.tobytes()))
        mark = _mark(events, high)
        with self._writing() as db:
            for names in layouts:
                text = msgspec.json.encode(names)
                db.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", [text])
                (layouts[names],) = db.execute(
                    "SELECT layout FROM layouts WHERE names = ?", [text]
                ).fetchone()
            places = "?, " * len(Result.__struct_fields__)
            db.executemany(f"REPLACE INTO results VALUES ({places}?)", results)
            rows = ((*row[:3], layouts[row[3]], row[4]) for row in measured)
            db.executemany("REPLACE INTO measured VALUES (?, ?, ?, ?, ?)", rows)
            db.execute(
                "REPLACE INTO covered (rowid, low, high, mark) VALUES (1, ?, ?, ?)",
                (low, high, mark),
            )
            db.commit()
            self.low, self.high, self._mark = low, high, mark

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._turn:
            try:
                yield self._db
            except sqlite3.DatabaseError as error:
                self._drop(error, is_damaged=type(error) is sqlite3.DatabaseError)

    @property
    def _is_in_memory(self) -> bool:
        return time.monotonic() < self._on_disk_at

    def _drop(self, error: Exception, is_damaged: bool) -> None:
        """A damaged file is replaced. After any other fault, the disk is given a rest."""
        if self._is_in_memory:
            self._is_spoiled = True
            raise error
        log.warning("index dropped", reason=str(error))
        if not is_damaged:
            self._on_disk_at = time.monotonic() + _IN_MEMORY_S
        self._open(afresh=True)

    def _open(self, afresh: bool = False) -> None:
        with self._turn:
            self._db.close()
            if afresh or not self._path.exists():  # also what another release left
                shutil.rmtree(self._path.parent, ignore_errors=True)
            self._is_spoiled = False
            try:
                if not (in_memory := self._is_in_memory):
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                place = ":memory:" if in_memory else self._path
                self._db = sqlite3.connect(place, timeout=0, check_same_thread=False)
                self._db.executescript(_SCHEMA)
                covered = self._db.execute("SELECT * FROM covered").fetchone()
            except (OSError, sqlite3.DatabaseError) as error:
                self._drop(error, is_damaged=not afresh)
            else:
                self.low, self.high, self._mark = covered or (0, 0, None)


def _mark(events: sqlite3.Connection, seq: int) -> bytes:
    sql = "SELECT log_id || coalesce((SELECT body FROM events WHERE seq = ?), '') FROM log"
    return hashlib.sha256(events.execute(sql, [seq]).fetchone()[0].encode()).digest()
