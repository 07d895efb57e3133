"""The life of a sample, from being accepted to its event. states.py lists the states."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import msgspec
import structlog

from surfgrade.analysis.sample_input import SampleInput, StitchFields
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import printable
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store import process_values, products
from surfgrade.daemon.store.archive import Deposit
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.gradings import Grading, unmeasured_event_fields
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.sample_reader import IS_OPEN, SampleReader, as_json
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.states import Move
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import (
    Event,
    FailedEvent,
    GradeEvent,
    RegradeEvent,
    decode_event,
)
from surfgrade.protocols.jobs import StoredFile

RELEASE = version("surfgrade")
log = structlog.get_logger()


OnEnding = Callable[[Sample, Event], None]


class Samples(SampleReader):
    """Moves samples from state to state. Any thread may call it.

    A method that changes a sample does nothing, and returns None if it returns the sample, when
    the move is no longer possible or the sample's file has been replaced since it was read.
    """

    def __init__(
        self,
        database: Database,
        events: EventLog,
        config: Config,
        *,
        clock: Clock | None = None,
        on_ending: OnEnding = lambda sample, event: None,
    ) -> None:
        """`on_ending` is told of each event and its sample, once they are committed."""
        super().__init__(database)
        self._events = events
        self._config = config
        self._clock = clock or Clock()
        self._on_ending = on_ending
        self.live_values = process_values.LiveValues(self._clock)

    def current(self, line: str) -> products.Current:
        """The lot and the product that a sample of this line takes if it is given none."""
        last = products.last_changeover(self._database, line)
        return products.Current(last.lot, last.product or self._config.lines[line].product)

    def accept(
        self,
        trigger: Trigger,
        *,
        request_id: bytes | None = None,
        reference: str | None = None,
        repeat: int | None = None,
    ) -> Sample:
        """Store a trigger. `reference` names the artefact of a check for drift, or a study."""
        product = trigger.product if repeat else None
        lot = trigger.lot
        if not reference:
            current = self.current(trigger.line)
            product = trigger.product or current.product
            if current.product is None or folded(product) == folded(current.product):
                lot = lot or current.lot  # which is no lot of another product
        columns = {"request_id": request_id, "reference": reference, "repeat": repeat}
        return self._insert(trigger, lot=lot, product=product, triggered=True, **columns)

    def accept_file(self, line: str, lot: str | None = None) -> Sample:
        """Store a sample that nobody triggered. Call `queue` or `fail` in the same transaction."""
        current = self.current(line)
        lot = lot or current.lot
        return self._insert(Trigger(line), lot=lot, product=current.product, triggered=False)

    def start_capture(self, sample: Sample) -> Sample | None:
        """Note that the line has begun to capture the sample."""
        return self._change(sample, Move.START_CAPTURE)

    def take(
        self,
        sample: Sample,
        source_name: str,
        *,
        folder: str | None = None,
        sample_input: SampleInput | None = None,
    ) -> Sample | None:
        """Note that the sample is being taken now, before its files are complete."""
        with self._database.transaction():
            self._fix_order(sample)
            stored = as_json(_with_dose(sample_input, sample)) if sample_input else None
            return self._change(sample, source_name=source_name, folder=folder, input=stored)

    def note_photos(self, sample: Sample, files: list[StoredFile]) -> None:
        """Store the photos that have been taken so far, on which a worker may start."""
        self._change(sample, files=as_json(files))

    def queue(self, sample: Sample, deposit: Deposit, sample_input: SampleInput) -> Sample | None:
        """Hand the sample to the workers, with its files and the settings it was taken under."""
        if sample.regrading:  # it has ended once, and keeps its files
            return None
        with self._database.transaction():
            self._fix_order(sample)
            return self._change(
                sample,
                Move.QUEUE,
                source_name=deposit.source.name,
                source_sha256=deposit.source.sha256,
                folder=deposit.folder,
                files=as_json(deposit.files),
                input=as_json(_with_dose(sample_input, sample)),
                input_incomplete=False,
                held_for=None,
                result=None,
            )

    def reopen_with(self, sample: Sample, deposit: Deposit) -> None:
        """Have a sample that has ended measured again, because its file has grown since."""
        self._database.run(
            f"UPDATE samples SET {Move.REPLACE_FILE.sql_assignment}, regrading = 1, "
            "workers_lost = 0, result = NULL, source_sha256 = ?, files = ? "
            f"WHERE acquisition = ? AND {Move.REPLACE_FILE.sql_condition}",
            deposit.source.sha256,
            as_json(deposit.files),
            sample.acquisition,
        )

    def hold(self, sample: Sample, reason: str) -> None:
        """Wait for the rest of the sample's file."""
        if sample.regrading:
            self.fail(sample, "unfinished_file", reason)
        else:
            self._change(sample, Move.HOLD, held_for=reason)

    def hand_over(self, sample: Sample, line: str) -> Sample | None:
        """Make a file that nobody triggered a sample of another line.

        It takes that line's product and values, and its lot unless the file's folder named one.
        """
        current = self.current(line)
        lot = current.lot if sample.lot == self.current(sample.line).lot else sample.lot
        with self._database.transaction():
            earlier = process_values.values_of(self._database, sample.acquisition, None)
            handed_over = self._change(sample, line=line, lot=lot, product=current.product)
            values = dict.fromkeys(earlier) | self._live_values_of(line)
            if handed_over and values:
                entry = process_values.Entry(acquisition=sample.acquisition, values=values)
                now = self._clock.timestamp()
                process_values.add_entry(self._database, entry, time=now, by=None)
        return handed_over

    def count_lost_worker(self, sample: Sample) -> None:
        """Note that a worker ended while it was measuring the sample."""
        self._change(sample, workers_lost=sample.workers_lost + 1)

    def await_verdict(self, sample: Sample, result: str) -> None:
        """Keep a worker's result until the sample can be graded."""
        self._change(sample, Move.AWAIT_VERDICT, result=result)

    def measure_again(self, sample: Sample) -> None:
        """Drop the result that was kept, and queue the sample."""
        self._change(sample, Move.MEASURE_AGAIN, result=None)

    def fail(self, sample: Sample, code: str, reason: str, *, detail: str | None = None) -> None:
        """End the sample without a measurement. Its earlier result, if any, remains valid."""
        reason = printable(reason)
        if sample.regrading:
            self._keep_result(sample, f"could not be measured again: {reason}")
            return
        line = sample.line if sample.is_triggered else None
        details = {
            "line": line,
            "taken_on": sample.line,
            "code": code,
            "reason": reason,
            "detail": detail and printable(detail),
        }
        if self._end(sample, Move.FAIL, FailedEvent, details):
            log.warning(
                "failed", sample_id=sample.sample_id, code=code, reason=reason, detail=detail
            )

    def grade(self, sample: Sample, grading: Grading) -> None:
        """End the sample with its measurement, and with its verdict or the reason for none."""
        request = sample.regrade_request
        if request and not request.reason:
            earlier = self.current_result(sample.acquisition)
            if change := verdict_change(earlier, grading.verdict.passed):
                self._keep_result(sample, f"not regraded, because {change}: give a reason")
                return
        details = {"line": sample.line, **grading.event_fields()}
        kind = RegradeEvent if sample.regrading else GradeEvent
        if self._end(sample, Move.GRADE, kind, details):
            outcome = {name: details[name] for name in ("grade", "confidence", "reason")}
            log.info("graded", sample_id=sample.sample_id, source=sample.source.name, **outcome)

    def _keep_result(self, sample: Sample, reason: str) -> None:
        sql = "SELECT body FROM events WHERE acquisition = ? AND type IN ('grade', 'failed')"
        first = decode_event(self._database.run(sql, sample.acquisition)[0][0])
        simulated = isinstance(first, GradeEvent) and first.simulated
        details = {"line": sample.line, **unmeasured_event_fields(reason, simulated=simulated)}
        if self._end(sample, Move.FAIL, RegradeEvent, details):
            log.warning("not regraded", sample_id=sample.sample_id, reason=reason)

    def _insert(self, trigger: Trigger, **columns: object) -> Sample:
        now = self._clock.timestamp()
        columns |= {
            "accepted": now,
            "after_seq": self._events.last_seq,
            "state": "triggered",
            "line": trigger.line,
            "sample_id": trigger.sample_id,
            "dose_g": trigger.dose_g,
        }
        places = ", ".join("?" for _ in columns)
        sql = f"INSERT INTO samples ({', '.join(columns)}) VALUES ({places}) RETURNING *"
        with self._database.transaction():
            sample = Sample.from_row(self._database.run(sql, *columns.values())[0])
            live = {} if sample.reference else self._live_values_of(sample.line)
            if values := live | trigger.values:
                entry = process_values.Entry(acquisition=sample.acquisition, values=values)
                process_values.add_entry(self._database, entry, time=now, by=trigger.by)
        return sample

    def _live_values_of(self, line: str) -> process_values.Values:
        return self.live_values.fresh(line, self._config.lines[line].values_max_age_s)

    def _fix_order(self, sample: Sample) -> None:
        """The order is a count and not a time, because the clock can be set back."""
        self._database.run(
            "UPDATE samples SET sampled = ?, "
            "sampling_order = (SELECT coalesce(max(sampling_order), 0) + 1 FROM samples) "
            "WHERE acquisition = ? AND sampling_order IS NULL",
            self._clock.timestamp(),
            sample.acquisition,
        )

    def _end(
        self, sample: Sample, move: Move, kind: Callable[..., Event], details: dict[str, Any]
    ) -> bool:
        columns: dict[str, object] = {"result": None, "regrade_request": None}
        if request := sample.regrade_request:
            details = details | {"by": request.by, "change_reason": request.reason}
        if move is Move.GRADE:
            columns["measured_on"] = sample.line
        with self._database.transaction():
            self._fix_order(sample)
            ended = self._change(sample, move, **columns)
            if not ended:
                return False
            event = kind(
                log_id=self._events.log_id,
                seq=self._events.last_seq + 1,
                time=self._clock.timestamp(),
                station=self._config.name,
                release=RELEASE,
                acquisition=ended.acquisition,
                sample_id=ended.sample_id,
                lot=ended.lot,
                product=ended.product,
                sampled=ended.sampled,
                sampling_order=ended.sampling_order,
                source=ended.source,
                archive=ended.folder,
                reference=ended.reference,
                repeat=ended.repeat,
                values=process_values.values_of(self._database, ended.acquisition, ended.lot),
                **details,
            )
            self._events.append(event)
            self._database.after_commit(lambda: self._on_ending(ended, event))
        return True

    def _change(
        self, sample: Sample, move: Move | None = None, /, **columns: object
    ) -> Sample | None:
        assignments = [f"{name} = ?" for name in columns]
        if move:
            assignments.append(move.sql_assignment)
        rows = self._database.run(
            f"UPDATE samples SET {', '.join(assignments)} WHERE acquisition = ? "
            f"AND source_sha256 IS ? AND {move.sql_condition if move else IS_OPEN} RETURNING *",
            *columns.values(),
            sample.acquisition,
            sample.source.sha256,
        )
        return Sample.from_row(rows[0]) if rows else None


def verdict_change(earlier: Event, passed: bool | None) -> str | None:
    """Say how a sample's pass or fail would change. A first verdict is no change."""
    before = getattr(earlier, "passed", None)
    if before is None or before == passed:
        return None
    words = {True: "PASS", False: "FAIL", None: "no verdict"}
    return f"{earlier.sample_id} would change from {words[before]} to {words[passed]}"


def _with_dose(settings: SampleInput, sample: Sample) -> SampleInput:
    """The trigger's mass goes before the line's. The line's is not that of a reference artefact."""
    if isinstance(settings, StitchFields) or not (sample.dose_g or sample.reference):
        return settings
    return msgspec.structs.replace(settings, dose_g=sample.dose_g)
