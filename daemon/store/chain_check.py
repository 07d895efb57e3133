"""Checks the chain of records (see chain.py) against the key, and against copies of its head."""

import os
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.signing_key import SIGNING_KEY, SigningKey, is_signed
from surfgrade.daemon.store.chain import BREAK, CHAINED_TABLES, SELECT_HEAD, START, RecordLayout
from surfgrade.daemon.store.database import FIRST_CHAINED_VERSION, reading
from surfgrade.protocols.events import Head

_MOST_LISTED = 10


@dataclass(frozen=True, slots=True)
class KeptHead:
    """A head that was kept outside the database, and where it comes from."""

    records: int
    sha256: str
    origin: str  # completes "the head ...", such as "in heartbeat.json"


@dataclass(slots=True)
class ChainReport:
    """What the check has found. The fault of the first altered record comes first."""

    head: Head | None = None  # None if release 0.2.0 stored the database
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # when the log was upgraded or restored


def stored_head(data: Path) -> Head | None:
    """Return the head as it is stored, without checking it. A database of 0.2.0 has none."""
    with reading(data, as_stored=True) as database:
        return Head(*database.execute(SELECT_HEAD).fetchone()) if _has_chain(database) else None


def check_chain(
    data: Path, kept: Sequence[KeptHead] = (), key_folder: Path | None = None
) -> ChainReport:
    """Check a database, whose station may be running. `key_folder` is by default `data`."""
    key_path = (key_folder or data) / SIGNING_KEY
    with reading(data, as_stored=True) as database:
        if not _has_chain(database):
            return _without_chain(kept, key_path)
        database.row_factory = None
        database.text_factory = methodcaller("decode", errors="replace")
        try:
            return _checked(database, kept, key_path)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return ChainReport(faults=[f"a table of records was removed or changed ({error})"])


def _has_chain(database: sqlite3.Connection) -> bool:
    is_new = database.execute("PRAGMA user_version").fetchone()[0] >= FIRST_CHAINED_VERSION
    return is_new or bool(database.execute("PRAGMA table_info(chain)").fetchone())


def _without_chain(kept: Sequence[KeptHead], key_path: Path) -> ChainReport:
    if os.path.exists(key_path):  # noqa: PTH110 - which takes a closed folder for a no
        return ChainReport(faults=["the records have no chain, but the station has a signing key"])
    return ChainReport(
        faults=[f"the records have no chain, unlike the head {head.origin}" for head in kept],
        notes=["The records have no chain yet. The station chains them when it next starts."],
    )


def _checked(database: sqlite3.Connection, kept: Sequence[KeptHead], key_path: Path) -> ChainReport:
    head = Head(*database.execute(SELECT_HEAD).fetchone())
    walk = _Walk(database, head.log_id)
    walk.check_links()
    walk.check_end(head)
    faults = walk.faults + _inserted_records(database)
    if walk.unlisted:
        faults.append(f"the chain has {walk.unlisted} further faults after these")
    faults += _signature_faults(head, key_path)
    agreed = 0
    for each in sorted(kept, key=lambda each: each.records):
        if fault := _difference(database, each, agreed, walk.number):
            faults.append(fault)
            break
        agreed = each.records
    notes = database.execute("SELECT time, note FROM log_notes ORDER BY number")
    return ChainReport(head, faults, [f"{time}: {note}" for time, note in notes])


class _Walk:
    """Goes through the links in order. After a fault it goes on from the stored hash."""

    def __init__(self, database: sqlite3.Connection, log_id: str) -> None:
        self._database = database
        self._log_id = log_id
        self._layouts = {table: RecordLayout(database, table) for table in CHAINED_TABLES}
        # For each table, its records in the order of their links. A deleted one has no rowid.
        self._records = {
            table: database.execute(
                f"SELECT {table}.rowid, {layout.values} FROM chain "
                f"LEFT JOIN {table} ON {table}.rowid = chain.row "
                "WHERE chain.kind = ? ORDER BY chain.number",
                [table],
            )
            for table, layout in self._layouts.items()
        }
        self._hash = START
        self._last = ("", 0)  # the table and the row of the link before
        self.number = 0
        self.faults: list[str] = []
        self.unlisted = 0

    def check_links(self) -> None:
        sql = "SELECT number, kind, row, CAST(hash AS BLOB) FROM chain ORDER BY number"
        for number, table, row, stored in self._database.execute(sql):
            fault = self._fault_of(table, row, stored)
            if number > self.number + 1:
                self._add(f"{self._gap(number - 1)}, before {_name(table, row)}")
            elif fault:
                self._add(f"{_name(table, row)} {fault} (record {number} of the chain)")
            self.number = number
            self._hash = stored or b""
            self._last = (table, row)

    def check_end(self, head: Head) -> None:
        if isinstance(head.records, int) and head.records > self.number:
            self._add(f"{self._gap(head.records)}, at the end of the log")
        elif (head.records, head.sha256) != (self.number, self._hash.hex()):
            self._add(
                "the chain does not end in the head that the station signed: records were "
                "changed or added, and their hashes were computed again"
            )

    def _fault_of(self, table: str, row: int, stored: bytes) -> str | None:
        if table not in self._layouts:
            return "is of no kind that this release knows"
        rowid, *values = next(self._records[table], [None])
        if rowid is None:
            return "was deleted"
        layout = self._layouts[table]
        if layout.link_hash(self._hash, row, values, self._log_id) == stored:
            return None
        if layout.link_hash(BREAK, row, values, self._log_id) == stored:
            return (
                "was stored after the station had found a head that it had not signed: earlier "
                "records were changed, or the station's signing key was lost or replaced"
            )
        return "was changed or moved, or the records before it were replaced"

    def _gap(self, last_missing: int) -> str:
        count = last_missing - self.number
        what = "1 record was" if count == 1 else f"{count} records were"
        return f"{what} deleted" + (f" after {_name(*self._last)}" if self.number else "")

    def _add(self, fault: str) -> None:
        if len(self.faults) < _MOST_LISTED:
            self.faults.append(fault)
        else:
            self.unlisted += 1


def _inserted_records(database: sqlite3.Connection) -> list[str]:
    faults = []
    for table in CHAINED_TABLES:
        first, count = database.execute(
            f"SELECT min(rowid), count(*) FROM {table} "
            "WHERE rowid NOT IN (SELECT row FROM chain WHERE kind = ? AND row IS NOT NULL)",
            [table],
        ).fetchone()
        if count:
            more = f", and so were {count - 1} later ones" if count > 1 else ""
            faults.append(f"{_name(table, first)} was inserted by another program{more}")
    return faults


def _signature_faults(head: Head, key_path: Path) -> list[str]:
    if not is_signed(head):
        return ["the signature of the head is not valid: the head or the log's id was changed"]
    try:
        own = SigningKey(key_path).public
    except InputError as error:
        return [f"the head cannot be compared with the station's key: {error}"]
    if head.key != own:
        return [f"the head was signed with another key than the station's, which is in {key_path}"]
    return []


def _difference(
    database: sqlite3.Connection, kept: KeptHead, agreed: int, length: int
) -> str | None:
    """Compare with a kept head. The first `agreed` records are known to be as they were."""
    if kept.records > length:
        return (
            f"the head {kept.origin} covers {kept.records} records, but the log has only {length}: "
            "records were deleted, or lost with a restore, or that head is another station's"
        )
    sql = "SELECT lower(hex(hash)) FROM chain WHERE number = ?"
    if not kept.records or database.execute(sql, [kept.records]).fetchone() == (kept.sha256,):
        return None
    return (
        f"at least one of the records {agreed + 1} to {kept.records} differs from the head "
        f"{kept.origin}: the log was rewritten, or restored from an earlier backup, or that head "
        "is another station's"
    )


def _name(table: str, row: int) -> str:
    return f"{CHAINED_TABLES.get(table, table)} {row}"
