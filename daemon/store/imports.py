"""What each name in an inbox last brought."""

import os
from collections.abc import Container
from dataclasses import dataclass

from surfgrade.daemon.store.database import Database
from surfgrade.drivers.export_folder import Stamp


@dataclass(frozen=True, slots=True)
class Import:
    """One file, as it was when it was taken."""

    stamp: Stamp
    sha256: str | None  # None if it could not be copied
    acquisition: int


class Imports:
    """The imports of one line, for that line's thread. Only names in use are kept in memory."""

    def __init__(self, database: Database, line: str) -> None:
        self._database = database
        self._line = line
        self._cache: dict[str, Import | None] = {}

    def get(self, name: str) -> Import | None:
        if name not in self._cache:
            sql = "SELECT * FROM imports WHERE line = ? AND name = ?"
            found = None
            for row in self._database.run(sql, self._line, os.fsencode(name)):
                stamp = Stamp(row["size"], row["modified_ns"])
                found = Import(stamp, row["sha256"], row["acquisition"])
            self._cache[name] = found
        return self._cache[name]

    def name_of(self, acquisition: int) -> str | None:
        rows = self._database.run("SELECT name FROM imports WHERE acquisition = ?", acquisition)
        return os.fsdecode(rows[0][0]) if rows else None

    def record(self, name: str, new: Import) -> None:
        self._cache.pop(name, None)  # it is read again, since the transaction may yet fail
        self._database.run(
            "INSERT OR REPLACE INTO imports (line, name, size, modified_ns, sha256, acquisition) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            self._line,
            os.fsencode(name),
            new.stamp.size,
            new.stamp.modified_ns,
            new.sha256,
            new.acquisition,
        )

    def forget_all_but(self, names: Container[str]) -> None:
        """Drop other names from memory. They stay in the database."""
        self._cache = {name: known for name, known in self._cache.items() if name in names}
