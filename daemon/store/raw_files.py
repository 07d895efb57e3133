"""Where each sample's raw files are, for retention and the disk forecast.

The column `raw` says it, and changes only in these ways:

    here -> removing -> removed      The folder is deleted between the two steps.
    here -> moved                    A link to `moved_to` has taken the folder's place.

A restore can set `removed` and `moved` back to `here`: see restoring.py.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.queries import LAST_LABEL, default_id

_PAGE = 500
_IS_INDEXED = "folder IS NOT NULL AND raw IN ('here', 'removing')"
_MAY_MOVE = f"{_IS_INDEXED} AND raw = 'here' AND state = 'done'"
_AWAITS_REGRADE = "acquisition IN (SELECT acquisition FROM regrade_backlog)"
_MAY_DELETE = f"{_MAY_MOVE} AND {LAST_LABEL} IS NULL AND NOT {_AWAITS_REGRADE}"
_COLUMNS = """
    acquisition, sample_id, accepted, folder,
    (SELECT total(json_extract(value, '$.size')) FROM json_each(files)) AS listed_bytes
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleFolder:
    """One sample's folder in the archive."""

    acquisition: int
    sample_id: str
    accepted: str
    folder: str
    listed_bytes: int  # of the files that the database lists; a reconstruction is not among them


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrival:
    """What one event tells about the use of the disk."""

    seq: int
    sample: SampleFolder | None  # None if the event added no files
    was_measured: bool
    inbox_line: str | None  # the line in whose inbox the originals lie
    inbox_bytes: int


class RawFiles:
    """Reads and changes the column `raw`. Any thread may call it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def movable(self) -> Iterator[SampleFolder]:
        """Yield the samples that have ended and whose files are here, oldest first."""
        return self._samples(_MAY_MOVE)

    def deletable(self) -> Iterator[SampleFolder]:
        """Yield those of `movable` that have no label, and are not about to be regraded."""
        return self._samples(_MAY_DELETE)

    def half_deleted(self) -> Iterator[SampleFolder]:
        """Yield the samples whose deletion has begun."""
        return self._samples(f"{_IS_INDEXED} AND raw = 'removing'")

    def count_here(self) -> int:
        """Count the samples whose files are on the data's volume."""
        return int(self._database.run(f"SELECT count(*) FROM samples WHERE {_IS_INDEXED}")[0][0])

    def begin_deleting(self, sample: SampleFolder) -> bool:
        """Note that its files go, unless it was labelled or queued again since it was chosen."""
        sql = f"UPDATE samples SET raw = 'removing' WHERE acquisition = ? AND {_MAY_DELETE}"
        return bool(self._database.run(f"{sql} RETURNING 1", sample.acquisition))

    def finish_deleting(self, sample: SampleFolder) -> None:
        """Note that its files are gone."""
        sql = "UPDATE samples SET raw = 'removed' WHERE acquisition = ?"
        self._database.run(sql, sample.acquisition)

    @contextmanager
    def moving(self, sample: SampleFolder, target: Path) -> Iterator[bool]:
        """Note its new place if the block succeeds. Yields False if it has been queued again."""
        sql = (
            f"UPDATE samples SET raw = 'moved', moved_to = ? WHERE acquisition = ? AND {_MAY_MOVE}"
        )
        with self._database.transaction():
            yield bool(self._database.run(f"{sql} RETURNING 1", str(target), sample.acquisition))

    def has_moved_any_to(self, volume: Path) -> bool:
        """Whether some sample's files should be on that volume."""
        sql = "SELECT 1 FROM samples WHERE moved_to = ? || '/' || folder LIMIT 1"
        return bool(self._database.run(sql, str(volume)))

    def last_acquisition(self) -> int:
        """Return the number of the newest sample, or 0."""
        return int(self._database.run("SELECT coalesce(max(acquisition), 0) FROM samples")[0][0])

    def sample_before(self, sample: SampleFolder) -> SampleFolder | None:
        """Return the last sample with a folder that was accepted before this one."""
        rows = self._database.run(
            f"SELECT {_COLUMNS} FROM samples WHERE acquisition < ? AND folder IS NOT NULL "
            "ORDER BY acquisition DESC LIMIT 1",
            sample.acquisition,
        )
        return _sample_folder(rows[0]) if rows else None

    def last_seq(self) -> int:
        """Return the number of the newest event, or 0."""
        return int(self._database.run("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def time_of_event(self, seq: int) -> str:
        """Return when an event was stored."""
        sql = "SELECT json_extract(body, '$.time') FROM events WHERE seq = ?"
        return str(self._database.run(sql, seq)[0][0])

    def arrivals_after(self, seq: int) -> list[Arrival]:
        """Return the next page of events, each with the files that it has added."""
        rows = self._database.run(
            f"""
            SELECT seq, type, {_COLUMNS},
                (SELECT line FROM imports WHERE acquisition = samples.acquisition) AS inbox_line,
                (SELECT total(size) FROM imports WHERE acquisition = samples.acquisition) AS inbox
            FROM events CROSS JOIN samples USING (acquisition) WHERE seq > ? ORDER BY seq LIMIT ?
            """,
            seq,
            _PAGE,
        )
        return [
            Arrival(
                seq=row["seq"],
                sample=_sample_folder(row) if row["folder"] and row["type"] != "regrade" else None,
                was_measured=row["type"] == "grade",
                inbox_line=row["inbox_line"],
                inbox_bytes=int(row["inbox"]),
            )
            for row in rows
        ]

    def _samples(self, condition: str) -> Iterator[SampleFolder]:
        """Read page by page, so that the other threads get their turns at the database."""
        sql = f"SELECT {_COLUMNS} FROM samples WHERE {condition} AND acquisition > ?"
        last = 0
        while rows := self._database.run(f"{sql} ORDER BY acquisition LIMIT 100", last):
            yield from map(_sample_folder, rows)
            last = rows[-1]["acquisition"]


def _sample_folder(row: sqlite3.Row) -> SampleFolder:
    return SampleFolder(
        acquisition=row["acquisition"],
        sample_id=row["sample_id"] or default_id(row["acquisition"]),
        accepted=row["accepted"],
        folder=row["folder"],
        listed_bytes=int(row["listed_bytes"]),
    )
