"""What each name in the inbox last brought. Only those that are there now are kept in memory."""

import os
from collections.abc import Container
from dataclasses import dataclass

from surfgrade.daemon.store.database import Database
from surfgrade.drivers.export_folder import Stamp


@dataclass(frozen=True, slots=True)
class Import:
    stamp: Stamp
    sha256: str | None  # None if it could not be copied
    acquisition: int


class Imports:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, Import | None] = {}

    def get(self, name: str) -> Import | None:
        if name not in self._cache:
            sql = "SELECT size, modified_ns, sha256, acquisition FROM imports WHERE name = ?"
            rows = self._database.run(sql, os.fsencode(name))
            self._cache[name] = next((Import(Stamp(*row[:2]), *row[2:]) for row in rows), None)
        return self._cache[name]

    def name_of(self, acquisition: int) -> str | None:
        rows = self._database.run("SELECT name FROM imports WHERE acquisition = ?", acquisition)
        return os.fsdecode(rows[0][0]) if rows else None

    def record(self, name: str, new: Import) -> None:
        self._cache.pop(name, None)  # and not replaced, since the transaction may yet fail
        self._database.run(
            "INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?, ?)",
            *(
                os.fsencode(name),
                new.stamp.size,
                new.stamp.modified_ns,
                new.sha256,
                new.acquisition,
            ),
        )

    def forget_all_but(self, names: Container[str]) -> None:
        self._cache = {name: known for name, known in self._cache.items() if name in names}
