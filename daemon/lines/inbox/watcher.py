"""Taking files from the inbox into the archive, each once and each whole.

A file is a new sample unless its name last came with the same content, and did not fail. A writer
may pause for longer than a file takes to settle; then the copy reads as unfinished and is held. If
the file grows, the longer copy takes its place in the same sample. If not, the sample fails.

The files of a stitch are taken together, and only once all have held still for that long pause.
"""

import hashlib
import os
import posixpath
import re
from collections.abc import Container, Iterator
from pathlib import Path

import structlog

from surfgrade.analysis.errors import InputError, MissingField, UnfinishedFile, blaming
from surfgrade.daemon.lines.inbox.config import InboxLineConfig
from surfgrade.daemon.lines.inbox.stitch_sets import StitchSet, may_be_field, stitch_sets
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.archive import (
    BLOCK_BYTES,
    LISTING,
    Deposit,
    safe_name,
    sha256_of,
)
from surfgrade.daemon.store.imports import Import, Imports
from surfgrade.daemon.store.samples import Sample
from surfgrade.drivers.devices import DeviceError
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

NAMED_EXPORT = re.compile(r"surfgrade-([0-9]{1,15})-[0-9a-f]{4}")  # as a trigger asks for it
MAX_FILE_BYTES = 8 << 30
_SCAN_PAUSE_S = 0.1
_ZERO_TAIL_BYTES = 4096
log = structlog.get_logger()


class Inbox:
    """One line's watched folder. Only that line's thread calls it."""

    def __init__(self, config: InboxLineConfig, context: LineContext) -> None:
        self._config = config
        self._line = context.name
        self._database = context.database
        self._samples = context.samples
        self._archive = context.archive
        self._alarms = context.alarms
        self._disk = context.disk
        self._tick = context.control.tick
        self._clock = context.control.clock
        self._imports = Imports(context.database, context.name)
        self._patience_s = config.inbox.patience_s
        self._next_scan = 0.0
        self.folder = ExportFolder(
            config.watched_folder, config.inbox.settle_s, self._clock.monotonic
        )
        self.fault: str | None = None

    def scan(self, now: bool = False) -> bool:
        """Whether there is a fresh listing. A large or slow folder is listed less often."""
        if not now and self._clock.monotonic() < self._next_scan:
            return False
        started, fault = self._clock.monotonic(), None
        try:
            self.folder.scan()
            self._imports.forget_all_but(self.folder.stamps)
        except OSError as error:
            fault = f"cannot list the inbox, {self.folder.path}: {error.strerror}"
        self._next_scan = started + _SCAN_PAUSE_S + 10 * (self._clock.monotonic() - started)
        if fault:
            self._alarms.activate("inbox", DeviceError.code, fault, line=self._line)
        else:
            self._alarms.clear("inbox", line=self._line)
        self.fault = fault
        return fault is None

    def take_settled(self, except_for: Container[str] = ()) -> None:
        stamps = self.folder.stamps
        waiting = {n: stamps[n] for n in stamps if not self.is_taken(n) and n not in except_for}
        if (fields := self._config.fields) > 1:
            parts = [n for n in waiting if may_be_field(n) and not self._was_refused(n)]
            taken_out = {name: waiting.pop(name) for name in parts}
            for found in stitch_sets(taken_out, fields, self._config.stitch_gap_s):
                self.take_stitch(found)
        for name in sorted(waiting, key=lambda name: (stamps[name].modified_ns, name)):
            self._tick()
            if self.folder.is_settled(name):
                self.take(name)
        for sample in self._samples.in_state("held", self._line):
            if not self._may_yet_grow(self._imports.name_of(sample.acquisition)):
                self._samples.fail(sample, UnfinishedFile.code, str(sample.held_for))

    def take(self, name: str, triggered: Sample | None = None) -> bool:
        """Whether the file has now been dealt with, as the triggered sample's if there is one."""
        if self.is_taken(name):
            return False
        draft = self._archive.new_draft()
        try:
            sha256 = self._true_copy(name, draft)
            return sha256 is not None and self._deposit(name, draft, sha256, triggered)
        except InputError as error:
            return self._refuse(name, triggered, error.cause)
        finally:
            draft.unlink(missing_ok=True)

    def take_stitch(self, found: StitchSet, triggered: Sample | None = None) -> bool:
        """As `take`. A file that comes alone and unasked for is an ordinary sample."""
        names, gap_s = found.names, 0 if found.is_closed else self._config.stitch_gap_s
        is_still = min(map(self.folder.still_for_s, names)) >= max(gap_s, self._patience_s)
        if not is_still or not all(map(self.folder.is_settled, names)):
            return False
        if all(map(self.is_taken, names)):
            return False
        if len(names) == 1 and not triggered:
            return self.take(names[0])
        drafts, checksums = {name: self._archive.new_draft() for name in names}, {}
        try:
            for name, draft in drafts.items():
                try:
                    if not (sha256 := self._true_copy(name, draft)):
                        return False
                except InputError as error:
                    return self._refuse(name, triggered, error.cause)
                checksums[name] = sha256
            return self._deposit_stitch(drafts, checksums, triggered)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def is_taken(self, name: str) -> bool:
        """Whether the file, as last listed, is in the archive."""
        known = self._imports.get(name)
        return bool(known and known.sha256 and known.stamp == self.folder.stamps[name])

    def _may_yet_grow(self, name: str | None) -> bool:
        if name is None or name not in self.folder.stamps:
            return False
        return not self.is_taken(name) or self.folder.still_for_s(name) < self._patience_s

    def _was_refused(self, name: str) -> bool:
        known = self._imports.get(name)
        return bool(known and not known.sha256 and known.stamp == self.folder.stamps[name])

    def _true_copy(self, name: str, draft: Path) -> str | None:
        """Its checksum, or None if it is too early. Raises InputError if waiting has not helped."""
        if self.folder.stamps[name].size > MAX_FILE_BYTES:
            raise InputError(f"above the limit of {MAX_FILE_BYTES >> 30} GiB")
        if not self._disk.has_room(self.folder.stamps[name].size):
            return None
        is_late, path = self.folder.still_for_s(name) >= self._patience_s, self.folder.path / name
        try:
            with blaming(name):
                if not is_late and _ends_in_zeros(path):
                    return None
            sha256 = self._copy(path, draft)
            with blaming(name):  # a share can report an old size and time, so it is read again
                is_true = sha256_of(path) == sha256 and self.folder.is_unchanged(name)
        except InputError as error:
            # A Windows writer can deny readers until it has finished, and a share can drop out.
            if is_late and os.path.lexists(path):
                raise InputError(f"cannot be read: {error.cause}") from error
            return None
        return sha256 if is_true else None

    def _copy(self, path: Path, draft: Path) -> str:
        """A failure to read is the file's fault, an InputError; one to write is the station's."""

        def blocks() -> Iterator[bytes]:
            with blaming(path), path.open("rb") as source:
                yield from iter(lambda: source.read(BLOCK_BYTES), b"")

        checksum = hashlib.sha256()
        with draft.open("wb") as target:
            for block in blocks():
                target.write(block)
                checksum.update(block)
                self._tick()
        return checksum.hexdigest()

    def _deposit(self, name: str, draft: Path, sha256: str, triggered: Sample | None) -> bool:
        if self._came_before({name: sha256}):
            return False
        known = self._imports.get(name)
        earlier = self._samples.get(known.acquisition) if known and not triggered else None
        if earlier and (earlier.state == "done" or not _starts_with(draft, self._file_of(earlier))):
            earlier = None
        settings = self._config.sample_input()
        archive = self._archive
        with archive.replacing(earlier.folder if earlier else None), archive.depositing() as folder:
            stored = archive.keep(draft, folder, safe_name(name), sha256)
            deposit = Deposit(Source(_readable(name), sha256), folder, [stored])
            with self._database.transaction():
                sample = self._samples.queue(earlier, deposit, settings) if earlier else None
                if sample is None:
                    sample = self._samples.queue(triggered or self._accept(name), deposit, settings)
                assert sample
                self._record(name, sha256, sample.acquisition)
        log.info("imported", sample_id=sample.sample_id, file=deposit.source.name)
        return True

    def _deposit_stitch(
        self, drafts: dict[str, Path], checksums: dict[str, str], triggered: Sample | None
    ) -> bool:
        if self._came_before(checksums):
            return False
        with self._archive.depositing() as folder:
            self._store_stitch(folder, drafts, checksums, triggered)
        return True

    def _store_stitch(
        self,
        folder: str,
        drafts: dict[str, Path],
        checksums: dict[str, str],
        triggered: Sample | None,
    ) -> None:
        taken: set[str] = set()
        known = []
        for number, (name, draft) in enumerate(drafts.items()):
            kept = safe_name(name)
            while kept.casefold() in taken:
                kept = safe_name(f"{Path(kept).stem}-{number}.datx")
            taken.add(kept.casefold())
            known.append(StoredFile(kept, draft.stat().st_size, checksums[name]))
            draft.replace(self._archive.root / folder / kept)
        files, first = self._archive.seal(folder, known), min(drafts)
        source_name = _readable(posixpath.commonpath(list(drafts)) or first)
        source = Source(source_name, sha256_of(self._archive.root / folder / LISTING))
        with self._database.transaction():
            sample = self._samples.queue(
                triggered or self._accept(first),
                Deposit(source, folder, files),
                self._config.sample_input(file_count=len(files)),
            )
            assert sample
            for name, sha256 in checksums.items():
                self._record(name, sha256, sample.acquisition)
            if len(files) == 1:  # which a worker would take for an ordinary sample
                lack = MissingField(1, self._config.fields)
                self._samples.fail(sample, lack.code, f"{source_name}: {lack}")
        log.info("imported", sample_id=sample.sample_id, file=source_name, files=len(files))

    def _came_before(self, checksums: dict[str, str]) -> bool:
        """If so, the files' new times are noted, so that they are not read again."""
        before = {name: known for name in checksums if (known := self._imports.get(name))}
        if checksums != {name: known.sha256 for name, known in before.items()} or any(
            self._samples.has_failed(known.acquisition) for known in before.values()
        ):
            return False
        log.info("same file again, not a new sample", file=_readable(min(checksums)))
        for name, known in before.items():
            self._record(name, known.sha256, known.acquisition)
        return True

    def _refuse(self, name: str, triggered: Sample | None, cause: str) -> bool:
        known = self._imports.get(name)
        if triggered or not known or known.stamp != self.folder.stamps[name]:
            with self._database.transaction():
                sample = triggered or self._accept(name)
                self._samples.take(sample, _readable(name))
                self._samples.fail(sample, "bad_input", f"{_readable(name)}: {cause}")
                self._record(name, None, sample.acquisition)
        return True

    def _accept(self, name: str) -> Sample:
        """The export of a check for drift is no product, even if it comes after that has failed."""
        named = NAMED_EXPORT.match(name)
        if named and (artefact := self._samples.reference_of(int(named[1]))):
            return self._samples.accept(Trigger(self._line), reference=artefact)
        return self._samples.accept_file(self._line)

    def _record(self, name: str, sha256: str | None, acquisition: int) -> None:
        self._imports.record(name, Import(self.folder.stamps[name], sha256, acquisition))

    def _file_of(self, sample: Sample) -> Path:
        return self._archive.root / str(sample.folder) / sample.files[0].name


def _readable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _ends_in_zeros(path: Path) -> bool:
    """As does a file whose writer reserved its length. In most formats that reads as heights."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _ZERO_TAIL_BYTES))
        return file.read() == bytes(_ZERO_TAIL_BYTES)


def _starts_with(whole: Path, start: Path) -> bool:
    """Zeros at the end of `start` do not count: a writer may reserve its length first."""
    with whole.open("rb") as longer, start.open("rb") as shorter:
        while block := shorter.read(BLOCK_BYTES):
            if block != (other := longer.read(len(block))):
                rest = iter(lambda: shorter.read(BLOCK_BYTES), b"")
                return other.startswith(block.rstrip(b"\0")) and not any(
                    b.strip(b"\0") for b in rest
                )
    return True
