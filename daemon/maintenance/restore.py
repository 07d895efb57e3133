"""Makes a station from a backup.

Nothing is overwritten, except an archived file that differs from its checksum. The database comes
last, so after a failure the restore can be run again.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.maintenance import restore_access
from surfgrade.daemon.maintenance.integrity import (
    ArchivedFile,
    Tally,
    check_database_and_records,
    for_each_file,
    names_in,
)
from surfgrade.daemon.maintenance.snapshots import (
    CONFIG,
    DATABASE,
    ArchiveCopier,
    Snapshot,
    has_several_logs,
    name_in_snapshot,
    snapshots_in,
)
from surfgrade.daemon.maintenance.station_files import UNLISTED, settings_in
from surfgrade.daemon.store import inspection, restoring
from surfgrade.daemon.store.archive import copy_durably, flush, folders_in
from surfgrade.daemon.store.database import FILE_NAME, Database


@dataclass(frozen=True, slots=True, kw_only=True)
class RestoreOptions:
    """What the user knows about the time since the backup."""

    same_log: bool = False  # no event came after it
    keep_access: bool = False  # no key was revoked and no user was removed after it


@dataclass(slots=True)
class Restored:
    """The result of a restore, and what the user must know or do before starting the station."""

    tally: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)


def restore(backup: Path, folder: Path, options: RestoreOptions) -> Restored:
    """Make a station in `folder` from the newest snapshot in `backup`."""
    snapshot = Snapshot.newest_in(backup)
    folder = folder.absolute()
    result = Restored()
    with naming_file(folder):
        if not (folder / CONFIG).exists():
            result.notes += _restore_config(snapshot, folder)
        elif any(name.startswith("elsewhere/") for name in snapshot.manifest.files):
            result.notes.append(
                f"{folder / CONFIG} was there, and is unchanged. Copies of the files that it "
                f"names outside its folder are in {folder / 'elsewhere'}."
            )
        config = load_config(folder / CONFIG)
        data = Path(config.data)
        if (data / FILE_NAME).exists():
            raise InputError(
                f"{data / FILE_NAME} exists, and is left as it is: move it and its -wal file "
                f"away, or change data in {folder / CONFIG}"
            )
        result.tally.faults += _restore_files(snapshot, folder, data)
        result.notes += restore_access.restore_access(snapshot, data, options.keep_access)
        for inbox in config.watched_folders:
            if inbox.is_relative_to(folder):
                inbox.mkdir(parents=True, exist_ok=True)
        result.tally.add(_restore_samples(snapshot, data, options.same_log))
        result.notes += _restore_unlisted_folders(snapshot, data)
    if not options.same_log:
        result.notes.append("the event log has a new id, so subscribers must start again from 0")
    return result


def _restore_config(snapshot: Snapshot, folder: Path) -> list[str]:
    """Write station.toml so that it names the restored files. Comments and layout are kept."""
    if not snapshot.has_intact(CONFIG):
        raise InputError(f"{snapshot.path / CONFIG} is damaged: write {folder / CONFIG} yourself")
    document = tomlkit.parse((snapshot.path / CONFIG).read_bytes().decode("utf-8-sig"))
    settings = document.unwrap()
    data = _anchored(settings.get("data", "data"), folder)
    notes = []
    for keys, written in settings_in(settings):
        name = _file_named_by(written, snapshot)
        if not name:
            continue
        target = _target_of(name, folder, data)
        if target != _anchored(written, folder):
            new = target.relative_to(folder) if target.is_relative_to(folder) else target
            table = document
            for key in keys[:-1]:
                table = table[key]
            table[keys[-1]] = str(new)
            notes.append(f"{CONFIG} now names {new}, the restored copy of {written}")
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / CONFIG) as draft:
        shutil.copymode(snapshot.path / CONFIG, draft)
        draft.write_bytes(document.as_string().encode())
    return notes


def _file_named_by(written: str, snapshot: Snapshot) -> str | None:
    """Return the name in the snapshot of the file that a setting named on the old machine."""
    manifest = snapshot.manifest
    if manifest.home and manifest.data:
        home = Path(manifest.home)
        name = name_in_snapshot(_anchored(written, home), home, Path(manifest.data))
        if name in manifest.files:
            return name
    # Format 1 does not say where the station was, and ~ may have been another user's home.
    path = Path(os.path.normpath(written))
    if manifest.home and path.parts[:1] != ("~",):
        return None
    if path.is_absolute():
        matches = [name for name in manifest.files if f"/elsewhere{path}".endswith(f"/{name}")]
        return max(matches, key=len, default=None)
    if path.parts[:1] in (("..",), ("~",)):
        ending = "/".join(part for part in path.parts if part not in ("..", "~"))
        matches = [name for name in manifest.files if name.startswith("elsewhere/")]
        matches = [name for name in matches if name.endswith(f"/{ending}")]
        return matches[0] if len(matches) == 1 else None
    return None


def _anchored(written: str, home: Path) -> Path:
    return Path(os.path.normpath(home / os.path.expanduser(written)))  # noqa: PTH111 - never raises


def _target_of(name: str, folder: Path, data: Path) -> Path:
    place = data / name.removeprefix("data/") if name.startswith("data/") else folder / name
    return Path(os.path.normpath(place))


def _restore_files(snapshot: Snapshot, folder: Path, data: Path) -> list[str]:
    """Copy models, mats and the like. Returns the faults."""
    faults = []
    for name in snapshot.manifest.files:
        target = _target_of(name, folder, data)
        if name in (CONFIG, DATABASE) or name.startswith(restore_access.FOLDER) or target.exists():
            continue
        if snapshot.has_intact(name):
            copy_durably(snapshot.path / name, target)
        else:
            faults.append(f"{snapshot.path / name}: is missing, or does not match its checksum")
    return faults


def _restore_samples(snapshot: Snapshot, data: Path, same_log: bool) -> Tally:
    draft = data / "incoming"
    shutil.rmtree(draft, ignore_errors=True)
    copy_durably(
        snapshot.path / DATABASE, draft / FILE_NAME, sha256=snapshot.manifest.files[DATABASE]
    )
    with Database(draft, key_folder=data) as database:
        restoring.note_restore(database, snapshot.path.name)
        returning = _relink(draft, snapshot.archive, data / "archive")
        restoring.mark_files_as_here(database, returning)
        if not same_log:
            restoring.begin_another_log(database)
    tally = check_database_and_records(draft, key_folder=data)
    samples = (sample for sample in inspection.archived_samples(draft) if not sample.is_deleted)
    copier = ArchiveCopier(snapshot.archive, data / "archive")
    tally.add(for_each_file(samples, snapshot.archive, copier.copy))
    for ending in ("-wal", "-shm"):  # of a database that was moved away
        (data / (FILE_NAME + ending)).unlink(missing_ok=True)
    (draft / FILE_NAME).rename(data / FILE_NAME)
    flush(data, data)
    return tally


def _relink(restored: Path, backed_up: Path, archive: Path) -> list[int]:
    """Link to the moved folders that are still on their volume.

    Returns the other samples that retention had moved or deleted, and whose files come back.
    """
    returning = []
    for sample in inspection.archived_samples(restored):
        place = archive / sample.folder
        if sample.is_deleted:
            if (backed_up / sample.folder).is_dir():
                returning.append(sample.acquisition)
        elif sample.moved_to and not Path(sample.moved_to).is_dir():
            if place.is_symlink():
                place.unlink()
            returning.append(sample.acquisition)
        elif sample.moved_to and not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(sample.moved_to, target_is_directory=True)
    return returning


def _restore_unlisted_folders(snapshot: Snapshot, data: Path) -> list[str]:
    """A later backup that was broken off leaves folders that this database does not know."""
    unlisted = folders_in(snapshot.archive) - inspection.recorded_folders(data)
    if not unlisted:
        return []
    what = f"{len(unlisted)} folders in the backup belong to no sample in this database"
    if has_several_logs(snapshots_in(snapshot.path.parent)):
        return [f"{what}. They were left in {snapshot.archive}, which other event logs share."]
    copier = ArchiveCopier(snapshot.archive, data / UNLISTED)
    for folder in unlisted:
        for name in names_in(snapshot.archive / folder):
            copier.copy(ArchivedFile(folder, name, None))
    return [f"{what}. They were copied to {copier.target}."]
