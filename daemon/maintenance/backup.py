"""Backups of a station, running or not, and a station from a backup.

    BACKUP/archive/…                     every sample's files; each run adds what is missing
    BACKUP/20270102T093000Z-5f0c1a2b/    a snapshot, named for its time and its event log
        manifest.json                    checksums of all that follows
        station.toml, models/…           the config and the files that it names
        data/…                           the database, keys and kept models

A snapshot gets its name only once it is whole, and only then is the one before it removed.
"""

import fcntl
import os
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json, save_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.daemon.config.station import Config, load_config
from surfgrade.daemon.maintenance.integrity import Tally, check_log, for_each_file, verify
from surfgrade.daemon.store.archive import copy_durably, flush, sha256_of
from surfgrade.daemon.store.database import FILE_NAME, Database, reading

_MANIFEST, _DRAFT = "manifest.json", ".snapshot"
_NOT_KEPT = ("archive", "incoming", "scratch", "lock", "ballast", FILE_NAME, ".")
_ACQUISITIONS_SKIPPED = 1_000_000
_Within = Annotated[str, Meta(pattern=r"\A(?!/)(?!(.*/)?\.\.(/|\Z)).+\Z")]


class _Manifest(Struct, forbid_unknown_fields=True):
    files: dict[_Within, str]
    format_version: Literal[1] = 1


def back_up(config_path: Path, config: Config, folder: Path) -> Tally:
    data, folder = Path(config.data), folder.absolute()
    for own in (data, *config.watched_folders):
        if folder.resolve().is_relative_to(own.resolve()):
            raise InputError(f"{folder}: lies within {own}")
    with reading(data, as_stored=True) as database, blaming(folder), _holding(folder):
        log_id = database.execute("SELECT log_id FROM log").fetchone()[0]
        shutil.rmtree(draft := folder / _DRAFT, ignore_errors=True)
        draft.mkdir(mode=0o700)
        (draft / "data").mkdir()
        with closing(sqlite3.connect(copy := draft / "data" / FILE_NAME)) as snapshot:
            database.backup(snapshot)
            snapshot.execute("PRAGMA journal_mode=DELETE")
        database.rollback()
        if (tally := check_log(copy.parent)).faults:
            raise InputError(f"is left as it was, since the database is damaged: {tally.faults[0]}")
        files = {
            name: copy_durably(path, draft / name)
            for name, path in _belongings(config_path, config)
        }
        save_json(draft / _MANIFEST, _Manifest(files | {f"data/{FILE_NAME}": sha256_of(copy)}))
        for_each_file(copy.parent, data / "archive", _copier(data, folder), tally, live=data)
        flush(copy, folder)
        earlier = list(folder.glob(f"*Z-{log_id[:8]}"))
        draft.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z-{log_id[:8]}")
        flush(folder, folder)
        for each in earlier:
            shutil.rmtree(each)
    return tally


def verify_backup(folder: Path) -> Tally:
    snapshot, manifest = _snapshot(folder)
    tally = verify(snapshot / "data", snapshot.parent / "archive")
    for name, sha256 in manifest.files.items():
        if not (path := snapshot / name).is_file() or sha256_of(path) != sha256:
            tally.faults.append(f"{path}: is missing, or does not match its checksum")
    return tally


def restore(backup: Path, folder: Path, same_log: bool) -> Tally:
    """Overwrites nothing. The database comes last, so after a failure it can be run again."""
    snapshot, manifest = _snapshot(backup)

    def put(name: str, target: Path) -> None:
        with blaming(snapshot / name):
            if not target.exists():
                copy_durably(snapshot / name, target, sha256=manifest.files[name])

    put("station.toml", folder / "station.toml")
    config = load_config(folder / "station.toml")
    if (database := Path(config.data, FILE_NAME)).exists():
        raise InputError(
            f"{database}: exists, and is left as it is: move it and its -wal file away, "
            f"or change data in {folder / 'station.toml'}"
        )
    data = database.parent
    for name in manifest.files.keys() - {f"data/{FILE_NAME}"}:
        put(name, data / name[5:] if name.startswith("data/") else folder / name)
    for secrets in data.glob("keys"):  # a backup on a share may not have kept the modes
        secrets.chmod(0o700)
        for path in secrets.iterdir():
            path.chmod(0o600)
    with blaming(data):
        for inbox in config.watched_folders:
            if inbox.is_relative_to(folder.absolute()):
                inbox.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft := data / "incoming", ignore_errors=True)
        put(f"data/{FILE_NAME}", draft / FILE_NAME)
        with Database(draft) as restored:
            _relink(restored, data / "archive")
            if not same_log:
                _begin_another_log(restored)
        copy = _copier(snapshot.parent, data)
        tally = for_each_file(draft, snapshot.parent / "archive", copy, check_log(draft))
        for stale in ("-wal", "-shm"):  # of a database that was moved away
            database.with_name(FILE_NAME + stale).unlink(missing_ok=True)
        (draft / FILE_NAME).rename(database)
        flush(data, data)
    return tally


def _copier(source: Path, target: Path) -> Callable[[sqlite3.Row, str, str | None], int | None]:
    """From one folder's archive to another's. A copy that is there already is not read."""

    def copy(row: sqlite3.Row, name: str, sha256: str | None) -> int | None:
        original, copied = (Path(top, "archive", row["folder"], name) for top in (source, target))
        if (target / "archive" / row["folder"]).is_symlink():
            return None
        now, before = original.stat(), copied.stat() if copied.exists() else None
        if before and before.st_size == now.st_size and abs(before.st_mtime - now.st_mtime) <= 2:
            return None
        copy_durably(original, copied, sha256=sha256)
        flush(copied.parent, target)
        return now.st_size

    return copy


def _relink(database: Database, archive: Path) -> None:
    """What retention moved stays on its volume if it is still there, and else comes back."""
    with database.transaction():
        for row in database.run("SELECT * FROM samples WHERE raw = 'moved'"):
            if not Path(row["moved_to"]).is_dir():
                sql = "UPDATE samples SET raw = 'here', moved_to = NULL WHERE acquisition = ?"
                database.run(sql, row["acquisition"])
            elif not (place := archive / row["folder"]).exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(row["moved_to"], target_is_directory=True)


def _begin_another_log(database: Database) -> None:
    """Subscribers may have seen events that the backup lacks, whose numbers would come again."""
    old, new = database.run("SELECT log_id FROM log")[0][0], str(uuid.uuid4())
    with database.transaction():
        database.run("UPDATE log SET log_id = ?", new)
        named = (f'"log_id":"{each}"' for each in (old, new))
        database.run("UPDATE events SET body = replace(body, ?, ?)", *named)
        database.run("UPDATE sqlite_sequence SET seq = seq + ?", _ACQUISITIONS_SKIPPED)


def _belongings(config_path: Path, config: Config) -> Iterator[tuple[str, Path]]:
    """Files by their name in a snapshot. Those beyond the station's folder go under `elsewhere`."""
    home, data = config_path.absolute().parent, Path(config.data)
    yield "station.toml", config_path
    for path in map(Path, _texts(msgspec.to_builtins(config))):
        if path.is_absolute() and path.is_file() and not path.is_relative_to(data):
            path = Path(os.path.normpath(path))
            is_near = path.is_relative_to(home) and not path.is_relative_to(home / "data")
            yield str(path.relative_to(home)) if is_near else f"elsewhere{path}", path
    for entry in sorted(data.iterdir()):
        if not entry.name.startswith(_NOT_KEPT):
            for path in [entry, *sorted(entry.rglob("[!.]*"))]:
                if path.is_file():
                    yield f"data/{path.relative_to(data)}", path


def _texts(value: object) -> Iterator[str]:
    """But not the words of commands, which name programs."""
    if isinstance(value, str):
        yield value
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "command"]
    for each in value if isinstance(value, list) else ():
        yield from _texts(each)


def _snapshot(folder: Path) -> tuple[Path, _Manifest]:
    folder = folder.absolute()
    found = [folder] if (folder / _MANIFEST).exists() else sorted(folder.glob("[0-9]*Z-*"))
    if not found:
        raise InputError(f"{folder}: holds no backup")
    if len({each.name[-8:] for each in found}) > 1:
        names = ", ".join(each.name for each in found)
        raise InputError(f"{folder}: holds several event logs: name one of its folders, {names}")
    return found[-1], load_json(found[-1] / _MANIFEST, _Manifest)


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    """Its parent must exist, since a volume that is not mounted should not be stood in for."""
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError("another backup is being written here") from error
        yield
