"""Makes samples of files in the inbox: copies them into the archive, and queues them.

A writer may pause for longer than the station waits. When its file grows, the longer copy takes the
place of the first in the same sample. If that sample has ended by then, it is measured again.
"""

import posixpath
import re
from pathlib import Path

import structlog
from msgspec import structs

from surfgrade.analysis.errors import InputError, MissingField
from surfgrade.analysis.formats import datx
from surfgrade.daemon.lines.inbox.config import InboxLineConfig
from surfgrade.daemon.lines.inbox.copies import Copier, continues
from surfgrade.daemon.lines.inbox.file_kinds import readable
from surfgrade.daemon.lines.inbox.known_files import KnownFiles
from surfgrade.daemon.lines.inbox.stitch_sets import StitchSet
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.archive import LISTING, Deposit, safe_name, sha256_of
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

NAMED_EXPORT = re.compile(r"surfgrade-([0-9]{1,15})-[0-9a-f]{4}")  # as a trigger asks for it
_HEADER_BYTES = 4096  # two exports may have this much in common, and no more
_LATE_DATA_ALARM_S = 3600.0
log = structlog.get_logger()


class Importer:
    """Only the line's thread calls it.

    `take_file` and `take_stitch` return whether the `triggered` sample has got its files.
    """

    def __init__(
        self, config: InboxLineConfig, context: LineContext, folder: ExportFolder, known: KnownFiles
    ) -> None:
        self._config = config
        self._line = context.name
        self._database = context.database
        self._samples = context.samples
        self._archive = context.archive
        self._alarms = context.alarms
        self._clock = context.control.clock
        self._known = known
        self._copier = Copier(folder, context, config.inbox.patience_s)
        self._late_data_at: float | None = None

    def update_alarm(self) -> None:
        """Clear the alarm about a file that grew too late, once it has been shown for an hour."""
        raised_at = self._late_data_at
        if raised_at is not None and self._clock.monotonic() - raised_at >= _LATE_DATA_ALARM_S:
            self._alarms.clear("late_data", line=self._line)
            self._late_data_at = None

    def take_file(self, name: str, triggered: Sample | None = None) -> bool:
        """Make a sample of one file, unless it came before or continues an earlier sample."""
        draft = self._archive.new_draft()
        try:
            sha256 = self._copier.copy(name, draft)
            if sha256 is None or self._came_before({name: sha256}, triggered):
                return False
            if earlier := self._sample_continued_by(name, draft, sha256, triggered):
                self._continue(earlier, name, draft, sha256)
                return False
            self._deposit_file(name, draft, sha256, triggered)
        except InputError as error:
            self._refuse(name, triggered, error.cause)
        finally:
            draft.unlink(missing_ok=True)
        return True

    def take_stitch(self, found: StitchSet, triggered: Sample | None = None) -> bool:
        """Make one sample of a stitch's files, unless they came before."""
        drafts = {name: self._archive.new_draft() for name in found.names}
        checksums: dict[str, str] = {}
        try:
            for name, draft in drafts.items():
                try:
                    sha256 = self._copier.copy(name, draft)
                except InputError as error:
                    self._refuse(name, triggered, error.cause)
                    return True
                if sha256 is None:
                    return False
                checksums[name] = sha256
            if self._came_before(checksums, triggered):
                return False
            with self._archive.depositing() as folder:
                deposit = self._store_stitch(folder, drafts, checksums)
                self._queue_stitch(found, deposit, checksums, triggered)
            return True
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def _came_before(self, checksums: dict[str, str], triggered: Sample | None) -> bool:
        """A file under the name that a trigger has just given out cannot have been moved there."""
        is_asked_for = triggered is not None and bool(NAMED_EXPORT.match(min(checksums)))
        return self._known.came_before(checksums, may_have_moved=not is_asked_for)

    def _sample_continued_by(
        self, name: str, draft: Path, sha256: str, triggered: Sample | None
    ) -> Sample | None:
        known = self._known.imports.get(name)
        if not known or not known.sha256:
            return None
        earlier = self._samples.get(known.acquisition)
        if len(earlier.files) != 1 or earlier.is_stitch or earlier.is_moved:
            return None
        copy = self._archive.root / str(earlier.folder) / earlier.files[0].name
        if earlier.source.sha256 == sha256 or not copy.exists():
            return None
        is_awaited = not (triggered or earlier.regrading or earlier.state == "done")
        if earlier.state == "held" and is_awaited and datx.is_hdf5(copy):
            return earlier  # HDF5 rewrites the start of its file as it goes on
        has_data = earlier.was_measured or earlier.files[0].size > _HEADER_BYTES
        return earlier if (is_awaited or has_data) and continues(draft, copy) else None

    def _continue(self, earlier: Sample, name: str, draft: Path, sha256: str) -> None:
        if earlier.regrading or earlier.state == "done":
            self._measure_again(earlier, name, draft, sha256)
            return
        with self._archive.replacing(earlier.folder), self._archive.depositing() as folder:
            stored = self._archive.keep(draft, folder, safe_name(name), sha256)
            deposit = Deposit(Source(readable(name), sha256), folder, [stored])
            with self._database.transaction():
                is_queued = self._samples.queue(earlier, deposit, self._config.sample_input())
                if is_queued:
                    self._known.record(name, sha256, earlier.acquisition)
            if not is_queued:  # it ended a moment ago, so the next scan has it measured again
                self._archive.discard(folder)

    def _measure_again(self, earlier: Sample, name: str, draft: Path, sha256: str) -> None:
        """The first copy stays in the archive, because the sample's first event refers to it."""
        subfolder = f"grown-{sha256[:8]}"
        folder = str(earlier.folder)
        stored = self._archive.keep(draft, f"{folder}/{subfolder}", safe_name(name), sha256)
        stored = structs.replace(stored, name=f"{subfolder}/{stored.name}")
        deposit = Deposit(Source(readable(name), sha256), folder, [stored])
        with self._database.transaction():
            self._samples.reopen_with(earlier, deposit)
            self._known.record(name, sha256, earlier.acquisition)
        cause = f"The file is {readable(name)}."
        self._alarms.activate("late_data", "file_grew", cause, line=self._line, sample=earlier)
        self._late_data_at = self._clock.monotonic()

    def _deposit_file(self, name: str, draft: Path, sha256: str, triggered: Sample | None) -> None:
        with self._archive.depositing() as folder:
            stored = self._archive.keep(draft, folder, safe_name(name), sha256)
            deposit = Deposit(Source(readable(name), sha256), folder, [stored])
            with self._database.transaction():
                sample = self._queue(name, deposit, triggered)
                self._known.record(name, sha256, sample.acquisition)
        log.info("imported", sample_id=sample.sample_id, file=deposit.source.name)

    def _store_stitch(self, folder: str, drafts: dict[str, Path], sums: dict[str, str]) -> Deposit:
        stored: dict[str, StoredFile] = {}  # by name without case, as some file systems see it
        for number, (name, draft) in enumerate(drafts.items()):
            kept = safe_name(name)
            while kept.casefold() in stored:
                kept = safe_name(f"{Path(kept).stem}-{number}.datx")
            stored[kept.casefold()] = StoredFile(kept, draft.stat().st_size, sums[name])
            draft.replace(self._archive.root / folder / kept)
        files = self._archive.seal(folder, stored.values())
        source_name = readable(posixpath.commonpath(list(drafts)) or min(drafts))
        sha256 = files[0].sha256
        if len(files) > 1:
            sha256 = sha256_of(self._archive.root / folder / LISTING)
        return Deposit(Source(source_name, sha256), folder, files)

    def _queue_stitch(
        self, found: StitchSet, deposit: Deposit, sums: dict[str, str], triggered: Sample | None
    ) -> None:
        name = deposit.source.name
        with self._database.transaction():
            sample = self._queue(min(sums), deposit, triggered)
            for file, sha256 in sums.items():
                self._known.record(file, sha256, sample.acquisition)
            if len(sums) == 1:  # a worker would take it for an ordinary sample
                lack = MissingField(1, self._config.fields)
                self._samples.fail(sample, lack.code, f"{name}: {lack}")
            elif found.is_mixed:
                self._samples.fail(
                    sample,
                    MissingField.code,
                    f"{name}: these fields seem to come from several incomplete stitches: "
                    "measure them again, and save each stitch into a folder of its own",
                )
        log.info("imported", sample_id=sample.sample_id, file=name, files=len(sums))

    def _queue(self, name: str, deposit: Deposit, triggered: Sample | None) -> Sample:
        """If the trigger was cancelled a moment ago, the files become a sample of their own."""
        settings = self._config.sample_input(file_count=len(deposit.files))
        sample = self._samples.queue(triggered, deposit, settings) if triggered else None
        sample = sample or self._samples.queue(self._accept(name), deposit, settings)
        assert sample
        return sample

    def _refuse(self, name: str, triggered: Sample | None, cause: str) -> None:
        """The file is still tried in each scan, but it fails only once."""
        if not triggered and self._known.was_refused(name):
            return
        with self._database.transaction():
            sample = triggered or self._accept(name)
            self._samples.take(sample, readable(name))
            self._samples.fail(sample, "bad_input", f"{readable(name)}: {cause}")
            self._known.record(name, None, sample.acquisition)

    def _accept(self, name: str) -> Sample:
        """The export of a check for drift is no product, even if it comes after that has failed."""
        named = NAMED_EXPORT.match(name)
        if named and (artefact := self._samples.reference_of(int(named[1]))):
            return self._samples.accept(Trigger(self._line), reference=artefact)
        return self._samples.accept_file(self._line, self._lot_of(name))

    def _lot_of(self, name: str) -> str | None:
        """A stitch may be named by its folder alone, which is then not the folder of a lot."""
        folder, separator, _ = readable(name).partition("/")
        return folder.strip() or None if separator and self._config.inbox.lot_folders else None
