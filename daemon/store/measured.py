"""A station's measured samples with all that is known of them, for training, charts and studies."""

from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection, chosen_samples
from surfgrade.daemon.store.process_values import Values, all_values
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent, decode_event


@dataclass(frozen=True, slots=True, kw_only=True)
class MeasuredSample:
    """The event that counts now has the sample's corrected id and lot."""

    event: GradeEvent | RegradeEvent
    panel_grade: str | None
    values: Values  # from the process, as they are now
    lot_values: set[str]  # the names of those that it only has from its lot


def measured_samples(data: Path, only: Selection) -> list[MeasuredSample]:
    """In the order of sampling. The station may be running or not."""
    samples = []
    with reading(data) as database:
        book = all_values(database)
        for row in chosen_samples(database, only):
            event = decode_event(row.event)
            if not isinstance(event, FailedEvent):
                values = book.of(row.acquisition, row.lot)
                sample = MeasuredSample(
                    event=event,
                    panel_grade=row.panel_grade,
                    values=values,
                    lot_values=values.keys() - book.of(row.acquisition, None),
                )
                samples.append(sample)
    return samples
