"""Reading a database for `verify`, `backup` and `restore`. Its station may be running."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import msgspec

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.queries import default_id
from surfgrade.protocols.jobs import StoredFile

# Each fault, with a query that is true if the database has it.
_LOG_FAULTS = {
    "the log has a gap": "SELECT count(*) != coalesce(max(seq), 0) FROM events",
    "a sample has ended without its event": (
        "SELECT count(*) FROM samples WHERE state = 'done' AND NOT EXISTS (SELECT 1 FROM events "
        "WHERE acquisition = samples.acquisition AND type IN ('grade', 'failed'))"
    ),
}
# Each fault, with a condition on an event and its sample. One pass over the events tries them all.
_EVENT_FAULTS = {
    "an event is damaged": "iif(json_valid(body), json_extract(body, '$.seq'), 0) IS NOT seq",
    # The chain covers the events, and through this the checksums of the raw files.
    "the checksum of a sample's raw files is not the one in its event": (
        "type = 'grade' AND samples.acquisition IS NOT NULL AND instr(body, '\"source\":') "
        "AND NOT instr(body, json_quote(source_sha256))"
    ),
}
_files = msgspec.json.Decoder(list[StoredFile])


@dataclass(frozen=True, slots=True, kw_only=True)
class ArchivedSample:
    """What the database says about the folder of one sample."""

    acquisition: int
    sample_id: str
    folder: str
    files: list[StoredFile]
    source_sha256: str | None
    is_being_captured: bool
    is_deleted: bool  # by retention
    moved_to: str | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "ArchivedSample":
        """Read a row of the table `samples`."""
        return cls(
            acquisition=row["acquisition"],
            sample_id=row["sample_id"] or default_id(row["acquisition"]),
            folder=row["folder"],
            files=_files.decode(row["files"]),
            source_sha256=row["source_sha256"],
            is_being_captured=row["state"] == "capturing",
            is_deleted=row["raw"] in ("removing", "removed"),
            moved_to=row["moved_to"] if row["raw"] == "moved" else None,
        )


def log_id_of(data: Path) -> str:
    """Return the name of the event log."""
    with reading(data, as_stored=True) as database:
        return str(database.execute("SELECT log_id FROM log").fetchone()[0])


def copy_database(data: Path, target: Path) -> None:
    """Write the database, as it is at this moment, to one self-contained file. Flush it after."""
    with reading(data, as_stored=True) as database, closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA synchronous=OFF")
        database.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")


def check_database(data: Path) -> tuple[int, list[str]]:
    """Return the number of events, and the faults of the file and of the log in it."""
    with reading(data, as_stored=True) as database:
        faults = [row[0] for row in database.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]
        faults += [text for text, sql in _LOG_FAULTS.items() if database.execute(sql).fetchone()[0]]
        found = ", ".join(f"max({condition})" for condition in _EVENT_FAULTS.values())
        count, *are_found = database.execute(
            f"SELECT count(*), {found} FROM events LEFT JOIN samples USING (acquisition)"
        ).fetchone()
        return count, [*faults, *compress(_EVENT_FAULTS, are_found)]


def archived_samples(data: Path) -> Iterator[ArchivedSample]:
    """Yield every sample that has or had a folder, oldest first."""
    with reading(data) as database:
        sql = "SELECT * FROM samples WHERE folder IS NOT NULL ORDER BY acquisition"
        yield from map(ArchivedSample.from_row, database.execute(sql))


def recorded_folders(data: Path) -> set[str]:
    """Return every folder that the database names."""
    with reading(data, as_stored=True) as database:
        rows = database.execute("SELECT folder FROM samples WHERE folder IS NOT NULL")
        return {row[0] for row in rows}


def has_given_up_folder(data: Path, sample: ArchivedSample) -> bool:
    """Whether retention has since deleted the folder, or a longer copy has replaced it."""
    with reading(data, as_stored=True) as database:
        sql = "SELECT * FROM samples WHERE acquisition = ?"
        row = dict(database.execute(sql, [sample.acquisition]).fetchone())
    return row.get("raw") in ("removing", "removed") or row["folder"] != sample.folder
