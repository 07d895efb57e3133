"""The station's SQLite file: one owner, a schema version, and commits that survive a power cut."""

import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from surfgrade.daemon.config.signing_key import SigningKey
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store.chain import Chain
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import fcntl
else:
    fcntl = lazy_module("fcntl")  # a worker imports this module too, and may run on Windows

SCHEMA_VERSION = 4
FIRST_CHAINED_VERSION = 4
FILE_NAME = "station.sqlite"
_LEAST_BYTES = 512  # one page of the smallest size
_WAL_BYTES = 16 << 20  # the -wal file is cut back to this after a long read has made it grow
_LOCK_RETRY_S = 0.02
T = TypeVar("T")


class DatabaseError(StationError):
    """The database cannot be opened or read."""

    code = "database_error"


class DataInUse(DatabaseError):
    """Another station is running on the same data folder."""

    code = "data_in_use"


class DatabaseDamaged(DatabaseError):
    """The database is cut short or corrupt, or it is lost while its archive is still there."""

    code = "database_damaged"

    @classmethod
    def at(cls, path: Path, finding: str) -> Self:
        """Make the error for one file, with the advice that is the same for every finding."""
        return cls(
            f"{path}: {finding}. Move it and any {FILE_NAME}-wal away, and restore the last backup "
            "with `surfgrade restore BACKUP STATION_FOLDER`. If there is no backup, move all of "
            f"{path.parent} away to start an empty station."
        )


class Database:
    """The station's own connection, and its lock on the data folder. Any thread may use it.

    While another program has locked the file, a thread that wants to write waits for up to
    `lock_patience_s`, and then gets SQLite's error. The other threads can read meanwhile.
    """

    lock_patience_s = 5.0

    def __init__(self, folder: Path, key_folder: Path | None = None) -> None:
        """`key_folder` is the data folder that has the signing key, if that is not `folder`."""
        self._turn = threading.RLock()
        self._this_thread = threading.local()
        self._was_locked = False
        self._on_commit: list[Callable[[], None]] = []
        path = folder / FILE_NAME
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_locking(folder))
                # Before connecting: SQLite would create the file, and discard a -wal beside it.
                _check_not_lost(path)
                seems_cut = _is_shorter_than_it_states(path)
                self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                stack.enter_context(closing(self._db))
                if seems_cut and not _is_completed_by_wal(self._db, path):
                    raise DatabaseDamaged.at(path, "the database is cut short")
                self._prepare(path, key_folder or folder)
                self._db.execute("PRAGMA busy_timeout=0")  # SQLite would wait within our turn
            except (OSError, sqlite3.Error) as error:
                raise _explained(path, error) from error
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._stack.close()

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        """Run one statement and return its rows. Only modules in store/ call this."""
        with self._turn_for(lambda: self._db.execute(sql, values).fetchall()) as rows:
            return rows

    def limit_waiting(self, patience_s: float) -> None:
        """From now on, the calling thread waits only this long for another program's lock."""
        self._this_thread.patience_s = patience_s

    @contextmanager
    def waiting_out_locks(self, tick: Callable[[], None]) -> Iterator[None]:
        """In this block, the calling thread waits for as long as another program's lock lasts.

        Once its usual patience has run out, it calls `tick` often, which may raise to end the wait.
        """
        self._this_thread.tick = tick
        try:
            yield
        finally:
            del self._this_thread.tick

    def raise_if_still_locked(self) -> None:
        """Raise SQLite's error if a lock has held up a write too long, and is still there."""
        with self._turn:
            if self._was_locked:
                self._db.execute("BEGIN IMMEDIATE")
                self._db.execute("ROLLBACK")
                self._was_locked = False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all of the block or none. Within another transaction, it is part of that."""
        with self._turn_for(self._begin) as is_outermost:
            if not is_outermost:
                yield
                return
            self._on_commit = []
            with self._db:
                yield
            for action in self._on_commit:
                action()

    def after_commit(self, action: Callable[[], None]) -> None:
        """Run an action once the open transaction is committed, and never if it fails."""
        with self.transaction():
            self._on_commit.append(action)

    @property
    def is_chain_broken(self) -> bool:
        """Whether this connection has met a head of the chain that the station has not signed."""
        return self._chain.is_broken

    def rename_log(self, log_id: str) -> None:
        """Give the log and all its events another id, without breaking the chain.

        This is only for a copy that is thrown away if it fails. It rewrites the whole file, and
        does so without a journal, which would double the writing.
        """
        self.run("PRAGMA journal_mode=OFF")
        with self.transaction():
            self._chain.rename_log(log_id)
        self.run("PRAGMA journal_mode=WAL")

    def _begin(self) -> bool:
        if self._db.in_transaction:
            return False
        self._db.execute("BEGIN IMMEDIATE")
        return True

    @contextmanager
    def _turn_for(self, statement: Callable[[], T]) -> Iterator[T]:
        """Run the statement once the file is free, and keep the turn until the block ends."""
        patience_s = getattr(self._this_thread, "patience_s", self.lock_patience_s)
        deadline = time.monotonic() + patience_s
        tick = getattr(self._this_thread, "tick", None)
        while True:
            with self._turn:
                try:
                    result = statement()
                except sqlite3.OperationalError as error:
                    if storage_fault_code(error) != "database_locked":
                        raise
                    if time.monotonic() >= deadline:
                        self._was_locked = True
                        if not tick:
                            raise
                        tick()
                else:
                    yield result
                    return
            time.sleep(_LOCK_RETRY_S)

    def _prepare(self, path: Path, key_folder: Path) -> None:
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
        self._chain = Chain(self._db, SigningKey.of_station(key_folder))
        _migrate(self._db, max(version, 1), self._chain)
        self._chain.attach()


@contextmanager
def reading(
    data: Path, as_stored: bool = False, *, is_brief: bool = False
) -> Iterator[sqlite3.Connection]:
    """Open the database as it is now, whether or not its station runs. This changes nothing.

    A database of an earlier format is read through a migrated copy, unless `as_stored` is set.
    With `is_brief`, a stopped station's database is read without locks, so that SQLite leaves no
    files of this user beside it. That is only for a read that ends before a station could start.
    """
    path = data.absolute() / FILE_NAME
    _check_not_lost(path)
    if not os.path.isfile(path):  # noqa: PTH113 - which also takes a closed folder for a no
        raise DatabaseError(f"{path}: not found, or closed to this user: has the station ever run?")
    is_unlocked = is_brief and not Path(f"{path}-wal").exists()
    mode = "mode=ro&immutable=1" if is_unlocked else "mode=ro"
    try:
        with ExitStack() as stack:
            opened = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, check_same_thread=False)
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
        raise _explained(path, error) from error


@contextmanager
def _locking(folder: Path) -> Iterator[None]:
    """Lock the folder itself, because anyone can delete a lock file.

    The file is locked too, since it is all that a station of release 0.2.0 locks.
    """
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        lock_file = stack.enter_context((folder / "lock").open("a"))
        try:
            for each in (descriptor, lock_file.fileno()):
                fcntl.flock(each, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise DataInUse(f"{folder}: another station is running on this data") from error
        yield


def _check_not_lost(path: Path) -> None:
    """An empty file is a valid new database to SQLite, but a new station has no archive."""
    try:
        if path.stat().st_size >= _LEAST_BYTES:
            return
        finding = "is empty"
    except FileNotFoundError:
        finding = "is missing"
    except OSError:  # opening it will say why
        return
    if _has_archive(path):
        raise DatabaseDamaged.at(path, f"the database {finding}, but the archive holds samples")


def _has_archive(path: Path) -> bool:
    return any(path.with_name("archive").glob("[0-9]*/*/*/*"))


def _is_shorter_than_it_states(path: Path) -> bool:
    """Compare the file's length with the page size and page count in SQLite's header."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        header = file.read(32)
    return path.stat().st_size < int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])


def _is_completed_by_wal(database: sqlite3.Connection, path: Path) -> bool:
    """A crash during a checkpoint leaves a short file, but the -wal file then has the rest."""
    wal = path.with_name(f"{FILE_NAME}-wal")
    if not wal.exists() or not wal.stat().st_size:
        return False
    return bool(database.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")


def _explained(path: Path, error: OSError | sqlite3.Error) -> DatabaseError:
    if storage_fault_code(error) == DatabaseDamaged.code:
        return DatabaseDamaged.at(path, f"the database is damaged ({error})")
    return DatabaseError(f"{path}: {error}")


def _known_version(database: sqlite3.Connection, path: Path) -> int:
    version = int(database.execute("PRAGMA user_version").fetchone()[0])
    if version > SCHEMA_VERSION:
        raise DatabaseError(f"{path}: has format {version}, which needs a newer surfgrade")
    if not version and _has_archive(path):
        raise DatabaseDamaged.at(path, "the database is empty, but the archive holds samples")
    return version


def _migrate(database: sqlite3.Connection, version: int, chain: Chain | None = None) -> None:
    """A copy that is only read needs no chain."""
    for step in range(version + 1, SCHEMA_VERSION + 1):
        script = Path(__file__).with_name(f"migration-{step}.sql").read_text()
        database.executescript(f"BEGIN; {script} PRAGMA user_version={step}")
        if chain and step == FIRST_CHAINED_VERSION:
            chain.begin(timestamp())
        database.execute("COMMIT")
