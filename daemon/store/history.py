"""Samples that have ended: the panel's labels for them, and measuring them again."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store import panel
from surfgrade.daemon.store.database import Database, reading
from surfgrade.daemon.store.queries import HAS_FILES, LAST_REGRADE, numbered, where
from surfgrade.daemon.store.sample_row import RegradeRequest, Sample
from surfgrade.daemon.store.states import Move
from surfgrade.daemon.store.upgrade import OldInputs
from surfgrade.protocols.commands import EnterLabel, Noted, Refused, Regrade, Retry
from surfgrade.protocols.events import Event, decode_event

# The failures that say nothing against a sample whose files are complete.
RETRYABLE_CODES = (
    "worker_lost",
    "station_error",
    "unknown_line",
    "device_error",
    "device_timeout",
    "reconstruction_failed",
)
REGRADE_BATCH = 1000
_REOPENED = f"{Move.REOPEN.sql_assignment}, regrading = 1, workers_lost = 0"
_IS_PRODUCT = "measured_on IS NOT NULL AND reference IS NULL"
_FIRST_EVENT = "FROM events WHERE acquisition = samples.acquisition AND type IN ('grade', 'failed')"
_HAD_A_MODEL = f"""(
    EXISTS (SELECT 1 {_FIRST_EVENT} AND json_extract(body, '$.model') IS NOT NULL)
    OR EXISTS (
        SELECT 1 FROM events WHERE acquisition = samples.acquisition AND type = 'regrade'
        AND json_extract(body, '$.model') IS NOT NULL
    )
)"""
Selection = tuple[str, list[object]]  # a WHERE clause and its values


@dataclass(frozen=True, slots=True)
class Labelled:
    """A sample with the panel's grade."""

    sample: Sample
    line: str
    grade: str
    specimen: str | None


class Found(NamedTuple):
    """A product sample that was looked for by its names."""

    acquisition: int
    can_train: bool  # it was measured, and still has its raw files
    was_measured: bool


def find_samples(
    database: Database, *, sample_id: str | None, acquisition: int | None, lot: str | None = None
) -> list[Found]:
    """The product samples that have all the names that are given, oldest first."""
    # With an id, the index of ids is the better one. The plus sign keeps SQLite from the other.
    in_lot = "+trim(lot) = trim(?)" if sample_id else "trim(lot) = trim(?)"
    conditions: dict[str, object] = {"acquisition = ?": acquisition, in_lot: lot}
    sql, values = _selection(sample_id, conditions, "reference IS NULL")
    rows = database.run(
        f"SELECT acquisition, measured_on IS NOT NULL AND {HAS_FILES}, measured_on IS NOT NULL "
        f"FROM samples WHERE {sql} ORDER BY acquisition",
        *values,
    )
    return [Found(*row) for row in rows]


def ambiguity(sample_id: str | None, samples: list[Found]) -> str:
    """The message for an id that several samples have."""
    which = ", ".join(str(each.acquisition) for each in samples[-20:])
    return f"{len(samples)} samples are called {sample_id}: give its acquisition, of {which}"


def enter_label(database: Database, label: EnterLabel, now: str) -> Noted | Refused:
    """Store the panel's grade, if the sample can have one."""
    found = find_samples(database, sample_id=label.sample_id, acquisition=label.acquisition)
    measured = [each for each in found if each.was_measured]
    if not measured:
        return Refused(f"no sample {label.sample_id} has been measured")
    if len(measured) > 1:
        return Refused(ambiguity(label.sample_id, measured))
    if label.grade and not measured[0].can_train:
        return Refused(
            f"the raw files of {label.sample_id} were removed, so it cannot train a model"
        )
    acquisition = measured[0].acquisition
    if label.panellist:
        entry = panel.PanellistEntry(acquisition, now, label.panellist, label.grade)
        with database.transaction():
            _add_panellist_entry(database, entry, label.specimen)
    else:
        add_label(database, acquisition, label.grade, label.specimen, now=now)
    return Noted(1)


def _add_panellist_entry(
    database: Database, entry: panel.PanellistEntry, specimen: str | None
) -> None:
    """The combined grade becomes the label, unless another was entered for the whole panel."""
    before, after = panel.add_entry(database, entry)
    sql = "SELECT grade, specimen FROM labels WHERE acquisition = ? ORDER BY rowid DESC LIMIT 1"
    rows = database.run(sql, entry.acquisition)
    grade, last_specimen = rows[0] if rows else (None, None)
    specimen = specimen or last_specimen
    if grade in (None, before) and (after, specimen) != (grade, last_specimen):
        add_label(database, entry.acquisition, after, specimen, now=entry.entered)


def add_label(
    database: Database, acquisition: int, grade: str | None, specimen: str | None, *, now: str
) -> None:
    """Earlier labels are kept, and the last one counts."""
    sql = "INSERT INTO labels (acquisition, entered, grade, specimen) VALUES (?, ?, ?, ?)"
    database.run(sql, acquisition, now, grade, specimen)


def labelled_samples(config: Config) -> list[Labelled]:
    """Each with the settings that it was taken under. The station may be running or not."""
    with reading(Path(config.data)) as database:
        sql = "SELECT * FROM labels CROSS JOIN samples USING (acquisition) ORDER BY labels.rowid"
        last = {row["acquisition"]: row for row in database.execute(sql)}
    old_inputs = OldInputs(config)
    return [
        Labelled(old_inputs.completed(row), row["line"], row["grade"], row["specimen"])
        for _, row in sorted(last.items())
        if row["grade"]
    ]


def products_to_regrade(database: Database, which: Regrade) -> list[str | None]:
    """The products of the samples that `queue_for_regrade` would queue."""
    sql, values = _regrade_selection(which)
    rows = database.run(f"SELECT DISTINCT product FROM samples WHERE {sql}", *values)
    return [row["product"] for row in rows]


def had_a_model(database: Database, which: Regrade, product: str | None) -> bool:
    """Whether a model has judged any of the samples of that product that are to be regraded."""
    sql, values = _regrade_selection(which)
    query = f"SELECT 1 FROM samples WHERE {sql} AND product IS ? AND {_HAD_A_MODEL} LIMIT 1"
    return bool(database.run(query, *values, product))


def queue_for_regrade(database: Database, which: Regrade) -> Noted:
    """Queue the chosen samples that were measured and still have their files.

    To rewrite a year's samples at once would hold up the station. So only their numbers are stored
    now, and `queue_from_backlog` queues them in batches.
    """
    sql, values = _regrade_selection(which)
    with database.transaction():
        database.run(
            f"INSERT OR IGNORE INTO regrade_backlog SELECT acquisition, ? FROM samples WHERE {sql}",
            msgspec.json.encode(RegradeRequest(which.by, which.reason)).decode(),
            *values,
        )
        count = int(database.run("SELECT changes()")[0][0])
        queue_from_backlog(database)
    return Noted(count)


def queue_from_backlog(database: Database) -> None:
    """Queue the next batch of the samples that `queue_for_regrade` has chosen, if any are left."""
    if not database.run("SELECT 1 FROM regrade_backlog LIMIT 1"):
        return
    is_in_batch = "acquisition IN (SELECT acquisition FROM regrade_backlog ORDER BY 1 LIMIT ?)"
    request = "SELECT request FROM regrade_backlog WHERE acquisition = samples.acquisition"
    with database.transaction():
        database.run(
            f"UPDATE samples SET {_REOPENED}, regrade_request = ({request}) "
            f"WHERE {Move.REOPEN.sql_condition} AND {is_in_batch}",
            REGRADE_BATCH,
        )
        database.run(f"DELETE FROM regrade_backlog WHERE {is_in_batch}", REGRADE_BATCH)


def queue_one_for_regrade(database: Database, acquisition: int, request: RegradeRequest) -> None:
    """Queue a sample that has ended."""
    _reopen(database, ("acquisition = ?", [acquisition]), request)


def results_to_regrade(database: Database, which: Regrade, count: int) -> list[Event]:
    """The present results of the last samples that `queue_for_regrade` would queue."""
    sql, values = _regrade_selection(which)
    rows = database.run(
        f"SELECT coalesce({LAST_REGRADE}, body) FROM events AS ending "
        "WHERE type IN ('grade', 'failed') AND acquisition IN "
        f"(SELECT acquisition FROM samples WHERE {sql} ORDER BY sampling_order DESC LIMIT ?)",
        *values,
        count,
    )
    return [decode_event(row[0]) for row in rows]


def queue_for_retry(database: Database, which: Retry) -> Noted | Refused:
    """Queue the chosen samples that failed through no fault of their own."""
    conditions: dict[str, object] = {
        **_line_and_lot(which),
        f"(SELECT json_extract(body, '$.code') {_FIRST_EVENT}) "
        "IN (SELECT value FROM json_each(?))": msgspec.json.encode(RETRYABLE_CODES).decode(),
    }
    is_whole = f"source_sha256 IS NOT NULL AND {HAS_FILES}"
    always = f"measured_on IS NULL AND reference IS NULL AND {is_whole}"
    count = _reopen(database, _selection(which.sample_id, conditions, always))
    if which.sample_id and not count:
        return Refused(
            f"no sample {which.sample_id} can be retried. It must have all its files, and have "
            f"failed with one of the codes {', '.join(RETRYABLE_CODES)}"
        )
    return Noted(count)


def _reopen(database: Database, selection: Selection, request: RegradeRequest | None = None) -> int:
    sql, values = selection
    with database.transaction():
        database.run(
            f"UPDATE samples SET {_REOPENED}, regrade_request = ? "
            f"WHERE {Move.REOPEN.sql_condition} AND {sql}",
            request and msgspec.json.encode(request).decode(),
            *values,
        )
        return int(database.run("SELECT changes()")[0][0])


def _regrade_selection(which: Regrade) -> Selection:
    conditions: dict[str, object] = {
        **_line_and_lot(which),
        "product = ? COLLATE NOCASE": which.product,
    }
    always = f"{Move.REOPEN.sql_condition} AND {_IS_PRODUCT} AND {HAS_FILES}"
    return _selection(which.sample_id, conditions, always)


def _line_and_lot(which: Regrade | Retry) -> dict[str, object]:
    """A plus sign keeps SQLite from an index that would lead through many more samples."""
    on_line = "+line = ?" if which.sample_id or which.lot else "line = ?"
    in_lot = "+trim(lot) = trim(?)" if which.sample_id else "trim(lot) = trim(?)"
    return {on_line: which.line, in_lot: which.lot}


def _selection(sample_id: str | None, conditions: dict[str, object], always: str) -> Selection:
    sql, values = where(conditions, always)
    if sample_id is None:
        return sql, values
    is_named = "(sample_id = ? OR (acquisition = ? AND sample_id IS NULL))"
    return f"{is_named} AND {sql}", [sample_id, numbered(sample_id), *values]
