"""How a line's latest samples have ended, and which model files have been in use."""

import os
from pathlib import Path

from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.queries import LAST_REGRADE
from surfgrade.protocols.events import Event, decode_event

_LATEST = f"""
    SELECT coalesce({LAST_REGRADE}, ending.body)
    FROM samples CROSS JOIN events AS ending USING (acquisition)
    WHERE line = ? AND reference IS NULL AND ending.type IN ('grade', 'failed')
    AND (triggered OR ending.type = 'grade' OR json_extract(body, '$.code') != 'unknown_format')
    AND (ending.type = 'grade' OR json_extract(body, '$.code') != 'cancelled')
    ORDER BY sampling_order DESC LIMIT ?
"""


def latest_outcomes(database: Database, line: str, count: int) -> list[Event]:
    """The current result of the samples that the line took last, newest first.

    Checks for drift are left out, and so are cancelled samples and stray documents in the inbox.
    """
    return [decode_event(row[0]) for row in database.run(_LATEST, line, count)]


class ModelFiles:
    """Remembers which model files have existed, to tell a lost model from one not yet trained."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known = {bytes(row[0]) for row in database.run("SELECT path FROM model_files")}

    def __contains__(self, path: Path) -> bool:
        return os.fsencode(path) in self._known

    def add(self, path: Path) -> None:
        if path not in self:
            self._database.run("INSERT OR IGNORE INTO model_files VALUES (?)", os.fsencode(path))
            self._known.add(os.fsencode(path))
