"""The changes to a database that has been copied from a backup."""

import uuid
from collections.abc import Iterable

from surfgrade.daemon.store.database import Database

_ACQUISITIONS_SKIPPED = 1_000_000


def mark_files_as_here(database: Database, acquisitions: Iterable[int]) -> None:
    """Note that the files of these samples, once moved or deleted, are in the archive again."""
    sql = "UPDATE samples SET raw = 'here', moved_to = NULL WHERE acquisition = ?"
    with database.transaction():
        for acquisition in acquisitions:
            database.run(sql, acquisition)


def begin_another_log(database: Database) -> None:
    """Give the log a new id, and skip the acquisition numbers that may have been used.

    Subscribers may have seen events that the backup lacks, whose numbers would come again.
    """
    old_id = database.run("SELECT log_id FROM log")[0][0]
    new_id = str(uuid.uuid4())
    with database.transaction():
        database.run("UPDATE log SET log_id = ?", new_id)
        database.run(
            "UPDATE events SET body = replace(body, ?, ?)",
            f'"log_id":"{old_id}"',
            f'"log_id":"{new_id}"',
        )
        database.run("UPDATE sqlite_sequence SET seq = seq + ?", _ACQUISITIONS_SKIPPED)
