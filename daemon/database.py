"""The station's SQLite file: one owner, a schema version, and commits that survive a power cut."""

import fcntl
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from surfgrade.daemon.link import StationError

SCHEMA_VERSION = 2


class Database:
    """Shared by the station's threads, which take turns."""

    def __init__(self, folder: Path) -> None:
        self._turn, path = threading.RLock(), folder / "station.sqlite"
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
        if (version := self.run("PRAGMA user_version")[0][0]) > SCHEMA_VERSION:
            raise StationError(f"{path}: has format {version}, which needs a newer surfgrade")
        self._db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text()
            self._db.executescript(
                f"BEGIN; {schema} INSERT INTO log VALUES ('{uuid.uuid4()}');"
                "PRAGMA user_version=1; COMMIT"
            )
        for step in range(max(version, 1) + 1, SCHEMA_VERSION + 1):
            script = Path(__file__).with_name(f"migration-{step}.sql").read_text()
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version={step}; COMMIT")
