"""Samples that were graded: the panel's labels for them, and grading them again."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.database import SCHEMA_VERSION, Database
from surfgrade.daemon.eventlog import timestamp
from surfgrade.daemon.link import StationError
from surfgrade.daemon.samples import Sample
from surfgrade.protocols.commands import Enter, Noted, Refused, Regrade

# A file that simply arrived has its line, and a sample without a name its id, only in its event.
_GRADED = (
    "SELECT samples.*, json_extract(body, '$.line') AS graded_on, "
    "json_extract(body, '$.sample_id') AS name FROM samples JOIN events USING (acquisition) "
    "WHERE type IN ('grade', 'failed') AND type = 'grade'"
)


@dataclass(frozen=True, slots=True)
class Labelled:
    sample: Sample
    line: str
    grade: str
    specimen: str | None


def enter_label(database: Database, label: Enter) -> Noted | Refused:
    """Earlier labels are kept, and the last one counts."""
    sql = f"SELECT acquisition FROM ({_GRADED}) WHERE name = ? AND coalesce(acquisition = ?, 1)"
    found = [row[0] for row in database.run(sql, label.sample_id, label.acquisition)]
    if not found:
        return Refused(f"no sample {label.sample_id} has been measured")
    if found[1:]:
        which = ", ".join(map(str, found[-20:]))
        return Refused(
            f"{len(found)} samples are called {label.sample_id}: give its acquisition, of {which}"
        )
    values = found[0], timestamp(), label.grade, label.specimen
    database.run("INSERT INTO labels VALUES (?, ?, ?, ?)", *values)
    return Noted(1)


def queue_again(database: Database, which: Regrade) -> Noted:
    rows = database.run(
        "UPDATE samples SET state = 'queued', regrading = 1, workers_lost = 0 "
        f"WHERE state = 'done' AND acquisition IN (SELECT acquisition FROM ({_GRADED}) "
        "WHERE graded_on = ? AND coalesce(name = ?, 1) AND (?3 IS NULL OR lot = ?3) "
        "AND (?4 IS NULL OR product = ?4 COLLATE NOCASE)) RETURNING acquisition",
        *(which.line, which.sample_id, which.lot, which.product),
    )
    return Noted(len(rows))


def labelled_samples(data: Path) -> list[Labelled]:
    """Only reads, so the station may be running or not."""
    path = data / "station.sqlite"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
                raise StationError(f"{path}: has format {version}, which needs a newer surfgrade")
            sql = f"SELECT * FROM ({_GRADED}) JOIN labels USING (acquisition) ORDER BY labels.rowid"
            last = {r["acquisition"]: r for r in (database.execute(sql) if version > 1 else ())}
    except sqlite3.Error as error:
        raise StationError(f"{path}: {error}") from error
    return [
        Labelled(Sample.from_row(row), row["graded_on"], row["grade"], row["specimen"])
        for _, row in sorted(last.items())
        if row["grade"]
    ]
