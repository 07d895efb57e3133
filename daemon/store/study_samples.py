"""What the dashboard's studies read from the station's database."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection, chosen_samples
from surfgrade.daemon.store.process_values import Values, read_values
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent, decode_event

_CHECKS = "FROM samples INDEXED BY reference_samples WHERE line = ? AND reference IS NOT NULL"


@dataclass(frozen=True, slots=True)
class StudySample:
    """A measured sample's present result, and its process values as they are now."""

    event: GradeEvent | RegradeEvent
    values: Values


def study_samples(data: Path, only: Selection) -> list[StudySample]:
    """In the order of sampling. It is quick only if the selection names the samples' numbers."""
    samples = []
    with reading(data) as database:
        for row in list(chosen_samples(database, only)):
            event = decode_event(row.event)
            if not isinstance(event, FailedEvent):
                samples.append(StudySample(event, read_values(database, row.acquisition, row.lot)))
    return samples


def reference_names(data: Path, line: str, count: int) -> list[str]:
    """A line's reference artefacts and repeatability studies, the latest first."""
    sql = f"SELECT reference {_CHECKS} GROUP BY reference ORDER BY max(sampling_order) DESC LIMIT ?"
    with reading(data) as database:
        return [name for (name,) in database.execute(sql, [line, count])]


def checks_of(data: Path, line: str, reference: str) -> Sequence[int]:
    """The numbers of the samples in which that artefact or heap was measured."""
    with reading(data) as database:
        rows = database.execute(
            f"SELECT acquisition {_CHECKS} AND reference = ?", [line, reference]
        )
        return [acquisition for (acquisition,) in rows]
