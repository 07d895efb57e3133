"""Making room: the raw files of old samples are moved or removed, if the config asks for it.

The oldest go first. A sample that is labelled, or was never measured, is not removed. A moved
folder leaves a link in its place, so whatever reads the archive finds it as before.
"""

import shutil
import sqlite3
import time
from pathlib import Path

import structlog

from surfgrade.daemon.config.station import StorageConfig
from surfgrade.daemon.maintenance.disk import DAY_S, Disk
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store.archive import Archive, copy_durably, flush
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import seconds_at
from surfgrade.daemon.store.queries import LAST_LABEL
from surfgrade.drivers.devices import Tick

_INDEXED = "folder IS NOT NULL AND raw IN ('here', 'removing')"
_MOVABLE = f"{_INDEXED} AND raw = 'here' AND state = 'done'"
_REMOVABLE = f"{_MOVABLE} AND measured_on IS NOT NULL AND {LAST_LABEL} IS NULL"
log = structlog.get_logger()


class Retention:
    def __init__(
        self, storage: StorageConfig, database: Database, archive: Archive, disk: Disk, tick: Tick
    ) -> None:
        self._storage, self._database, self._archive = storage, database, archive
        self._disk, self._tick = disk, tick
        self._may_go = _MOVABLE if storage.move_to else _REMOVABLE
        self.relief_days: float | None = None  # until it next makes room; None if it cannot

    def step(self) -> bool:
        """Whether it has dealt with a sample, so that there may be more to do."""
        storage, self.relief_days = self._storage, None
        if row := self._oldest(f"{_INDEXED} AND raw = 'removing'"):
            self._finish_removing(row)
            return True
        if not (storage.keep_days or storage.keep_free_gb or storage.move_to):
            return False
        if not (row := self._oldest(self._may_go)):
            self.relief_days = 0 if storage.move_to else None
            return False
        waits_days = 0.0
        if storage.keep_days:
            waits_days = storage.keep_days - (time.time() - seconds_at(row["accepted"])) / DAY_S
        is_due = waits_days <= 0 and bool(storage.keep_days or not storage.keep_free_gb)
        if storage.keep_free_gb:
            wanted_bytes = max(storage.keep_free_gb * 1e9, 1.1 * self._disk.reserve_bytes)
            is_due, waits_days = is_due or self._disk.free_bytes < wanted_bytes, 0
        if is_due and storage.move_to:
            self._move(row, Path(storage.move_to))
        elif is_due:
            self._note(row, "removing")
        self.relief_days = max(0, waits_days)
        return is_due

    def _oldest(self, where: str) -> sqlite3.Row | None:
        sql = f"SELECT * FROM samples WHERE {where} ORDER BY acquisition LIMIT 1"
        return next(iter(self._database.run(sql)), None)

    def _note(self, row: sqlite3.Row, raw: str, moved_to: str | None = None) -> bool:
        """Not if the sample has been labelled or queued again since it was chosen."""
        sql = f"UPDATE samples SET raw = ?, moved_to = ? WHERE acquisition = ? AND {self._may_go}"
        return bool(self._database.run(f"{sql} RETURNING 1", raw, moved_to, row["acquisition"]))

    def _finish_removing(self, row: sqlite3.Row) -> None:
        if (place := self._archive.root / row["folder"]).is_symlink():
            place.unlink()
        elif place.exists():
            shutil.rmtree(place)
        sql = "UPDATE samples SET raw = 'removed' WHERE acquisition = ?"
        self._database.run(sql, row["acquisition"])
        log.info("raw files removed", acquisition=row["acquisition"], folder=row["folder"])

    def _move(self, row: sqlite3.Row, volume: Path) -> None:
        """Each step can be done again, so a crash at any point leaves one whole copy or two."""
        place, target = self._archive.root / row["folder"], volume / row["folder"]
        self._check_mounted(volume)
        is_here = place.is_dir() and not place.is_symlink()
        for path in sorted(place.rglob("*")) if is_here else ():
            if path.is_file():
                copy_durably(path, target / path.relative_to(place), self._tick)
        if target.is_dir():
            flush(target, volume)
        spare = self._archive.new_draft()
        with self._database.transaction():
            if not self._note(row, "moved", str(target)):
                return
            if is_here:
                place.rename(spare)
            if place.parent.is_dir():
                place.unlink(missing_ok=True)
                place.symlink_to(target, target_is_directory=True)
                flush(place.parent, place.parent)
        shutil.rmtree(spare, ignore_errors=True)
        log.info("raw files moved", acquisition=row["acquisition"], to=str(target))

    def _check_mounted(self, volume: Path) -> None:
        """What is written under a bare mount point vanishes when its volume comes back."""
        if not volume.is_dir():
            raise StationError(f"storage.move_to, {volume}, is not there: mount or make it")
        if (mark := volume / ".surfgrade-archive").exists():
            return
        sql = "SELECT 1 FROM samples WHERE moved_to = ? || '/' || folder LIMIT 1"
        if self._database.run(sql, str(volume)):
            raise StationError(f"{volume} has lost what was moved there, and {mark.name}: mount it")
        mark.touch()
