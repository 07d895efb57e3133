"""Taking triggers from clients, the clock and the start input. None is dropped unseen."""

import time
from collections.abc import Callable, Mapping

import structlog

from surfgrade.daemon.database import Database
from surfgrade.daemon.samples import Sample, Samples
from surfgrade.protocols.commands import Refused, Trigger
from surfgrade.protocols.events import Line

MOST_WAITING = 100
log = structlog.get_logger()


class Triggers:
    def __init__(
        self, database: Database, samples: Samples, objection: Callable[[Line, int], str | None]
    ) -> None:
        """`objection` says why a line can take no trigger, with so many yet to be captured."""
        self._database, self._samples, self._objection = database, samples, objection

    def from_client(self, trigger: Trigger, request_id: bytes) -> Sample | Refused:
        with self._database.transaction():
            if sample := self._samples.requested_as(request_id):
                return sample
            if reason := self._refusal(trigger.line):
                return Refused(reason)
            sample = self._samples.accept(trigger, request_id)
        log.info("triggered", line=trigger.line, sample_id=sample.sample_id, lot=sample.lot)
        return sample

    def from_station(self, line: Line, origin: str, may_queue: bool = True) -> None:
        """Nobody waits for an answer, so a refusal is told as a `failed` event."""
        with self._database.transaction():
            reason = self._refusal(line)
            if not may_queue and self._samples.in_state("triggered", line):
                reason = reason or "an earlier trigger has not even started: lengthen every_min"
            sample = self._samples.accept(Trigger(line))
            log.info("triggered", line=line, sample_id=sample.sample_id, by=origin)
            if reason:
                self._samples.fail(sample, "refused", f"{origin} was refused: {reason}")

    def _refusal(self, line: Line) -> str | None:
        waiting = sum(
            len(self._samples.in_state(state, line)) for state in ("triggered", "capturing")
        )
        if waiting >= MOST_WAITING:
            return f"{waiting} triggers are already waiting"
        return self._objection(line, waiting)


class Schedule:
    """Periods count from the epoch, so 15 minutes fall on the quarter hours, restart or not."""

    def __init__(
        self, every_min: Mapping[Line, float | None], clock: Callable[[], float] = time.time
    ) -> None:
        self._periods_s = {line: 60 * minutes for line, minutes in every_min.items() if minutes}
        self._clock = clock
        self._slots = self._now()

    def due(self) -> list[Line]:
        """A clock that jumps ahead gives one trigger, and one that is put back gives none."""
        before, self._slots = self._slots, self._now()
        return [line for line, slot in self._slots.items() if slot > before[line]]

    def _now(self) -> dict[Line, float]:
        return {line: self._clock() // period_s for line, period_s in self._periods_s.items()}
