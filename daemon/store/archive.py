"""The raw files of every sample: one folder each, with a listing that `sha256sum -c` checks."""

import contextlib
import errno
import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

LISTING = "SHA256SUMS"
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Deposit:
    source: Source
    folder: str  # within the archive
    files: list[StoredFile]  # those that a worker needs


class Archive:
    def __init__(self, data: Path) -> None:
        self.root, self._drafts = data / "archive", data / "incoming"
        for copies in (self._drafts, data / "scratch"):  # whose originals are elsewhere
            shutil.rmtree(copies, ignore_errors=True)
        self._drafts.mkdir(exist_ok=True)
        self.root.mkdir(exist_ok=True)

    def new_draft(self) -> Path:
        """A place for a copy that may yet be dropped. It is on the archive's volume."""
        return self._drafts / secrets.token_hex(8)

    def new_folder(self) -> str:
        folder = f"{datetime.now(UTC):%Y/%m/%d/%H%M%S}-{secrets.token_hex(4)}"
        (self.root / folder).mkdir(parents=True)
        return folder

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
        listing = "".join(f"{file.sha256}  {file.name}\n" for file in files)
        (place / LISTING).write_text(listing, encoding="utf-8")
        for path in paths:
            flush(path, path)
        flush(place / LISTING, self.root.parent)
        return files


def flush(path: Path, top: Path) -> None:
    """To disk: the file or folder, and each folder above it as far as `top`."""
    for each in [path, *(parent for parent in path.parents if parent.is_relative_to(top))]:
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_durably(
    source: Path, target: Path, tick: Callable[[], None] = lambda: None, sha256: str | None = None
) -> str:
    """Returns the checksum, once the copy has been read back from its disk and is in place.

    Raises OSError, and leaves `target` as it was, if the copy or a given `sha256` does not match.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, checksum = target.with_name(f".{target.name}.part"), hashlib.sha256()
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
    return StoredFile(path.name, path.stat().st_size, sha256_of(path))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(name: str) -> str:
    """As much of a user's file name as is harmless on any system, ending included."""
    kept = re.sub(r"[^A-Za-z0-9._-]", "_", name.rpartition("/")[2])[-100:]
    reserved = rf"(?i)\W|({LISTING}|con|prn|aux|nul|com\d|lpt\d)(\.|$)"
    return f"_{kept}" if re.match(reserved, kept) else kept
