"""Whether a file in the inbox is complete, or its writer may only have paused.

Most formats state their length, so a worker notices a cut file, and its sample is held. But the
first rows of a text export read as a smaller surface. Such a file needs more proof:

- No program that we can see has it open for writing.
- It ends with a whole line and has as many lines as the last text export: it is taken at once.
- It ends with a whole line and has more lines than that: it waits for `patience_s`. The first
  export of all must have at least as many rows as columns.
- Anything else waits for `text_patience_s`, as does an HDF5 file that is marked as open.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from surfgrade.analysis.formats import datx
from surfgrade.daemon.lines.inbox.config import InboxConfig
from surfgrade.daemon.lines.inbox.file_kinds import FileKind, kind_of, readable
from surfgrade.daemon.lines.inbox.writers import files_being_written
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.archive import BLOCK_BYTES
from surfgrade.daemon.store.imports import Imports
from surfgrade.drivers.export_folder import ExportFolder, Stamp

MAX_FILE_BYTES = 8 << 30
_OPEN_TOO_LONG_S = 120.0
_LEAST_GRID_COLUMNS = 8  # with fewer it is a list of points, whose shape says nothing
_CELL_SEPARATORS = re.compile(rb"[\s;]+")


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    """What one look at a settled file has shown."""

    stamp: Stamp
    kind: FileKind
    is_open_hdf5: bool = False
    lines: int | None = None  # of a text export that ends with a whole line
    columns: int = 0  # in its last line


class Completeness:
    """Judges the files of one inbox. Only the line's thread calls it."""

    def __init__(
        self, config: InboxConfig, context: LineContext, folder: ExportFolder, imports: Imports
    ) -> None:
        self._config = config
        self._line = context.name
        self._alarms = context.alarms
        self._control = context.control
        self._folder = folder
        self._imports = imports
        self._inspections: dict[str, Inspection] = {}
        self._being_written: set[str] | None = None  # found at most once for each scan
        self._kept_open: set[str] = set()
        self._doubted: set[str] = set()

    def begin_scan(self, waiting: Collection[str]) -> None:
        """Report why files had to wait in the last scan, and forget those that wait no more."""
        if self._kept_open:
            cause = f"The file is {readable(min(self._kept_open))}."
            self._alarms.activate("writer", "file_open", cause, line=self._line)
        else:
            self._alarms.clear("writer", line=self._line)
        if self._doubted:
            self._control.notes["incomplete"] = (
                f"{readable(min(self._doubted))} may be incomplete. It is taken once it has not "
                f"changed for {self._config.text_patience_s:g} s (inbox.text_patience_s)."
            )
        else:
            self._control.notes.pop("incomplete", None)
        self._kept_open = set()
        self._doubted = set()
        self._being_written = None
        self._inspections = {n: each for n, each in self._inspections.items() if n in waiting}

    def inspect(self, name: str) -> Inspection:
        """Look at a settled file, or recall the last look if the file has not changed since."""
        stamp = self._folder.stamps[name]
        known = self._inspections.get(name)
        if known and known.stamp == stamp:
            return known
        try:
            self._inspections[name] = self._inspection_of(self._folder.path / name, stamp)
        except OSError:  # it may be locked for the moment
            return Inspection(stamp=stamp, kind=kind_of(self._folder.path / name))
        return self._inspections[name]

    def is_ready(self, name: str) -> bool:
        """Tell whether the file may be copied now."""
        if not self._folder.is_settled(name):
            return False
        found = self.inspect(name)
        if found.kind.states_length and not found.is_open_hdf5:
            return True
        if self._folder.still_for_s(name) < self._wait_s(name, found):
            return False
        return not self.has_writer(name)

    def has_writer(self, name: str) -> bool:
        """Tell whether a program on this machine has the file open for writing."""
        if self._being_written is None:
            self._being_written = files_being_written(self._folder.path)
        if name not in self._being_written:
            return False
        if self._folder.still_for_s(name) >= _OPEN_TOO_LONG_S:
            self._kept_open.add(name)
        return True

    def _wait_s(self, name: str, found: Inspection) -> float:
        if found.lines is not None:
            usual = self._imports.usual_text_lines()
            if found.lines == usual:
                return 0.0
            is_grid = found.columns >= _LEAST_GRID_COLUMNS
            least = usual or (found.columns if is_grid else None)
            if least and found.lines >= least:
                return min(self._config.patience_s, self._config.text_patience_s)
        self._doubted.add(name)
        return self._config.text_patience_s

    def _inspection_of(self, path: Path, stamp: Stamp) -> Inspection:
        is_open_hdf5 = datx.is_open_for_writing(path)
        kind = kind_of(path)
        if kind.states_length or stamp.size > MAX_FILE_BYTES:
            return Inspection(stamp=stamp, kind=kind, is_open_hdf5=is_open_hdf5)
        lines = 0
        with path.open("rb") as file:
            for block in iter(partial(file.read, BLOCK_BYTES), b""):
                lines += block.count(b"\n")
                self._control.tick()
            file.seek(max(0, stamp.size - BLOCK_BYTES))
            end = file.read(BLOCK_BYTES)
        if not end.endswith((b"\n", b"\n\0")):  # the second is UTF-16
            return Inspection(stamp=stamp, kind=kind)
        last_line = end.replace(b"\0", b"").rstrip().rpartition(b"\n")[2]
        columns = max(len(_CELL_SEPARATORS.split(last_line)), last_line.count(b",") + 1)
        return Inspection(stamp=stamp, kind=kind, lines=lines, columns=columns)
