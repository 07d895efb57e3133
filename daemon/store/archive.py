"""The raw files of every sample: one folder each, with a listing that `sha256sum -c` checks."""

import contextlib
import errno
import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from surfgrade.daemon.store.database import DatabaseError, reading
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

LISTING = "SHA256SUMS"
BLOCK_BYTES = 1 << 20
_PROVISIONAL = "provisional-"  # starts the name of a mark in data/incoming


@dataclass(frozen=True, slots=True)
class Deposit:
    """The files of one sample, once they are in the archive."""

    source: Source
    folder: str  # within the archive
    files: list[StoredFile]  # those that a worker needs


class Archive:
    """Adds folders to the archive. Only the station that holds the database may make one."""

    def __init__(self, data: Path) -> None:
        self.root = data / "archive"
        self._data = data
        self._drafts = data / "incoming"
        for folder in provisional_folders(data):  # left by a crash
            self._remove_unless_recorded(folder)
        for copies in (self._drafts, data / "scratch"):  # whose originals are elsewhere
            shutil.rmtree(copies, ignore_errors=True)
        self._drafts.mkdir(exist_ok=True)
        self.root.mkdir(exist_ok=True)

    def new_draft(self) -> Path:
        """Return a path on the archive's volume for a copy that may yet be dropped."""
        return self._drafts / secrets.token_hex(8)

    def new_folder(self) -> str:
        """Make a folder for one sample. Prefer `depositing`, which cleans up after a failure."""
        folder = _new_name()
        (self.root / folder).mkdir(parents=True)
        return folder

    @contextlib.contextmanager
    def depositing(self) -> Iterator[str]:
        """Make a folder that the block fills, and then records in the database.

        If the block fails or the station dies before it is recorded, the folder is removed. So
        another try leaves no second copy.
        """
        folder = _new_name()
        with self._marking(folder):
            try:
                (self.root / folder).mkdir(parents=True)
                yield folder
            except BaseException:
                self._remove_unless_recorded(folder)
                raise

    @contextlib.contextmanager
    def replacing(self, folder: str | None) -> Iterator[None]:
        """Remove a sample's folder if the block gives that sample another one in the database."""
        if folder is None:
            yield
            return
        with self._marking(folder):
            try:
                yield
            finally:
                self._remove_unless_recorded(folder)

    def discard(self, folder: str) -> None:
        """Remove a new folder that no sample has taken."""
        self._remove_unless_recorded(folder)

    def keep(self, draft: Path, folder: str, name: str, sha256: str) -> StoredFile:
        """Move a draft, whose checksum is known, into a folder of its own."""
        known = StoredFile(name, draft.stat().st_size, sha256)
        (self.root / folder).mkdir(exist_ok=True)
        draft.replace(self.root / folder / name)
        self.seal(folder, [known])
        return known

    def seal(self, folder: str, known: Iterable[StoredFile] = ()) -> list[StoredFile]:
        """List a folder's files with their checksums, and return once all of it is on disk."""
        place = self.root / folder
        paths = sorted(path for path in place.iterdir() if path.name != LISTING)
        summed = {file.name: file for file in known}
        files = [summed.get(path.name) or described(path) for path in paths]
        (place / LISTING).write_bytes(listing_of(files))
        for path in paths:
            flush(path, path)
        flush(place / LISTING, self.root.parent)
        return files

    @contextlib.contextmanager
    def _marking(self, folder: str) -> Iterator[None]:
        """Leave the folder's name where the next start finds it, if this block never ends."""
        mark = self._drafts / (_PROVISIONAL + folder.replace("/", "+"))
        mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)

    def _remove_unless_recorded(self, folder: str) -> None:
        """In doubt the folder stays, and `surfgrade verify` reports it."""
        with contextlib.suppress(DatabaseError), reading(self._data, as_stored=True) as database:
            if not database.execute("SELECT 1 FROM samples WHERE folder = ?", [folder]).fetchone():
                shutil.rmtree(self.root / folder, ignore_errors=True)


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y/%m/%d/%H%M%S}-{secrets.token_hex(4)}"


def provisional_folders(data: Path) -> set[str]:
    """Return the archive folders that are being added or replaced at this moment."""
    marks = (data / "incoming").glob(f"{_PROVISIONAL}[0-9]*+[0-9]*+[0-9]*+[0-9]*")
    return {mark.name.removeprefix(_PROVISIONAL).replace("+", "/") for mark in marks}


def folders_in(archive: Path) -> set[str]:
    """Return every sample's folder or link in an archive. No link is followed."""
    return {
        f"{day.relative_to(archive)}/{entry.name}"
        for day in archive.glob("[0-9]*/[0-9]*/[0-9]*/")
        for entry in day.glob("[0-9]*")
    }


def listing_of(files: Iterable[StoredFile]) -> bytes:
    """Return the content of the SHA256SUMS file for these files."""
    return "".join(f"{file.sha256}  {file.name}\n" for file in files).encode()


def flush(path: Path, top: Path) -> None:
    """Write a file or folder to disk, and each folder above it as far as `top`."""
    for each in [path, *(parent for parent in path.parents if parent.is_relative_to(top))]:
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_durably(
    source: Path, target: Path, tick: Callable[[], None] = lambda: None, sha256: str | None = None
) -> str:
    """Copy a file, read the copy back from its disk, put it in place and return its checksum.

    Raises OSError, and leaves `target` as it was, if the copy or a given `sha256` does not match.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.part")
    checksum = hashlib.sha256()
    try:
        with source.open("rb") as original, draft.open("wb") as copy:
            if not os.fstat(original.fileno()).st_mode & 0o077:
                draft.chmod(0o600)
            while block := original.read(BLOCK_BYTES):
                checksum.update(block)
                copy.write(block)
                tick()
            copy.flush()
            with contextlib.suppress(OSError):  # some shares do not allow it
                os.utime(draft, ns=(time.time_ns(), source.stat().st_mtime_ns))
            os.fsync(copy.fileno())
            os.posix_fadvise(copy.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if sha256 not in (None, checksum.hexdigest()):
            raise OSError(errno.EIO, "does not match its checksum", str(source))
        if sha256_of(draft) != checksum.hexdigest():
            raise OSError(errno.EIO, "reads back differently from what was written", str(target))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    flush(target.parent, target.parent)
    return checksum.hexdigest()


def described(path: Path) -> StoredFile:
    """Return a file's name, size and checksum."""
    return StoredFile(path.name, path.stat().st_size, sha256_of(path))


def sha256_of(path: Path) -> str:
    """Return a file's checksum in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(name: str) -> str:
    """Return as much of a user's file name as is harmless on any system, ending included."""
    kept = re.sub(r"[^A-Za-z0-9._-]", "_", name.rpartition("/")[2])[-100:]
    reserved = rf"(?i)\W|({LISTING}|con|prn|aux|nul|com\d|lpt\d)(\.|$)"
    return f"_{kept}" if re.match(reserved, kept) else kept
