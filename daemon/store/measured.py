"""A station's measured samples that have a process value, for training a model of it."""

from collections.abc import Iterator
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
    values: Values  # from the process, as they are now
    lot_values: set[str]  # the names of those that it only has from its lot


def samples_with_value(data: Path, only: Selection, name: str) -> Iterator[MeasuredSample]:
    """The product samples, newest first. The station may be running or not."""
    with reading(data) as database:
        book = all_values(database)
        for row in chosen_samples(database, only, newest_first=True):
            values = book.of(row.acquisition, row.lot)
            event = decode_event(row.event) if name in values else None
            if event and not isinstance(event, FailedEvent) and not event.reference:
                lot_values = values.keys() - book.of(row.acquisition, None)
                yield MeasuredSample(event=event, values=values, lot_values=lot_values)


def value_names(data: Path) -> list[str]:
    """The names of all process values that the station has."""
    with reading(data) as database:
        return all_values(database).names()
