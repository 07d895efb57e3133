"""Entering process values and panel grades for many samples or lots, all at once or not at all."""

from collections.abc import Sequence

from surfgrade.daemon.store import history, process_values
from surfgrade.daemon.store.database import Database
from surfgrade.protocols.commands import Entry, Noted, Refused

_MOST_NAMED = 10  # faults in one refusal


def enter_all(
    database: Database, entries: Sequence[Entry], *, skip_unknown: bool, time: str, by: str | None
) -> Noted | Refused:
    """Call this within a transaction. Nothing is stored unless every entry can be."""
    found = [(entry, _samples_for(database, entry)) for entry in entries]
    skipped = [_unknown(entry) for entry, samples in found if not samples]
    faults = [fault for each in found if each[1] and (fault := _fault_of(*each))]
    if not skip_unknown or len(skipped) == len(entries):
        faults = skipped + faults
    if faults:
        more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
        return Refused(f"nothing was stored: {'; '.join(faults[:_MOST_NAMED])}{more}")
    for entry, samples in found:
        if samples:
            _store(database, entry, samples, time=time, by=by)
    count = len({sample.acquisition for _, samples in found for sample in samples})
    return Noted(count, skipped=skipped)


def _is_of_lot(entry: Entry) -> bool:
    return entry.sample_id is None and entry.acquisition is None


def _samples_for(database: Database, entry: Entry) -> list[history.Found]:
    if _is_of_lot(entry) and entry.lot is None:
        return []
    return history.find_samples(
        database, sample_id=entry.sample_id, acquisition=entry.acquisition, lot=entry.lot
    )


def _place(entry: Entry) -> str:
    return "" if entry.row is None else f"line {entry.row}: "


def _name(entry: Entry) -> str:
    if _is_of_lot(entry):
        return f"lot {entry.lot}"
    name = f"sample {entry.sample_id or f'number {entry.acquisition}'}"
    return f"{name} in lot {entry.lot}" if entry.lot else name


def _unknown(entry: Entry) -> str:
    return f"{_place(entry)}the station has no {_name(entry)}"


def _fault_of(entry: Entry, samples: list[history.Found]) -> str | None:
    if len(samples) > 1 and not _is_of_lot(entry):
        return _place(entry) + history.ambiguity(entry.sample_id, samples)
    if entry.grade and not any(sample.can_train for sample in samples):
        return (
            f"{_place(entry)}{_name(entry)} was not measured or its raw files were removed, "
            "so it cannot have a panel's grade"
        )
    return None


def _store(
    database: Database, entry: Entry, samples: list[history.Found], *, time: str, by: str | None
) -> None:
    specimen = entry.specimen
    if _is_of_lot(entry):
        values = process_values.Entry(lot=entry.lot, values=entry.values)
        specimen = specimen or f"lot {entry.lot}"  # one judgement, so no independent samples
    else:
        values = process_values.Entry(acquisition=samples[0].acquisition, values=entry.values)
    if entry.values:
        process_values.add_entry(database, values, time=time, by=by)
    for sample in samples:
        if entry.grade and sample.can_train:
            history.add_label(database, sample.acquisition, entry.grade, specimen, now=time)
