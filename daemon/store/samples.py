"""The life of a sample, from being accepted to its one `grade` or `failed` event.

    triggered -> capturing -> queued -> done
                              |  ^       ^
                              v  |       |
                              held ------+

A file from the inbox starts as queued. It is held when it looks unfinished, in case its writer has
only paused. Any state can end in done, which is committed together with the event. The queue is
this table: which worker has a job is not stored, so after a restart every job is free again.

To be regraded, a sample that is done is queued again, behind the new ones. It then ends in a
`regrade` event, whatever happens.
"""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import structlog

from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.daemon.store.archive import Deposit
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog, timestamp
from surfgrade.daemon.store.queries import default_id
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, Line, RegradeEvent, Source
from surfgrade.protocols.jobs import StoredFile

State = Literal["triggered", "capturing", "queued", "held"]
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Sample:
    acquisition: int
    after_seq: int
    state: str
    line: Line | None  # the line that was triggered; None for a file that simply arrived
    sample_id: str
    lot: str | None
    source: Source
    folder: str | None
    files: list[StoredFile]
    workers_lost: int
    held_for: str | None
    product: str | None
    regrading: bool
    reference: str | None  # the artefact, if it is no product

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Sample":
        plain = ("acquisition", "after_seq", "state", "line", "lot", "folder", "workers_lost")
        return cls(
            **{name: row[name] for name in plain},
            sample_id=row["sample_id"] or default_id(row["acquisition"]),
            source=Source(row["source_name"], row["source_sha256"]),
            files=msgspec.json.decode(row["files"], type=list[StoredFile]),
            held_for=row["held_for"],
            product=row["product"],
            regrading=bool(row["regrading"]),
            reference=row["reference"],
        )

    @property
    def is_photos(self) -> bool:
        return self.line == "powder"

    @property
    def is_stitch(self) -> bool:
        return not self.is_photos and len(self.files) > 1


class Samples:
    def __init__(
        self,
        database: Database,
        events: EventLog,
        station: str,
        on_outcome: Callable[[Event, bool], None] = lambda event, is_photos: None,
    ) -> None:
        """`on_outcome` hears how each sample ends whose raw data arrived."""
        self._database, self._events, self._station = database, events, station
        self._on_outcome = on_outcome

    def accept(
        self,
        trigger: Trigger | None = None,
        request_id: bytes | None = None,
        reference: str | None = None,
    ) -> Sample:
        """Without a trigger, call `queue` or `fail` in the same transaction."""
        given = (trigger.line, trigger.sample_id, trigger.lot) if trigger else (None, None, None)
        rows = self._database.run(
            "INSERT INTO samples (accepted, after_seq, request_id, state, line, sample_id, lot, "
            "product, reference) VALUES (?, ?, ?, 'triggered', ?, ?, ?, ?, ?) RETURNING *",
            *(timestamp(), self._events.last_seq, request_id, *given, trigger and trigger.product),
            reference,
        )
        return Sample.from_row(rows[0])

    def get(self, acquisition: int) -> Sample:
        return self._select("acquisition = ?", acquisition)[0]

    def reference_of(self, acquisition: int) -> str | None:
        return next((each.reference for each in self._select("acquisition = ?", acquisition)), None)

    def requested_as(self, request_id: bytes) -> Sample | None:
        return next(iter(self._select("request_id = ?", request_id)), None)

    def in_state(self, state: State, line: Line | None = None) -> list[Sample]:
        where = "state != 'done' AND state = ? AND (?2 IS NULL OR line = ?2)"
        return self._select(f"{where} ORDER BY regrading, acquisition", state, line)

    def next_jobs(self, count: int, with_photos: bool, with_files: bool) -> list[Sample]:
        where = "state != 'done' AND state = 'queued' AND iif(line IS 'powder', ?, ?)"
        return self._select(
            f"{where} ORDER BY regrading, acquisition LIMIT ?", with_photos, with_files, count
        )

    def being_photographed(self) -> list[Sample]:
        return [sample for sample in self.in_state("capturing", "powder") if sample.files]

    def has_failed(self, acquisition: int) -> bool:
        sql = "SELECT type FROM events WHERE acquisition = ? AND type IN ('grade', 'failed')"
        return any(row["type"] == "failed" for row in self._database.run(sql, acquisition))

    def count_pending(self) -> int:
        return int(self._database.run("SELECT count(*) FROM samples WHERE state != 'done'")[0][0])

    def start_capture(self, sample: Sample) -> Sample | None:
        return self._change(sample, state="capturing")

    def locate(self, sample: Sample, source_name: str, folder: str | None) -> Sample | None:
        return self._change(sample, source_name=source_name, folder=folder)

    def note_photos(self, sample: Sample, files: list[StoredFile]) -> None:
        """Those that are taken so far, on which a worker may start."""
        self._change(sample, files=msgspec.json.encode(files).decode())

    def queue(self, sample: Sample, deposit: Deposit) -> Sample | None:
        if sample.regrading:  # it has ended, and keeps its files
            return None
        return self._change(
            sample,
            state="queued",
            source_name=deposit.source.name,
            source_sha256=deposit.source.sha256,
            folder=deposit.folder,
            files=msgspec.json.encode(deposit.files).decode(),
            held_for=None,
        )

    def hold(self, sample: Sample, reason: str) -> None:
        if sample.regrading:
            self.fail(sample, "unfinished_file", reason)
        else:
            self._change(sample, state="held", held_for=reason)

    def count_lost_worker(self, sample: Sample) -> None:
        self._change(sample, workers_lost=sample.workers_lost + 1)

    def fail(self, sample: Sample, code: str, reason: str) -> None:
        reason = reason.encode(errors="replace").decode()  # it may quote an undecodable path
        if sample.regrading:
            first = self._first_grade(sample)
            nothing = Measurement(
                recipe="", features={}, valid_fraction=0, simulated=first.simulated
            )
            verdict = Verdict.on(nothing, reason=f"could not be measured again: {reason}")
            self.grade(sample, first.line, nothing, verdict, None, first.product)
        elif self._end(sample, FailedEvent, line=sample.line, code=code, reason=reason):
            log.warning("failed", sample_id=sample.sample_id, code=code, reason=reason)

    def grade(
        self,
        sample: Sample,
        line: Line,
        measured: Measurement,
        verdict: Verdict,
        model: str | None,
        product: str | None = None,
        **extras: object,
    ) -> None:
        outcome = {
            "grade": verdict.grade,
            "confidence": verdict.confidence,
            "reason": verdict.reason,
        }
        details = {
            name: getattr(measured, name)
            for name in ("features", "valid_fraction", "recipe", "simulated")
        }
        details |= {"score": verdict.score, "passed": verdict.passed, "product": product}
        kind = RegradeEvent if sample.regrading else GradeEvent
        if self._end(sample, kind, line=line, model=model, **outcome, **details, **extras):
            log.info("graded", sample_id=sample.sample_id, source=sample.source.name, **outcome)

    def _first_grade(self, sample: Sample) -> GradeEvent:
        sql = "SELECT body FROM events WHERE acquisition = ? AND type IN ('grade', 'failed')"
        return msgspec.json.decode(
            self._database.run(sql, sample.acquisition)[0][0], type=GradeEvent
        )

    def _end(self, sample: Sample, kind: Callable[..., Event], **fields: Any) -> bool:
        with self._database.transaction():
            noted = (
                {"product": fields["product"], "measured_on": fields["line"]}
                if "features" in fields
                else {}
            )
            if not (ended := self._change(sample, state="done", **noted)):
                return False
            event = kind(
                log_id=self._events.log_id,
                seq=self._events.last_seq + 1,
                time=timestamp(),
                station=self._station,
                acquisition=ended.acquisition,
                sample_id=ended.sample_id,
                lot=ended.lot,
                source=ended.source,
                archive=ended.folder,
                reference=ended.reference,
                **fields,
            )
            self._events.append(event)
            if not sample.regrading and (sample.state in ("queued", "held") or sample.line is None):
                self._database.after_commit(lambda: self._on_outcome(event, sample.is_photos))
        return True

    def _change(self, sample: Sample, **columns: object) -> Sample | None:
        """Does nothing if the sample has ended, or has had its file replaced since it was read."""
        rows = self._database.run(
            f"UPDATE samples SET {', '.join(f'{name} = ?' for name in columns)} "
            "WHERE acquisition = ? AND state != 'done' AND source_sha256 IS ? RETURNING *",
            *(*columns.values(), sample.acquisition, sample.source.sha256),
        )
        return Sample.from_row(rows[0]) if rows else None

    def _select(self, where: str, *values: object) -> list[Sample]:
        rows = self._database.run(f"SELECT * FROM samples WHERE {where}", *values)
        return [Sample.from_row(row) for row in rows]
