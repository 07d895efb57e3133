"""Tells the new files in an inbox from those that were taken, moved or passed over before."""

import posixpath
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from time import time_ns

import structlog

from surfgrade.daemon.lines.inbox.config import InboxConfig
from surfgrade.daemon.lines.inbox.file_kinds import readable
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.imports import Import, Imports, PassedOver, Reason
from surfgrade.drivers.export_folder import ExportFolder

_OLD_AFTER_NS = 3600 * 10**9
_NOTES: dict[Reason, str] = {
    "old": "{count} file(s) that were in the inbox before the station first watched it are not "
    "graded, such as {name}. To have them graded, set lines.{line}.inbox.take_old_files = true.",
    "companion": "{count} document(s), picture(s) or table(s) in the inbox are not graded, "
    "such as {name}.",
}
log = structlog.get_logger()


class KnownFiles:
    """The line's memory of its inbox. Only the line's thread calls it."""

    def __init__(self, config: InboxConfig, context: LineContext, folder: ExportFolder) -> None:
        self.imports = Imports(context.database, context.name)
        self._takes_old_files = config.take_old_files
        self._line = context.name
        self._database = context.database
        self._samples = context.samples
        self._control = context.control
        self._folder = folder
        self._place: str | None = None
        self._passed_over: dict[str, Reason] = {}  # those that are in the inbox now
        self._counts: Counter[Reason] = Counter()

    def new_among(self, names: Collection[str]) -> set[str]:
        """Return those of the files that still have to be dealt with."""
        new = {name for name in names if not self._is_known(name)}
        has_known_files = len(new) < len(names)
        # All are looked up first, since one file may have taken the former name of another.
        moves = {name: origin for name in new if (origin := self._origin_by_stamp(name))}
        if moves:
            with self._database.transaction():
                self._record_moves(moves)
        return self._without_old_files(new - moves.keys(), has_known_files or bool(moves))

    def is_taken(self, name: str) -> bool:
        """Tell whether the file, as last listed, is in the archive."""
        known = self._unchanged_import(name)
        return bool(known and known.sha256)

    def was_refused(self, name: str) -> bool:
        """Tell whether the file, as last listed, has failed because it could not be copied."""
        known = self._unchanged_import(name)
        return bool(known and not known.sha256)

    def record(self, name: str, sha256: str | None, acquisition: int) -> None:
        """Note that the file, as last listed, belongs to that sample."""
        stamp = self._folder.stamps[name]
        self.imports.record(Import(name=name, stamp=stamp, sha256=sha256, acquisition=acquisition))

    def came_before(self, checksums: dict[str, str], *, may_have_moved: bool = True) -> bool:
        """Tell whether all of these files were taken before, and if so, note where they are now."""
        moves: dict[str, Import | PassedOver] = {}
        for name, sha256 in checksums.items():
            origin = self._origin_by_content(name, sha256)
            if origin is None or (origin.name != name and not may_have_moved):
                return False
            moves[name] = origin
        with self._database.transaction():
            self._record_moves(moves)
        return True

    def pass_over_companion(self, name: str) -> None:
        """Note that a file accompanies an export, and is no sample."""
        self._pass_over(name, "companion")
        log.info("not an export, so not a sample", line=self._line, file=readable(name))

    def update_notes(self) -> None:
        """Say in the line's status which of the files in the inbox were passed over."""
        if not self._passed_over.keys() <= self._folder.stamps.keys():
            for name in self._passed_over.keys() - self._folder.stamps.keys():
                del self._passed_over[name]
        counts = Counter(self._passed_over.values())
        for reason, text in _NOTES.items():
            if not counts[reason]:
                self._control.notes.pop(reason, None)
            elif counts[reason] != self._counts[reason]:
                name = next(n for n, why in reversed(self._passed_over.items()) if why == reason)
                note = text.format(count=counts[reason], name=readable(name), line=self._line)
                self._control.notes[reason] = note
        self._counts = counts

    def _unchanged_import(self, name: str) -> Import | None:
        known = self.imports.get(name)
        return known if known and known.stamp == self._folder.stamps[name] else None

    def _is_known(self, name: str) -> bool:
        self._control.tick()
        self._passed_over.pop(name, None)
        if self.is_taken(name):
            return True
        file = self.imports.passed_over(name)
        if file and file.stamp == self._folder.stamps[name] and self._stays_passed_over(file):
            self._passed_over[name] = file.reason
            return True
        return False

    def _stays_passed_over(self, file: PassedOver) -> bool:
        return not (file.reason == "old" and self._takes_old_files)

    def _origin_by_stamp(self, name: str) -> Import | PassedOver | None:
        """Recognise a move without reading the file.

        Two exports can have the same size and time. So a file that was taken must also have kept
        the last part of its name. If it has not, its checksum decides later.
        """
        stamp = self._folder.stamps[name]
        candidates: list[Import | PassedOver] = [
            each
            for each in self.imports.with_stamp(stamp)
            if each.sha256 and posixpath.basename(each.name) == posixpath.basename(name)
        ]
        for each in self.imports.passed_over_with_stamp(stamp):
            if each.reason == "old" and self._stays_passed_over(each):
                candidates.append(each)
        return next((each for each in candidates if self._has_left(each)), None)

    def _origin_by_content(self, name: str, sha256: str) -> Import | None:
        """A file that failed is tried again if somebody has copied it in again, with a new time."""
        for each in self.imports.with_content(sha256):
            if each.name != name and not self._has_left(each):
                continue
            is_same_copy = each.stamp == self._folder.stamps[name]
            if is_same_copy or not self._samples.has_failed(each.acquisition):
                return each
        return None

    def _has_left(self, file: Import | PassedOver) -> bool:
        return not self._folder.still_has(file.name, file.stamp)

    def _record_moves(self, origins: dict[str, Import | PassedOver]) -> None:
        for origin in origins.values():
            self.imports.forget(origin.name)
        for name, origin in origins.items():
            if isinstance(origin, PassedOver):
                self._pass_over(name, origin.reason)
            else:
                self.imports.record(replace(origin, name=name, stamp=self._folder.stamps[name]))
        example = min(origins)
        log.info(
            "seen before, so not a new sample",
            line=self._line,
            files=len(origins),
            file=readable(example),
            was=readable(origins[example].name),
        )

    def _without_old_files(self, names: set[str], has_known_files: bool) -> set[str]:
        """At the first look into a folder, pass over what arrived more than an hour ago.

        The mount is a part of the place, since a share may be mounted only after the first start.
        """
        place = f"{self._folder.mount}:{self._folder.path}"
        if place == self._place:
            return names
        if not self._folder.stamps and self.imports.has_watched():
            return names  # it may be the empty folder beneath a share
        old: set[str] = set()
        if not (has_known_files or self._takes_old_files or self.imports.has_watched(place)):
            limit_ns = time_ns() - _OLD_AFTER_NS  # files have the system's time
            old = {name for name in names if self._folder.stamps[name].arrived_ns < limit_ns}
        with self._database.transaction():
            for name in old:
                self._pass_over(name, "old")
            self.imports.note_watched(place)
        self._place = place
        if old:
            self.update_notes()
            log.warning("old files passed over", line=self._line, note=self._control.notes["old"])
        return names - old

    def _pass_over(self, name: str, reason: Reason) -> None:
        stamp = self._folder.stamps[name]
        self.imports.pass_over(PassedOver(name=name, stamp=stamp, reason=reason))
        self._passed_over[name] = reason
