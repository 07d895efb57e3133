"""Watches one line's inbox, and has each new file taken once and whole."""

from collections.abc import Callable, Collection, Container
from functools import partial

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.daemon.lines.inbox.completeness import Completeness
from surfgrade.daemon.lines.inbox.config import InboxLineConfig
from surfgrade.daemon.lines.inbox.file_kinds import FileKind, is_companion
from surfgrade.daemon.lines.inbox.grids import Place
from surfgrade.daemon.lines.inbox.importer import Importer
from surfgrade.daemon.lines.inbox.known_files import KnownFiles
from surfgrade.daemon.lines.inbox.stitch_sets import StitchSet, may_be_field, stitch_sets
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.drivers.devices import DeviceError
from surfgrade.drivers.export_folder import ExportFolder, Stamp

_SCAN_PAUSE_S = 0.1
_PAUSE_PER_SCAN_TIME = 4  # so that a large or slow folder is listed less often
_LONGEST_PAUSE_S = 2.0
_TURN_S = 0.5  # of taking files, after which triggers get their turn
_NOTES_EVERY_S = 2.0


class Inbox:
    """One line's watched folder. Only that line's thread calls it."""

    def __init__(self, config: InboxLineConfig, context: LineContext) -> None:
        self._config = config
        self._line = context.name
        self._samples = context.samples
        self._alarms = context.alarms
        self._control = context.control
        self._clock = context.control.clock
        self.folder = ExportFolder(
            config.watched_folder, config.inbox.settle_s, self._clock.monotonic, self._control.tick
        )
        self.waiting: set[str] = set()  # the files that have not been dealt with yet
        self.fault: DeviceError | None = None  # why the last scan failed
        self._known = KnownFiles(config.inbox, context, self.folder)
        self._completeness = Completeness(config.inbox, context, self.folder, self._known.imports)
        self._importer = Importer(config, context, self.folder, self._known)
        self._unsorted: set[str] = set()  # changed, and not yet compared with the records
        self._places: dict[tuple[str, Stamp], Place | None] = {}
        self._next_scan = 0.0
        self._last_scan_s = 0.0
        self._next_notes = 0.0

    def poll(self) -> None:
        """Scan the folder if that is due, and take the files that are ready."""
        with self._control.reading_inbox():
            if self.scan():
                self.take_ready()

    def scan(self, *, everything: bool = False) -> bool:
        """Update `waiting` if a scan is due, or if `everything` is asked for. Says if it has."""
        started = self._clock.monotonic()
        if not everything and started < self._next_scan:
            return False
        try:
            self._unsorted |= self.folder.scan(self.waiting, everything=everything)
        except OSError as error:
            cause = f"cannot list the inbox, {self.folder.path}"
            self.fault = DeviceError(cause, source="inbox", detail=str(error))
            self._alarms.activate("inbox", self.fault.code, cause, line=self._line, detail=error)
        else:
            self.fault = None
            self._alarms.clear("inbox", line=self._line)
        now = self._clock.monotonic()
        # One slow scan is no reason to pause: it has listed a large folder that got a new file.
        pause_s = _SCAN_PAUSE_S + _PAUSE_PER_SCAN_TIME * min(now - started, self._last_scan_s)
        self._last_scan_s = now - started
        self._next_scan = now + min(pause_s, _LONGEST_PAUSE_S)
        if self.fault:
            return False
        self._update_waiting()
        return True

    def take_ready(self, except_for: Container[str] = ()) -> None:
        """Make samples of the files that are ready, oldest first, for one turn."""
        turn_ends = self._clock.monotonic() + _TURN_S
        names = {name for name in self.waiting if name not in except_for}
        in_stitches = self.fields_among(names)
        steps: list[Callable[[], bool]] = [
            partial(self.take_stitch, found) for found in self.stitch_sets(in_stitches)
        ]
        singles = sorted(names - in_stitches, key=lambda n: (self.folder.stamps[n].modified_ns, n))
        steps += [partial(self.take_file, name) for name in singles]
        for step in steps:
            count = len(self.waiting)
            self._control.tick()
            step()
            if len(self.waiting) < count and self._clock.monotonic() > turn_ends:
                return
        self._fail_files_that_stay_unfinished()

    def kind_of(self, name: str) -> FileKind:
        """Return what a settled file holds."""
        return self._completeness.inspect(name).kind

    def take_file(self, name: str, triggered: Sample | None = None) -> bool:
        """Take a file if it is ready. Returns whether the triggered sample has got it."""
        if name not in self.folder.stamps or not self._completeness.is_ready(name):
            return False
        lines = self._completeness.inspect(name).lines
        is_ours = self._importer.take_file(name, triggered)
        if self._known.is_taken(name):
            self.waiting.discard(name)
            if lines:
                self._known.imports.note_text_lines(lines)
        return is_ours

    def fields_among(self, names: Collection[str]) -> set[str]:
        """Return the files that may be parts of a stitch."""
        if self._config.fields == 1:
            return set()
        return {name for name in names if may_be_field(name) and not self._known.was_refused(name)}

    def stitch_sets(self, names: Collection[str]) -> list[StitchSet]:
        """Group the files that may be parts of a stitch."""
        stamps = {name: self.folder.stamps[name] for name in names}
        gap_s = self._config.stitch_gap_s
        return list(stitch_sets(stamps, self._place_of, fields=self._config.fields, gap_s=gap_s))

    def take_stitch(self, found: StitchSet, triggered: Sample | None = None) -> bool:
        """As `take_file`. All of its files must have been still for `patience_s`."""
        if not self._are_still(found.names, self._config.inbox.patience_s):
            return False
        if not self._are_still(found.open_with, self._config.stitch_gap_s):
            return False
        if not all(map(self._completeness.is_ready, found.names)):
            return False
        first = found.names[0]
        if len(found.names) == 1 and not triggered and self._place_of(first) is None:
            return self.take_file(first)  # without a stage position it is no field
        is_ours = self._importer.take_stitch(found, triggered)
        self.waiting -= {name for name in found.names if self._known.is_taken(name)}
        return is_ours

    def _update_waiting(self) -> None:
        stamps = self.folder.stamps
        changed = self._unsorted & stamps.keys()
        new = self._known.new_among(changed)
        self._unsorted = set()
        self.waiting = ((self.waiting - changed) | new) & stamps.keys()
        for name in [name for name in self.waiting if is_companion(self.folder.path, name, stamps)]:
            self._known.pass_over_companion(name)
            self.waiting.remove(name)
        self._places = {key: place for key, place in self._places.items() if key[0] in self.waiting}
        self._completeness.begin_scan(self.waiting)
        self._importer.update_alarm()
        if self._clock.monotonic() >= self._next_notes:
            self._next_notes = self._clock.monotonic() + _NOTES_EVERY_S
            self._known.update_notes()

    def _are_still(self, names: Collection[str], duration_s: float) -> bool:
        folder = self.folder
        return all(n in folder.stamps and folder.still_for_s(n) >= duration_s for n in names)

    def _place_of(self, name: str) -> Place | None:
        """The file is read in a child process, which a damaged file may crash or hang."""
        if not self.folder.is_settled(name):
            return None
        key = (name, self.folder.stamps[name])
        if key not in self._places:
            self._control.tick()
            self._places[key] = self._read_place(name)
        return self._places[key]

    def _read_place(self, name: str) -> Place | None:
        try:
            field = read_surface(self.folder.path / name, self._config.inbox.pitch_um)
        except InputError:
            return None  # the worker reports the cause
        if not isinstance(field, HeightMap) or not field.stage_um or not field.pitch_um:
            return None
        rows, columns = field.heights_um.shape
        size_um = (round(rows * field.pitch_um[0], 3), round(columns * field.pitch_um[1], 3))
        return Place(stage_um=field.stage_um, size_um=size_um)

    def _fail_files_that_stay_unfinished(self) -> None:
        for sample in self._samples.in_state("held", self._line):
            files = self._known.imports.of_sample(sample.acquisition)
            if not any(self._may_yet_grow(file.name) for file in files):
                self._samples.fail(sample, UnfinishedFile.code, str(sample.held_for))

    def _may_yet_grow(self, name: str) -> bool:
        if name not in self.folder.stamps:
            return False
        if name in self.waiting or self.folder.still_for_s(name) < self._config.inbox.patience_s:
            return True
        return self._completeness.has_writer(name)
