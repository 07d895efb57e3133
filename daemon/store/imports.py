"""What the station knows about the files in an inbox: which it took, and which it passed over."""

import os
import sqlite3
from dataclasses import dataclass
from typing import Literal

from surfgrade.daemon.store.database import Database
from surfgrade.drivers.export_folder import Stamp

Reason = Literal["old", "companion"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Import:
    """One file, as it was when it was taken."""

    name: str
    stamp: Stamp
    sha256: str | None  # None if it could not be copied
    acquisition: int


@dataclass(frozen=True, slots=True, kw_only=True)
class PassedOver:
    """One file that is no sample."""

    name: str
    stamp: Stamp
    reason: Reason


class Imports:
    """The records of one line's inbox. There is one for each name, which a later file replaces."""

    def __init__(self, database: Database, line: str) -> None:
        self._database = database
        self._line = line

    def get(self, name: str) -> Import | None:
        """Return what was last taken under that name."""
        return next(iter(self._imports("name = ?", os.fsencode(name))), None)

    def of_sample(self, acquisition: int) -> list[Import]:
        """Return the files of a sample."""
        return self._imports("acquisition = ?", acquisition)

    def with_stamp(self, stamp: Stamp) -> list[Import]:
        """Return the files that were taken with that size and time."""
        return self._imports("size = ? AND modified_ns = ?", stamp.size, stamp.modified_ns)

    def with_content(self, sha256: str) -> list[Import]:
        """Return the files that were taken with that checksum."""
        return self._imports("sha256 = ?", sha256)

    def record(self, new: Import) -> None:
        """Note that a file has been taken."""
        with self._database.transaction():
            self.forget(new.name)
            self._database.run(
                "INSERT INTO imports (line, name, size, modified_ns, sha256, acquisition) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                *self._columns(new),
                new.sha256,
                new.acquisition,
            )

    def passed_over(self, name: str) -> PassedOver | None:
        """Return what was last passed over under that name."""
        return next(iter(self._passed_over("name = ?", os.fsencode(name))), None)

    def passed_over_with_stamp(self, stamp: Stamp) -> list[PassedOver]:
        """Return the files that were passed over with that size and time."""
        return self._passed_over("size = ? AND modified_ns = ?", stamp.size, stamp.modified_ns)

    def pass_over(self, file: PassedOver) -> None:
        """Note that a file is no sample."""
        self._database.run(
            "INSERT OR REPLACE INTO passed_over (line, name, size, modified_ns, reason) "
            "VALUES (?, ?, ?, ?, ?)",
            *self._columns(file),
            file.reason,
        )

    def forget(self, name: str) -> None:
        """Remove the record of a name, because its file has another name now."""
        for table in ("imports", "passed_over"):
            sql = f"DELETE FROM {table} WHERE line = ? AND name = ?"
            self._database.run(sql, self._line, os.fsencode(name))

    def has_watched(self, place: str | None = None) -> bool:
        """Tell whether the line has listed that folder before, or without a place, any folder."""
        sql = "SELECT 1 FROM inboxes WHERE line = ?1 AND coalesce(place = ?2, 1)"
        return bool(self._database.run(sql, self._line, place and os.fsencode(place)))

    def note_watched(self, place: str) -> None:
        """Note the folder that the line watches from now on."""
        self._database.run(
            "INSERT INTO inboxes (line, place) VALUES (?, ?) "
            "ON CONFLICT (line) DO UPDATE SET place = excluded.place",
            self._line,
            os.fsencode(place),
        )

    def usual_text_lines(self) -> int | None:
        """Return the number of lines in the last text export that was taken."""
        rows = self._database.run("SELECT usual_text_lines FROM inboxes WHERE line = ?", self._line)
        return rows[0][0] if rows else None

    def note_text_lines(self, count: int) -> None:
        """Note the number of lines in a text export that is being taken."""
        sql = "UPDATE inboxes SET usual_text_lines = ? WHERE line = ?"
        self._database.run(sql, count, self._line)

    def _columns(self, file: Import | PassedOver) -> tuple[str, bytes, int, int]:
        return self._line, os.fsencode(file.name), file.stamp.size, file.stamp.modified_ns

    def _imports(self, where: str, *values: object) -> list[Import]:
        sql = f"SELECT * FROM imports WHERE line = ? AND {where}"
        return [
            Import(
                name=os.fsdecode(row["name"]),
                stamp=_stamp_in(row),
                sha256=row["sha256"],
                acquisition=row["acquisition"],
            )
            for row in self._database.run(sql, self._line, *values)
        ]

    def _passed_over(self, where: str, *values: object) -> list[PassedOver]:
        sql = f"SELECT * FROM passed_over WHERE line = ? AND {where}"
        return [
            PassedOver(name=os.fsdecode(row["name"]), stamp=_stamp_in(row), reason=row["reason"])
            for row in self._database.run(sql, self._line, *values)
        ]


def _stamp_in(row: sqlite3.Row) -> Stamp:
    return Stamp(row["size"], row["modified_ns"])
