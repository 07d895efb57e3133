"""Taking triggers from clients, the clock and the start input. None is dropped unseen."""

import time
from collections.abc import Callable, Mapping

import structlog

from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.samples import Sample, Samples
from surfgrade.protocols.commands import Refused, Trigger
from surfgrade.protocols.events import Line

MOST_WAITING = 100
log = structlog.get_logger()


class Triggers:
    def __init__(
        self,
        database: Database,
        samples: Samples,
        objection: Callable[[Line, int], str | None],
        artefact: Callable[[Line], str | None],
    ) -> None:
        """`objection` says why a line can take no trigger, with so many yet to be captured."""
        self._database, self._samples, self._objection = database, samples, objection
        self._artefact = artefact

    def from_client(self, trigger: Trigger, request_id: bytes) -> Sample | Refused:
        with self._database.transaction():
            if sample := self._samples.requested_as(request_id):
                return sample
            artefact = self._artefact(trigger.line) if trigger.reference else None
            if trigger.reference and not artefact:
                return Refused(f"there is no [{trigger.line}.reference] in the station's config")
            if artefact and trigger.line == "powder" and self._waiting("powder"):
                return Refused("the table is in use, so the reference cannot be on it")
            if reason := self._refusal(trigger.line):
                return Refused(reason)
            sample = self._samples.accept(trigger, request_id, artefact)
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

    def for_reference(self, line: Line) -> None:
        """It stays due, so a line that cannot take it now is simply asked again."""
        with self._database.transaction():
            if not self._refusal(line):
                self._samples.accept(Trigger(line), reference=self._artefact(line))

    def _waiting(self, line: Line) -> int:
        return sum(len(self._samples.in_state(state, line)) for state in ("triggered", "capturing"))

    def _refusal(self, line: Line) -> str | None:
        if (waiting := self._waiting(line)) >= MOST_WAITING:
            return f"{waiting} triggers are already waiting"
        return self._objection(line, waiting)


class Schedule:
    """Periods count from the epoch, so 15 minutes fall on the quarter hours, restart or not."""

    def __init__(
        self, every_min: Mapping[Line, float | None], clock: Callable[[], float] = time.time
    ) -> None:
        self._periods_s = {line: 60 * minutes for line, minutes in every_min.items() if minutes}
        self._clock, self.is_in_use = clock, bool(self._periods_s)
        self._slots = self._now()

    def due(self) -> list[Line]:
        """A clock that jumps ahead gives one trigger, and one that is put back gives none."""
        before, self._slots = self._slots, self._now()
        return [line for line, slot in self._slots.items() if slot > before[line]]

    def _now(self) -> dict[Line, float]:
        return {line: self._clock() // period_s for line, period_s in self._periods_s.items()}
