"""The station's SQLite file: one owner, a schema version, and commits that survive a power cut."""

import fcntl
import os
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from surfgrade.daemon.process.link import StationError

SCHEMA_VERSION = 3
FILE_NAME = "station.sqlite"
_WAL_BYTES = 16 << 20  # to which it is cut back, after a long read has made it grow


class Database:
    """Shared by the station's threads, which take turns."""

    def __init__(self, folder: Path) -> None:
        self._turn, path = threading.RLock(), folder / FILE_NAME
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context((folder / "lock").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                stack.enter_context(closing(self._db))
                self._prepare(path)
            except BlockingIOError as error:
                raise StationError(f"{folder}: another station is running on this data") from error
            except (OSError, sqlite3.Error) as error:
                raise StationError(f"{path}: {error}") from error
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._stack.close()

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._turn:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within another transaction, this is part of it."""
        with self._turn:
            if self._db.in_transaction:
                yield
                return
            self._on_commit: list[Callable[[], None]] = []
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
            for action in self._on_commit:
                action()

    def after_commit(self, action: Callable[[], None]) -> None:
        """For state in memory that must not run ahead of the file."""
        with self.transaction():
            self._on_commit.append(action)

    def _prepare(self, path: Path) -> None:
        self._db.row_factory = sqlite3.Row
        version = _known_version(self._db, path)
        self._db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        self._db.execute(f"PRAGMA journal_size_limit={_WAL_BYTES}")
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text()
            self._db.executescript(
                f"BEGIN; {schema} INSERT INTO log VALUES ('{uuid.uuid4()}');"
                "PRAGMA user_version=1; COMMIT"
            )
        _migrate(self._db, max(version, 1))


@contextmanager
def reading(data: Path, as_stored: bool = False) -> Iterator[sqlite3.Connection]:
    """The database as it is at this moment, whether or not its station runs. Changes nothing.

    One of an earlier format is read through a migrated copy, unless `as_stored`.
    """
    path = data.absolute() / FILE_NAME
    if not os.path.isfile(path):  # noqa: PTH113 - which also takes a closed folder for a no
        raise StationError(f"{path}: not found, or closed to this user: has the station ever run?")
    try:
        with ExitStack() as stack:
            opened = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
            database = stack.enter_context(closing(opened))
            database.execute("BEGIN")
            if (version := _known_version(database, path)) < SCHEMA_VERSION and not as_stored:
                database = stack.enter_context(
                    closing(sqlite3.connect("", check_same_thread=False))
                )
                opened.backup(database)
                _migrate(database, version)
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        raise StationError(f"{path}: {error}") from error


def _known_version(database: sqlite3.Connection, path: Path) -> int:
    if (version := int(database.execute("PRAGMA user_version").fetchone()[0])) > SCHEMA_VERSION:
        raise StationError(f"{path}: has format {version}, which needs a newer surfgrade")
    return version


def _migrate(database: sqlite3.Connection, version: int) -> None:
    for step in range(version + 1, SCHEMA_VERSION + 1):
        script = Path(__file__).with_name(f"migration-{step}.sql").read_text()
        database.executescript(f"BEGIN; {script} PRAGMA user_version={step}; COMMIT")
