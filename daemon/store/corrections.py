"""Correcting a finished sample's id, lot or product.

The sample's row takes the new names. The log gains a `regrade` event that repeats the sample's
result under those names, and says what they were before. With another product, the sample is then
graded again, and until then its verdict stays under the product that it was given for.
"""

from typing import Any

from msgspec import UNSET, structs

from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store import history, process_values
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.gradings import unmeasured_event_fields
from surfgrade.daemon.store.results import result_seq
from surfgrade.daemon.store.sample_row import RegradeRequest, Sample
from surfgrade.daemon.store.samples import RELEASE, Samples
from surfgrade.protocols.commands import Correct, Noted, Refused
from surfgrade.protocols.events import Correction, FailedEvent, RegradeEvent


class Corrections:
    """Call both methods within one transaction."""

    def __init__(
        self, database: Database, events: EventLog, samples: Samples, clock: Clock
    ) -> None:
        self._database = database
        self._events = events
        self._samples = samples
        self._clock = clock

    def find(self, change: Correct) -> Sample | Refused:
        """The sample that the change names, if it can be corrected."""
        found = history.find_samples(
            self._database, sample_id=change.sample_id, acquisition=change.acquisition
        )
        if not found:
            return Refused(f"the station has no sample {change.sample_id}")
        if len(found) > 1:
            return Refused(history.ambiguity(change.sample_id, found))
        sample = self._samples.get(found[0].acquisition)
        if sample.state != "done":
            return Refused(f"{sample.sample_id} is still being measured: correct it afterwards")
        names = _new_names(sample, change)
        if names == (sample.sample_id, sample.lot, sample.product):
            return Refused(
                f"nothing would change: give {sample.sample_id} another id, lot or product"
            )
        if _needs_regrade(sample, change) and not found[0].can_train:
            return Refused(
                f"the raw files of {sample.sample_id} were removed, so it cannot be graded as "
                "another product"
            )
        return sample

    def apply(self, sample: Sample, change: Correct) -> Noted:
        """Correct a sample that `find` has returned."""
        sample_id, lot, product = _new_names(sample, change)
        self._database.run(
            "UPDATE samples SET sample_id = ?, lot = ?, product = ? WHERE acquisition = ?",
            sample_id,
            lot,
            product,
            sample.acquisition,
        )
        current = self._samples.current_result(sample.acquisition)
        fields: dict[str, Any] = {
            name: value
            for name, value in structs.asdict(current).items()
            if name in RegradeEvent.__struct_fields__
        }
        if isinstance(current, FailedEvent):
            reason = f"corrected, and still not measured: {current.reason}"
            fields |= unmeasured_event_fields(reason, simulated=False)
            fields |= {"line": sample.line, "product": product}
        fields |= {
            "log_id": self._events.log_id,
            "seq": self._events.last_seq + 1,
            "time": self._clock.timestamp(),
            "release": RELEASE,
            "sample_id": sample_id,
            "lot": lot,
            "values": process_values.values_of(self._database, sample.acquisition, lot),
            "by": change.by,
            "change_reason": change.reason,
            "correction": Correction(
                sample.sample_id, sample.lot, sample.product, result_seq(current)
            ),
        }
        self._events.append(RegradeEvent(**fields))
        if _needs_regrade(sample, change):
            request = RegradeRequest(change.by, change.reason)
            history.queue_one_for_regrade(self._database, sample.acquisition, request)
        return Noted(1)


def _new_names(sample: Sample, change: Correct) -> tuple[str, str | None, str | None]:
    lot = sample.lot if change.lot is UNSET else change.lot
    return change.new_sample_id or sample.sample_id, lot, change.product or sample.product


def _needs_regrade(sample: Sample, change: Correct) -> bool:
    return sample.was_measured and change.product not in (None, sample.product)
