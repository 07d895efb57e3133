"""Samples that were graded: the panel's labels for them, and grading them again."""

from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.store.database import Database, reading
from surfgrade.daemon.store.eventlog import timestamp
from surfgrade.daemon.store.queries import HAS_FILES, numbered
from surfgrade.daemon.store.samples import Sample
from surfgrade.protocols.commands import Enter, Noted, Refused, Regrade

_IS_PRODUCT = "measured_on IS NOT NULL AND reference IS NULL"
_IS_NAMED = "(sample_id = ?1 OR (acquisition = ?2 AND sample_id IS NULL))"


@dataclass(frozen=True, slots=True)
class Labelled:
    sample: Sample
    line: str
    grade: str
    specimen: str | None


def enter_label(database: Database, label: Enter) -> Noted | Refused:
    """Earlier labels are kept, and the last one counts."""
    rows = database.run(
        f"SELECT acquisition, {HAS_FILES} FROM samples WHERE {_IS_NAMED} AND {_IS_PRODUCT} "
        "AND coalesce(acquisition = ?3, 1) ORDER BY acquisition",
        *(label.sample_id, numbered(label.sample_id), label.acquisition),
    )
    found = [row[0] for row in rows]
    if not found:
        return Refused(f"no sample {label.sample_id} has been measured")
    if found[1:]:
        which = ", ".join(map(str, found[-20:]))
        return Refused(
            f"{len(found)} samples are called {label.sample_id}: give its acquisition, of {which}"
        )
    if label.grade and not rows[0][1]:
        return Refused(
            f"the raw files of {label.sample_id} were removed, so it cannot train a model"
        )
    values = found[0], timestamp(), label.grade, label.specimen
    database.run("INSERT INTO labels VALUES (?, ?, ?, ?)", *values)
    return Noted(1)


def queue_again(database: Database, which: Regrade) -> Noted:
    name = which.sample_id
    is_chosen = _IS_NAMED if name else "1"
    with database.transaction():
        database.run(
            "UPDATE samples SET state = 'queued', regrading = 1, workers_lost = 0 "
            f"WHERE state = 'done' AND {_IS_PRODUCT} AND {HAS_FILES} AND measured_on = ?3 "
            "AND (?4 IS NULL OR lot = ?4) AND (?5 IS NULL OR product = ?5 COLLATE NOCASE) "
            f"AND {is_chosen}",
            *(name, name and numbered(name), which.line, which.lot, which.product),
        )
        return Noted(database.run("SELECT changes()")[0][0])


def labelled_samples(data: Path) -> list[Labelled]:
    """Only reads, so the station may be running or not."""
    with reading(data) as database:
        sql = "SELECT * FROM labels CROSS JOIN samples USING (acquisition) ORDER BY labels.rowid"
        last = {row["acquisition"]: row for row in database.execute(sql)}
    return [
        Labelled(Sample.from_row(row), row["measured_on"], row["grade"], row["specimen"])
        for _, row in sorted(last.items())
        if row["grade"]
    ]
