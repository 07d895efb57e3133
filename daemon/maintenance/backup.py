"""Writing a backup of a station, running or not, and checking it. snapshots.py has the layout.

A snapshot gets its name only once it is whole, and only then is the one before it removed.
"""

import contextlib
import fcntl
import math
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from surfgrade.analysis.documents import load_json, load_toml, save_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.station import load_own_config
from surfgrade.daemon.maintenance.integrity import (
    ArchivedFile,
    Tally,
    check_database,
    check_database_and_records,
    check_file,
    check_records,
    for_each_file,
)
from surfgrade.daemon.maintenance.snapshots import (
    CONFIG,
    DAMAGED_FOLDERS,
    DATABASE,
    DESTINATIONS_FILE,
    MANIFEST,
    ArchiveCopier,
    Manifest,
    Snapshot,
    snapshots_in,
)
from surfgrade.daemon.maintenance.station_files import StationFile, station_files
from surfgrade.daemon.store import inspection
from surfgrade.daemon.store.archive import copy_durably, flush, sha256_of
from surfgrade.daemon.store.chain_check import KeptHead

_DRAFT = ".snapshot"
# Earlier versions of these are of no use, or hold passwords that have been withdrawn.
_WITHOUT_HISTORY = (
    DATABASE,
    "data/keys/dashboard-users.json",
    DESTINATIONS_FILE,
    "data/clock.json",
    "data/notices/",
    "data/mqtt.json",
    "data/opcua.json",
    "data/shutter-",
)


def back_up(config_path: Path, folder: Path) -> Tally:
    """Bring the backup in `folder` up to date. No good copy is replaced by a damaged file."""
    config = load_own_config(config_path)
    data = Path(config.data)
    folder = folder.absolute()
    for own in (data, *config.watched_folders):
        if folder.resolve().is_relative_to(own.resolve()):
            raise InputError(f"{folder}: a backup must not lie within {own}")
    log_id = inspection.log_id_of(data)
    with naming_file(folder), _locking(folder):
        earlier = snapshots_in(folder, log_id)
        previous = _last_snapshot(earlier or snapshots_in(folder), log_id, data)
        draft = folder / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        (draft / "data").mkdir()
        inspection.copy_database(data, draft / DATABASE)
        manifest = Manifest({}, str(config_path.absolute().parent), str(data))
        snapshot = Snapshot(draft, manifest)
        last_unaltered = _last_unaltered(earlier)
        tally = Tally()
        _add_config(config_path, snapshot, previous)
        for file in station_files(config_path, config):
            if fault := _add_file(file, snapshot, previous):
                tally.faults.append(fault)
        tally.add(_check_copy(snapshot, last_unaltered, data))
        save_json(draft / MANIFEST, manifest)
        tally.add(_copy_archive(data, snapshot, previous))
        flush(draft / "data", folder)
        draft.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z-{log_id[:8]}")
        flush(folder, folder)
        (folder / DAMAGED_FOLDERS).unlink(missing_ok=True)
        if manifest.has_altered_records and last_unaltered:
            earlier.remove(last_unaltered.path)
        for path in earlier:
            _retire(path, manifest)
    return tally


def verify_backup(folder: Path, kept: Sequence[KeptHead] = ()) -> Tally:
    """Read all of a backup. What is damaged is noted there, and the next backup repairs it."""
    snapshot = Snapshot.newest_in(folder)
    archive = snapshot.archive
    damaged = [name for name in snapshot.manifest.files if not snapshot.has_intact(name)]
    tally = Tally()
    for name in damaged:
        tally.faults.append(f"{snapshot.path / name}: is missing, or does not match its checksum")
    if DATABASE in damaged:
        return tally
    damaged_folders = set()

    def check(file: ArchivedFile) -> int:
        try:
            return check_file(file, archive)
        except OSError:
            damaged_folders.add(file.folder)
            raise

    samples = (
        sample
        for sample in inspection.archived_samples(snapshot.path / "data")
        if not sample.is_deleted or (archive / sample.folder).is_dir()
    )
    tally.add(check_database_and_records(snapshot.path / "data", [*kept, *_head_of(snapshot)]))
    tally.add(for_each_file(samples, archive, check))
    if damaged_folders:
        try:
            save_json(archive.parent / DAMAGED_FOLDERS, sorted(damaged_folders))
        except InputError as error:
            tally.faults.append(f"{error}: delete the damaged copies before the next backup")
    return tally


def _check_copy(draft: Snapshot, last_unaltered: Snapshot | None, data: Path) -> Tally:
    """Check the database's copy, and write it to disk. Each step goes through the whole file."""
    copy = draft.path / DATABASE
    with ThreadPoolExecutor() as pool:
        flushed = pool.submit(flush, copy, copy)
        sha256 = pool.submit(sha256_of, copy)
        records = pool.submit(_check_records, draft, last_unaltered, data)
        tally = check_database(copy.parent)
    if tally.faults:
        raise InputError(f"is left as it was, since the database is damaged: {tally.faults[0]}")
    flushed.result()
    draft.manifest.files[DATABASE] = sha256.result()
    tally.add(records.result())
    return tally


def _check_records(draft: Snapshot, last_unaltered: Snapshot | None, data: Path) -> Tally:
    """Note the head in the manifest. Altered records are backed up, beside their last good copy."""
    copy = draft.path / "data"
    tally = check_records(copy, _head_of(last_unaltered) if last_unaltered else [])
    tally.faults = [fault.replace(str(copy), str(data)) for fault in tally.faults]
    draft.manifest.head = tally.head
    draft.manifest.has_altered_records = bool(tally.faults)
    if tally.faults and last_unaltered:
        tally.faults.append(
            f"{last_unaltered.path} is kept, since its records were still unaltered"
        )
    return tally


def _last_unaltered(paths: list[Path]) -> Snapshot | None:
    for path in reversed(paths):
        with contextlib.suppress(InputError):
            snapshot = Snapshot.load(path)
            if not snapshot.manifest.has_altered_records:
                return snapshot
    return None


def _head_of(snapshot: Snapshot) -> list[KeptHead]:
    head = snapshot.manifest.head
    return [KeptHead(head.records, head.sha256, f"in {snapshot.path / MANIFEST}")] if head else []


def _add_config(path: Path, draft: Snapshot, previous: Snapshot | None) -> None:
    """A config that is cut short can still load, with defaults in place of its settings."""
    draft.manifest.files[CONFIG] = copy_durably(path, draft.path / CONFIG)
    if not previous or not previous.has_intact(CONFIG):
        return
    had_settings = load_toml(previous.path / CONFIG, dict[str, object])
    if had_settings and not load_toml(path, dict[str, object]):
        raise InputError(
            f"is left as it was, since {path} has lost all its settings: "
            f"copy {previous.path / CONFIG} back"
        )


def _add_file(file: StationFile, draft: Snapshot, previous: Snapshot | None) -> str | None:
    """Copy a file into the draft, or else its last good copy. Returns the fault, if any."""
    copy = draft.path / file.name
    is_missing = not file.path.is_file()
    damage: str | None = "it is missing"
    if not is_missing:
        try:
            sha256 = copy_durably(file.path, copy)
        except OSError as error:
            if error.filename != str(file.path):
                raise
            damage = error.strerror
        else:
            damage = file.damage_in(copy)
            if not damage:
                draft.manifest.files[file.name] = sha256
                return None
            copy.unlink()
    if previous and previous.has_intact(file.name):
        draft.manifest.files[file.name] = copy_durably(previous.path / file.name, copy)
        draft.manifest.outdated.append(file.name)
        return (
            f"{file.path}: cannot be used ({damage}). The backup keeps its last good copy, as "
            f"{file.name} in the newest snapshot. Copy that back, or delete it if it is not needed."
        )
    if is_missing:  # such as a model that has not been trained yet
        return None
    return f"{file.path}: cannot be used ({damage}), and is not in the backup"


def _copy_archive(data: Path, draft: Snapshot, previous: Snapshot | None) -> Tally:
    damaged_folders = set()
    with contextlib.suppress(InputError):
        damaged_folders = load_json(draft.path.parent / DAMAGED_FOLDERS, set[str])
    copier = ArchiveCopier(
        source=data / "archive",
        target=draft.archive,
        damaged_folders=damaged_folders,
        checked_at=previous.path.stat().st_ctime if previous else math.inf,
    )
    samples = inspection.archived_samples(draft.path / "data")
    with_files = (sample for sample in samples if not sample.is_deleted)
    return for_each_file(with_files, copier.source, copier.copy, live=data)


def _last_snapshot(paths: list[Path], log_id: str, data: Path) -> Snapshot | None:
    """Find this station's last snapshot. After a restore, that belongs to another event log."""
    for path in reversed(paths):
        with contextlib.suppress(InputError):
            snapshot = Snapshot.load(path)
            if path.name.endswith(log_id[:8]) or snapshot.manifest.data == str(data):
                return snapshot
    return None


def _retire(path: Path, newer: Manifest) -> None:
    """Remove a snapshot, but keep its files that have changed: not all damage can be seen."""
    with contextlib.suppress(InputError):
        snapshot = Snapshot.load(path)
        for name, sha256 in snapshot.manifest.files.items():
            has_changed = newer.files.get(name) != sha256
            if has_changed and not name.startswith(_WITHOUT_HISTORY) and snapshot.has_intact(name):
                history = path.parent / "earlier"
                history.mkdir(mode=0o700, exist_ok=True)
                copy_durably(path / name, history / path.name / name)
    shutil.rmtree(path)


@contextlib.contextmanager
def _locking(folder: Path) -> Iterator[None]:
    """The folder's parent must exist: if it does not, its volume is probably not mounted."""
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError("another backup is being written here") from error
        yield
