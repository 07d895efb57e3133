"""The layout of a backup, and the copying of archived files into it and out of it.

BACKUP/archive/…                     every sample's files; each run adds what is missing
BACKUP/20270102T093000Z-5f0c1a2b/    a snapshot, named for its time and its event log
    manifest.json                    checksums of all that follows, and the head of the records
    station.toml, models/…           the config, and the files in its folder that it names
    elsewhere/…                      the other files that it names, under their whole paths
    data/…                           the database, the keys and the kept models
BACKUP/earlier/20270101T…/           files of earlier snapshots that have changed since
BACKUP/damaged.json                  the archive folders that `verify` has found damaged
"""

import errno
import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.destinations import DESTINATIONS
from surfgrade.daemon.config.signing_key import SIGNING_KEY
from surfgrade.daemon.maintenance.integrity import ArchivedFile
from surfgrade.daemon.store.archive import copy_durably, flush, sha256_of
from surfgrade.daemon.store.database import FILE_NAME
from surfgrade.protocols.events import Head

MANIFEST = "manifest.json"
CONFIG = "station.toml"
DATABASE = f"data/{FILE_NAME}"
KEY_LIST = "data/keys/ring.json"
SIGNING_KEY_FILE = f"data/{SIGNING_KEY}"
DESTINATIONS_FILE = f"data/{DESTINATIONS}"
DAMAGED_FOLDERS = "damaged.json"
_TIME_RESOLUTION_S = 2  # of the coarsest file systems
_NameWithin = Annotated[str, Meta(pattern=r"\A(?!/)(?!(.*/)?\.\.(/|\Z)).+\Z")]


class Manifest(Struct, forbid_unknown_fields=True):
    """What a snapshot holds. Format 1 has only `files`."""

    files: dict[_NameWithin, str]  # checksums by name
    home: str | None = None  # the folder of station.toml, on the station's machine
    data: str | None = None  # the data folder there
    outdated: list[str] = []  # files taken from the snapshot before, since they were damaged
    head: Head | None = None  # of the chain of records in its database
    has_altered_records: bool = False
    format_version: Literal[1, 2] = 2


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One whole snapshot in a backup."""

    path: Path
    manifest: Manifest

    @classmethod
    def load(cls, path: Path) -> "Snapshot":
        """Read the snapshot in that folder."""
        return cls(path, load_json(path / MANIFEST, Manifest))

    @classmethod
    def newest_in(cls, folder: Path) -> "Snapshot":
        """Read the newest snapshot of a backup. `folder` may also be a snapshot itself."""
        folder = folder.absolute()
        found = [folder] if (folder / MANIFEST).exists() else snapshots_in(folder)
        if not found:
            raise InputError(f"{folder}: holds no backup")
        if has_several_logs(found):
            names = ", ".join(path.name for path in found)
            raise InputError(
                f"{folder}: holds several event logs: name one of its folders, {names}"
            )
        return cls.load(found[-1])

    @property
    def archive(self) -> Path:
        """The archive that all snapshots of the backup share."""
        return self.path.parent / "archive"

    def has_intact(self, name: str) -> bool:
        """Whether it has that file, and the file matches its checksum."""
        try:
            return sha256_of(self.path / name) == self.manifest.files.get(name)
        except OSError:
            return False


def snapshots_in(folder: Path, log_id: str = "") -> list[Path]:
    """Return the snapshots of one event log, or of all, oldest first."""
    return sorted(folder.glob(f"[0-9]*Z-{log_id[:8]}*"))


def has_several_logs(snapshots: list[Path]) -> bool:
    """Whether these snapshots belong to more than one event log."""
    return len({path.name[-8:] for path in snapshots}) > 1


def name_in_snapshot(path: Path, home: Path, data: Path) -> str:
    """Return the name under which a snapshot holds a file of the station's machine."""
    path = Path(os.path.normpath(path))
    data = Path(os.path.normpath(data))
    home = Path(os.path.normpath(home))
    if path.is_relative_to(data):
        return f"data/{path.relative_to(data)}"
    if path.is_relative_to(home) and not path.is_relative_to(home / "data"):
        return str(path.relative_to(home))
    return f"elsewhere{path}"


@dataclass(frozen=True, slots=True)
class ArchiveCopier:
    """Copies files from one archive to another. A damaged file never replaces a good copy.

    A copy with the original's size and time is not read again, unless there is reason to doubt it.
    """

    source: Path
    target: Path
    damaged_folders: Collection[str] = ()
    checked_at: float = math.inf  # a copy that has been touched since then is doubted

    def copy(self, file: ArchivedFile) -> int | None:
        """Return the file's size if it had to be copied. Raises OSError if it cannot be."""
        if (self.target / file.folder).is_symlink():
            return None
        original = file.within(self.source)
        copy = file.within(self.target)
        size = original.stat().st_size
        if copy.exists() and self._may_stay(file, original, copy):
            return None
        copy_durably(original, copy, sha256=file.sha256)
        flush(copy.parent, self.target.parent)
        return size

    def _may_stay(self, file: ArchivedFile, original: Path, copy: Path) -> bool:
        of_original = original.stat()
        of_copy = copy.stat()
        is_doubted = file.folder in self.damaged_folders or of_copy.st_ctime > self.checked_at
        has_same_time = abs(of_copy.st_mtime - of_original.st_mtime) <= _TIME_RESOLUTION_S
        if of_copy.st_size == of_original.st_size and has_same_time:
            return not is_doubted or sha256_of(copy) == (file.sha256 or sha256_of(original))
        # Without a checksum, the only change that is known to be good is that a file has grown.
        if not (file.sha256 or is_doubted or original.read_bytes().startswith(copy.read_bytes())):
            cause = f"differs from its copy, which is kept: delete {copy} to replace it"
            raise OSError(errno.EIO, cause, str(original))
        return False
