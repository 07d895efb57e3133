"""Checks stored data: the database, the chain of records, and every file's checksum."""

import contextlib
import errno
import hashlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from surfgrade.daemon.store import inspection
from surfgrade.daemon.store.archive import (
    LISTING,
    folders_in,
    listing_of,
    provisional_folders,
    safe_name,
    sha256_of,
)
from surfgrade.daemon.store.chain_check import KeptHead, check_chain
from surfgrade.daemon.store.database import FILE_NAME, DatabaseDamaged
from surfgrade.daemon.store.inspection import ArchivedSample
from surfgrade.protocols.events import Head

_PAGE = 200
_THREADS = 4
_FAULTS_OF_THE_TARGET = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # every other copy would fail too


@dataclass(slots=True)
class Tally:
    """What `verify`, `backup` or `restore` has dealt with, and the faults that it has met."""

    events: int = 0
    samples: int = 0  # that have raw files
    files: int = 0  # that were read
    bytes: int = 0
    faults: list[str] = field(default_factory=list)
    head: Head | None = None  # of the chain of records
    log_notes: list[str] = field(default_factory=list)  # when the log was upgraded or restored

    def add(self, other: "Tally") -> None:
        """Count another tally into this one."""
        self.events += other.events
        self.samples += other.samples
        self.files += other.files
        self.bytes += other.bytes
        self.faults += other.faults
        self.head = other.head or self.head
        self.log_notes += other.log_notes


@dataclass(frozen=True, slots=True)
class ArchivedFile:
    """A file that a sample's folder has, or should have."""

    folder: str  # within the archive
    name: str  # within the folder
    sha256: str | None  # None if no checksum was ever stored

    def within(self, archive: Path) -> Path:
        """Return its path in that archive."""
        return archive / self.folder / self.name


# Returns the number of bytes that it has read, or None if it has not read the file.
FileAction = Callable[[ArchivedFile], int | None]


def verify(data: Path, kept: Sequence[KeptHead] = ()) -> Tally:
    """Check a station, which may be running. Its records must still lead to each kept head."""
    try:
        tally = check_database_and_records(data, kept)
    except DatabaseDamaged as error:
        return Tally(faults=[str(error)])
    archive = data / "archive"
    samples = (sample for sample in inspection.archived_samples(data) if not sample.is_deleted)
    tally.add(for_each_file(samples, archive, lambda file: check_file(file, archive), live=data))
    tally.faults += [
        f"{archive / folder}: the database knows no sample with this folder. If the database is "
        "older than the archive, put the newer one back. Otherwise move this folder away."
        for folder in sorted(_unknown_folders(data))
    ]
    return tally


def check_database_and_records(
    data: Path, kept: Sequence[KeptHead] = (), key_folder: Path | None = None
) -> Tally:
    """Make both checks at the same time, since each reads the whole database."""
    with ThreadPoolExecutor(1) as pool:
        of_database = pool.submit(check_database, data)
        tally = check_records(data, kept, key_folder)
        tally.add(of_database.result())
    return tally


def check_database(data: Path) -> Tally:
    """Check the database file, and that its log is whole."""
    events, faults = inspection.check_database(data)
    return Tally(events=events, faults=[f"{data / FILE_NAME}: {fault}" for fault in faults])


def check_records(
    data: Path, kept: Sequence[KeptHead] = (), key_folder: Path | None = None
) -> Tally:
    """Check that no record was changed after it was stored: see `check_chain`."""
    report = check_chain(data, kept, key_folder)
    faults = [f"{data / FILE_NAME}: {fault}" for fault in report.faults]
    return Tally(faults=faults, head=report.head, log_notes=report.notes)


def check_file(file: ArchivedFile, archive: Path) -> int:
    """Read a file and return its size. Raises OSError if it is missing or damaged."""
    path = file.within(archive)
    if file.sha256 not in (sha256_of(path), None):
        raise OSError(errno.EIO, "does not match its checksum", str(path))
    return path.stat().st_size


def for_each_file(
    samples: Iterable[ArchivedSample], archive: Path, act: FileAction, live: Path | None = None
) -> Tally:
    """Act on each file of the samples, on several threads. An OSError counts as a fault.

    `live` is the data of a station that may be running. A folder that this station is still
    filling, or has given up meanwhile, has no faults.
    """

    def visit(sample: ArchivedSample) -> Tally:
        found = Tally(samples=1)
        for file in _expected_files(sample, archive):
            try:
                size = act(file)
            except OSError as error:
                if error.errno in _FAULTS_OF_THE_TARGET:
                    raise
                path = error.filename or file.within(archive)
                found.faults.append(f"{path}: {error.strerror} (sample {sample.sample_id})")
                continue
            if size is not None:
                found.files += 1
                found.bytes += size
        if found.faults and sample.is_being_captured:
            return Tally()
        if found.faults and live and inspection.has_given_up_folder(live, sample):
            return Tally()
        return found

    tally = Tally()
    remaining = iter(samples)
    with ThreadPoolExecutor(_THREADS) as pool:
        while page := list(islice(remaining, _PAGE)):
            for found in pool.map(visit, page):
                tally.add(found)
    return tally


def names_in(folder: Path) -> list[str]:
    """Return the names of the files in a folder and below it, without hidden drafts."""
    try:
        paths = [path for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    except OSError:  # the files that the database names will then be reported as missing
        return []
    return [path.relative_to(folder).as_posix() for path in paths]


def _expected_files(sample: ArchivedSample, archive: Path) -> list[ArchivedFile]:
    """What is in its folder, what the listings there name, and above all what the database does."""
    place = archive / sample.folder
    checksums: dict[str, str | None] = dict.fromkeys(names_in(place))
    for listing in [name for name in checksums if Path(name).name == LISTING]:
        with contextlib.suppress(OSError):
            for line in (place / listing).read_text(errors="replace").splitlines():
                sha256, _, name = line.partition("  ")
                if name and safe_name(name) == name:
                    checksums[listing.removesuffix(LISTING) + name] = sha256
    checksums.update({file.name: file.sha256 for file in sample.files})
    if any("/" in file.name for file in sample.files):
        pass  # its file grew, and the top listing is that of the first copy
    elif [sample.source_sha256] == [file.sha256 for file in sample.files]:
        checksums[LISTING] = hashlib.sha256(listing_of(sample.files)).hexdigest()
    elif sample.source_sha256:  # that of several files is the checksum of their listing
        checksums[LISTING] = sample.source_sha256
    return [ArchivedFile(sample.folder, name, sha256) for name, sha256 in checksums.items()]


def _unknown_folders(data: Path) -> set[str]:
    """The order of the steps lets a running station add and replace folders meanwhile."""
    archive = data / "archive"
    unknown = folders_in(archive)
    unknown -= provisional_folders(data)
    unknown -= inspection.recorded_folders(data)
    unknown -= provisional_folders(data)
    return {folder for folder in unknown if (archive / folder).exists()}
