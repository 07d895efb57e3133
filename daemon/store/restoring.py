"""The changes to a database that has been copied from a backup."""

import uuid
from collections.abc import Iterable

from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store.database import Database

_ACQUISITIONS_SKIPPED = 1_000_000


def mark_files_as_here(database: Database, acquisitions: Iterable[int]) -> None:
    """Note that the files of these samples, once moved or deleted, are in the archive again."""
    sql = "UPDATE samples SET raw = 'here', moved_to = NULL WHERE acquisition = ?"
    with database.transaction():
        for acquisition in acquisitions:
            database.run(sql, acquisition)


def note_restore(database: Database, snapshot_name: str) -> None:
    """Record in the chain that the log was restored, since later records may have been lost."""
    note = f"The log was restored from the backup {snapshot_name}."
    database.run("INSERT INTO log_notes (time, note) VALUES (?, ?)", timestamp(), note)


def begin_another_log(database: Database) -> None:
    """Give the log a new id, and skip the acquisition numbers that may have been used.

    Subscribers may have seen events that the backup lacks, whose numbers would come again.
    """
    database.rename_log(str(uuid.uuid4()))
    database.run("UPDATE sqlite_sequence SET seq = seq + ?", _ACQUISITIONS_SKIPPED)
