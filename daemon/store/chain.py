"""The chain of records, which shows whether stored records were changed afterwards.

Each row of a table in `CHAINED_TABLES` is a record. Each record has a link in the table `chain`,
with a hash of the record and of the link before it. The last hash is the head, which the station
signs. chain_check.py checks all this, and docs/explanation/records.md says what it proves.

To chain a new kind of record, create its table in a migration and name it below. Triggers on the
station's own connection then chain each row in the statement that inserts it, and refuse to update
or delete one. A row that another program inserts gets no link, and `verify` reports it.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from surfgrade.daemon.config.signing_key import SigningKey
from surfgrade.protocols.events import Head

# Each table, with what one of its rows is called in a message. A table needs a rowid. A column may
# be added later, if it is NULL in the earlier rows.
CHAINED_TABLES = {
    "events": "event",
    "labels": "label",
    "panellist_entries": "entry of a panellist",
    "commands": "command",
    "product_versions": "version of a product",
    "changeovers": "changeover",
    "process_values": "entry of process values",
    "log_notes": "note on the log",
}
START = bytes(32)  # stands for the hash before the first link
BREAK = b"\xff" * 32  # stands for the hash of a head that the station has not signed
SELECT_HEAD = "SELECT log_id, head_records, head_sha256, head_key, head_signature FROM log"

_TRIGGERS = """
CREATE TEMP TRIGGER chain_{table} AFTER INSERT ON main.{table} BEGIN
    INSERT INTO chain
    SELECT
        1 + max(CAST(head_records AS INTEGER), (SELECT coalesce(max(number), 0) FROM chain)),
        '{table}',
        new.rowid,
        link_hash(
            hash_of_head(log_id, head_records, head_sha256, head_signature),
            log_id, '{table}', new.rowid, {values}
        )
    FROM log, {table} WHERE {table}.rowid = new.rowid;
    UPDATE log SET head_key = '{key}', (head_records, head_sha256) =
        (SELECT number, lower(hex(hash)) FROM chain ORDER BY number DESC LIMIT 1);
    UPDATE log SET head_signature = signature_of(log_id, head_records, head_sha256);
END;
CREATE TEMP TRIGGER no_update_{table} BEFORE UPDATE ON main.{table} BEGIN
    SELECT raise(ABORT, 'a row of {table} is never changed: add a new one');
END;
CREATE TEMP TRIGGER no_delete_{table} BEFORE DELETE ON main.{table} BEGIN
    SELECT raise(ABORT, 'a row of {table} is never deleted: add a new one');
END;
"""


class RecordLayout:
    """Says how the rows of one table are read and hashed.

    `values` is SQL for a row's columns.
    """

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self.table = table
        sql = "SELECT name FROM pragma_table_info(?) ORDER BY name"
        self._columns = [row[0] for row in database.execute(sql, [table])]
        self.values = ", ".join(map(self._value_sql, self._columns))

    def link_hash(self, previous: bytes, row: int, values: Iterable[object], log_id: str) -> bytes:
        """Hash a record together with the hash of the link before it."""
        named = zip(self._columns, values, strict=True)
        content = {name: value for name, value in named if value is not None}
        if self.table == "events" and isinstance(body := content.get("body"), str):
            # A restore gives all events a new log id. The signature covers that id instead.
            content["body"] = body.replace(f'"log_id":"{log_id}"', "\1")
        return hashlib.sha256(
            previous + msgspec.msgpack.encode([self.table, row, content])
        ).digest()

    def _value_sql(self, column: str) -> str:
        quoted = column.replace('"', '""')
        return f'{self.table}."{quoted}"'


class Chain:
    """Extends the chain on the station's own connection. Only `Database` calls its methods.

    The station never signs on top of a head that is not its own, since that would hide a change.
    It goes on from `BREAK` instead, which `verify` reports from then on, and sets `is_broken`.
    """

    def __init__(self, database: sqlite3.Connection, key: SigningKey) -> None:
        self._database = database
        self._key = key
        self._sign = lru_cache(maxsize=4)(key.sign)
        self._layouts: dict[str, RecordLayout] = {}
        self.is_broken = False

    def begin(self, now: str) -> None:
        """Chain what an earlier release has stored. Call this in the migration's transaction."""
        database = self._database
        if any(database.execute(f"SELECT 1 FROM {table}").fetchone() for table in CHAINED_TABLES):
            note = "The earlier records were stored without a chain, and were chained at this time."
            database.execute("INSERT INTO log_notes (time, note) VALUES (?, ?)", [now, note])
        log_id = database.execute("SELECT log_id FROM log").fetchone()[0]
        number = 0
        last = START
        for table in CHAINED_TABLES:
            layout = RecordLayout(database, table)
            sql = f"SELECT {table}.rowid, {layout.values} FROM {table} ORDER BY 1"
            for row, *values in database.execute(sql):
                number += 1
                last = layout.link_hash(last, row, values, log_id)
                database.execute(
                    "INSERT INTO chain VALUES (?, ?, ?, ?)", [number, table, row, last]
                )
        self._store(self._sign(log_id, number, last.hex()))

    def attach(self) -> None:
        """From now on, chain every record that this connection inserts."""
        database = self._database
        database.create_function("link_hash", -1, self._link_hash)
        database.create_function("hash_of_head", 4, self._hash_of_head)
        database.create_function("signature_of", 3, lambda *head: self._sign(*head).signature)
        for table in CHAINED_TABLES:
            layout = RecordLayout(database, table)
            self._layouts[table] = layout
            database.executescript(
                _TRIGGERS.format(table=table, values=layout.values, key=self._key.public)
            )
        self._is_own(self._head())

    def rename_log(self, log_id: str) -> None:
        """Give the log and all its events another id. Call this in a transaction."""
        head = self._head()
        self._database.execute("DROP TRIGGER IF EXISTS temp.no_update_events")
        self._database.execute(
            "UPDATE events SET body = replace(body, ?, ?)",
            [f'"log_id":"{head.log_id}"', f'"log_id":"{log_id}"'],
        )
        self._database.execute("UPDATE log SET log_id = ?", [log_id])
        if self._is_own(head):
            self._store(self._sign(log_id, head.records, head.sha256))

    def _head(self) -> Head:
        return Head(*self._database.execute(SELECT_HEAD).fetchone())

    def _store(self, head: Head) -> None:
        self._database.execute(
            "UPDATE log SET head_records = ?, head_sha256 = ?, head_key = ?, head_signature = ?",
            [head.records, head.sha256, head.key, head.signature],
        )

    def _is_own(self, head: Head) -> bool:
        is_own = self._sign(head.log_id, head.records, head.sha256).signature == head.signature
        if not is_own:
            self.is_broken = True
        return is_own

    def _hash_of_head(self, log_id: Any, records: Any, sha256: Any, signature: Any) -> bytes:
        head = Head(log_id, records, sha256, self._key.public, signature)
        return bytes.fromhex(sha256) if self._is_own(head) else BREAK

    def _link_hash(
        self, previous: bytes, log_id: str, table: str, row: int, *values: object
    ) -> bytes:
        return self._layouts[table].link_hash(previous, row, values, log_id)
