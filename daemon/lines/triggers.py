"""Taking triggers from clients, the clock and the start input. None is dropped unseen."""

from collections.abc import Callable, Mapping

import structlog

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.lines.holds import hold_refusal
from surfgrade.daemon.products.catalogue import Catalogue
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.holds import hold_of
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import Samples
from surfgrade.protocols.commands import Refused, RepeatabilityStudy, Trigger

MOST_WAITING = 100
log = structlog.get_logger()


class Triggers:
    """Stores triggers for the lines' threads to take. Any thread may call it."""

    def __init__(
        self,
        config: Config,
        database: Database,
        samples: Samples,
        catalogue: Catalogue,
        line_refusal: Callable[[Trigger, int], str | None],
    ) -> None:
        """`line_refusal` says why a line refuses a trigger, with so many yet to be captured."""
        self._config = config
        self._database = database
        self._samples = samples
        self._catalogue = catalogue
        self._line_refusal = line_refusal

    def from_client(self, trigger: Trigger, request_id: bytes) -> Sample | Refused:
        """Store a client's trigger. A request that is sent again gets the same sample."""
        with self._database.transaction():
            if sample := self._samples.requested_as(request_id):
                return sample
            if reason := self._refusal(trigger):
                return Refused(reason)
            sample = self._accept(trigger, request_id)
        log.info("triggered", line=trigger.line, sample_id=sample.sample_id, lot=sample.lot)
        return sample

    def for_study(self, study: RepeatabilityStudy, request_id: bytes, now: str) -> Sample | Refused:
        """Store all the triggers of a repeatability study, and return the first."""
        with self._database.transaction():
            if sample := self._samples.requested_as(request_id):
                return sample
            if reason := self._study_refusal(study):
                return Refused(reason)
            name = f"repeatability {now[:19]}Z"
            product = study.product or self._samples.current(study.line).product
            samples = [
                self._samples.accept(
                    Trigger(study.line, product=product, by=study.by),
                    request_id=request_id if number == 1 else None,
                    reference=name,
                    repeat=number,
                )
                for number in range(1, study.count + 1)
            ]
        return samples[0]

    def from_station(self, line: str, origin: str, *, may_queue: bool = True) -> None:
        """Store a trigger for which nobody awaits an answer. A refusal is a `failed` event."""
        trigger = Trigger(line)
        with self._database.transaction():
            reason = self._refusal(trigger)
            if not reason and not may_queue and self._samples.in_state("triggered", line):
                reason = "an earlier trigger has not even started: lengthen every_min"
            sample = self._accept(trigger)
            log.info("triggered", line=line, sample_id=sample.sample_id, by=origin)
            if reason:
                self._samples.fail(sample, "refused", f"{origin} was refused: {reason}")

    def for_reference(self, line: str) -> None:
        """Start an unattended check for drift. If the line cannot take it now, it stays due."""
        trigger = Trigger(line, reference=True)
        with self._database.transaction():
            if not self._refusal(trigger) and not hold_of(self._database, line):
                self._accept(trigger)

    def _accept(self, trigger: Trigger, request_id: bytes | None = None) -> Sample:
        reference = self._config.lines[trigger.line].reference
        artefact = reference.name if reference and trigger.reference else None
        return self._samples.accept(trigger, request_id=request_id, reference=artefact)

    def _study_refusal(self, study: RepeatabilityStudy) -> str | None:
        if reason := self._refusal(Trigger(study.line, product=study.product)):
            return reason
        if not self._config.lines[study.line].can_repeat:
            return (
                f"the line {study.line} cannot repeat a sample by itself, as a rig can: "
                "measure one specimen several times, and give the table to `surfgrade type1`"
            )
        if self._samples.uncaptured(study.line):
            return f"the line {study.line} is taking samples: start the study when it is idle"
        return None

    def _refusal(self, trigger: Trigger) -> str | None:
        if problem := self._config.unknown_line(trigger.line):
            return problem
        if trigger.reference and not self._config.lines[trigger.line].reference:
            return f"there is no [lines.{trigger.line}.reference] in the station's config"
        uncaptured = self._samples.uncaptured(trigger.line)
        if not trigger.reference and (reason := self._product_refusal(trigger.line, uncaptured)):
            return reason
        product = trigger.product or self._samples.current(trigger.line).product
        if not trigger.reference and (reason := self._catalogue.refusal(trigger.line, product)):
            return reason
        waiting = len(uncaptured)
        if waiting >= MOST_WAITING:
            return f"{waiting} triggers are already waiting"
        return self._line_refusal(trigger, waiting)

    def _product_refusal(self, line: str, uncaptured: list[Sample]) -> str | None:
        if hold := hold_of(self._database, line):
            return hold_refusal(line, hold)
        reference = self._config.lines[line].reference
        is_placed_by_hand = reference is not None and not reference.command
        if is_placed_by_hand and any(each.reference and not each.repeat for each in uncaptured):
            return "the reference artefact is in place: wait for its check, and take it away"
        return None


class Schedule:
    """Says when each line's `every_min` is due.

    Periods count from the epoch, so 15 minutes fall on the quarter hours, also after a restart.
    """

    def __init__(self, every_min: Mapping[str, float | None], time_s: Callable[[], float]) -> None:
        self._periods_s = {line: 60 * minutes for line, minutes in every_min.items() if minutes}
        self._time_s = time_s
        self._periods = self._present_periods()

    def set_period(self, line: str, every_min: float | None) -> None:
        """Start, change or end a line's schedule. Its next trigger comes with the next period."""
        self._periods_s.pop(line, None)
        if every_min:
            self._periods_s[line] = 60 * every_min
            self._periods[line] = self._present_periods()[line]

    def due(self) -> list[str]:
        """Return the lines that have entered a new period since the last call.

        A clock that jumps ahead gives one trigger, and one that is put back gives none.
        """
        before = self._periods
        self._periods = self._present_periods()
        return [line for line, period in self._periods.items() if period > before[line]]

    def _present_periods(self) -> dict[str, float]:
        return {line: self._time_s() // period_s for line, period_s in self._periods_s.items()}
