"""The folder into which an instrument exports. It is only ever read.

It may be a network share, which sends no notice of changes and has its own clock. So it is polled,
and a file counts as settled once its size and time have not changed for a while on our clock.

A scan must stay quick when years of exports have gathered. It lists only the folders whose time has
changed, and looks only at the files that are new, wanted or recently changed. All else is checked
in turn, a few hundred entries in each scan, in case an old file was overwritten in place. Where
there are thousands of folders, the times of all but the newest are also checked in turn.
"""

import errno
import heapq
import itertools
import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from surfgrade.drivers.devices import Tick, keep_waiting

_IGNORED_STARTS = (".", "~")
_IGNORED_ENDS = (
    ".tmp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    "thumbs.db",
    "desktop.ini",
)
_RECENT_FILES = 100
_ENTRIES_IN_TURN = 300
_RECENT_FOLDERS = 100
_FOLDERS_IN_TURN = 2000
_FOLDER_TIME_STEP_S = 2.5  # some file systems store a time only to two seconds


@dataclass(frozen=True, slots=True)
class Stamp:
    """The size and time of a file, which show whether it has changed."""

    size: int
    modified_ns: int
    # A copy can keep its original's time of modification, but not its time of status change.
    arrived_ns: int = field(default=0, compare=False)

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        """Return the stamp in the result of `stat`."""
        return cls(status.st_size, status.st_mtime_ns, max(status.st_mtime_ns, status.st_ctime_ns))


@dataclass(slots=True)
class _Listing:
    """What one folder held when it was last listed."""

    identity: tuple[int, int] | None = None  # its inode and time
    entries: set[str] = field(default_factory=set)
    list_again_at: float | None = None  # since a second change may have left the same time


class ExportFolder:
    """Lists the folder's files at any depth, and knows how long each has been unchanged.

    A name is a path within the folder. The name of a subfolder ends in a slash.
    """

    def __init__(
        self,
        path: Path,
        settle_s: float,
        monotonic: Callable[[], float] = time.monotonic,
        tick: Tick = keep_waiting,
    ) -> None:
        self.path = path
        self.stamps: dict[str, Stamp] = {}  # by name, as of the last scan
        self.mount = Path(path.anchor)
        self._settle_s = settle_s
        self._monotonic = monotonic
        self._tick = tick
        self._listings = {"": _Listing()}
        self._changed_at: dict[str, float] = {}
        self._unreported: set[str] = set()
        self._recent: list[str] = []
        self._due_in_turn: list[str] = []
        self._recent_folders: dict[str, int] = {}  # each with its time
        self._folders_due: list[str] = []
        self._scanned_at = 0.0
        self._visible_since: float | None = None

    def scan(self, wanted: Collection[str] = (), *, everything: bool = False) -> set[str]:
        """Return the files that are new or have changed. Raises `OSError` if it cannot list them.

        The stamps of the `wanted` files are always brought up to date.
        """
        self._scanned_at = self._monotonic()
        try:
            self._check_mounted()
            in_turn = self._next_in_turn(everything or self._visible_since is None)
            for folder in self._folders_to_check(wanted, in_turn):
                self._scan_folder(folder, must_list=folder in in_turn)
            for name in {*wanted, *self._recent, *in_turn} & self.stamps.keys():
                self._look_at(name)
        except OSError:
            self._visible_since = None  # the files may change while they cannot be seen
            raise
        if self._visible_since is None:
            self._visible_since = self._monotonic()
        changed = self._unreported & self.stamps.keys()
        self._unreported = set()
        newest = sorted(changed, key=lambda name: self.stamps[name].modified_ns, reverse=True)
        self._recent = list(dict.fromkeys(newest + self._recent))[:_RECENT_FILES]
        return changed

    def still_for_s(self, name: str) -> float:
        """Return for how long the file had been unchanged at the last scan."""
        if self._visible_since is None:
            return 0.0
        return self._scanned_at - max(self._changed_at[name], self._visible_since)

    def is_settled(self, name: str) -> bool:
        """Tell whether the file has been unchanged for long enough to be read."""
        return self.still_for_s(name) >= self._settle_s

    def is_unchanged(self, name: str) -> bool:
        """Tell whether the file is still as the last scan saw it."""
        return Stamp.of((self.path / name).stat()) == self.stamps[name]

    def still_has(self, name: str, stamp: Stamp) -> bool:
        """Tell whether there is a file with that name and stamp at this moment."""
        try:
            return Stamp.of((self.path / name).stat()) == stamp
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False

    def _check_mounted(self) -> None:
        """A share that is unmounted leaves an empty folder, which lists without an error."""
        place = self.path.resolve(strict=True)
        mount = next(folder for folder in (place, *place.parents) if folder.is_mount())
        if mount in self.mount.parents:
            raise OSError(errno.ENOTCONN, f"{self.mount} is no longer mounted")
        self.mount = mount

    def _next_in_turn(self, everything: bool) -> set[str]:
        if everything:
            return {*self._listings, *self.stamps}
        if not self._due_in_turn:
            self._due_in_turn = list(itertools.chain(self._listings, self.stamps))
        names = set(self._due_in_turn[-_ENTRIES_IN_TURN:])
        del self._due_in_turn[-_ENTRIES_IN_TURN:]
        return names

    def _folders_to_check(self, wanted: Collection[str], in_turn: set[str]) -> list[str]:
        """Each comes before the folders within it."""
        if len(self._listings) <= _FOLDERS_IN_TURN:
            return list(self._listings)
        if not self._folders_due:
            self._folders_due = list(self._listings)
        folders = {"", *self._folders_due[-_FOLDERS_IN_TURN:], *(in_turn & self._listings.keys())}
        del self._folders_due[-_FOLDERS_IN_TURN:]
        times = self._recent_folders
        newest = heapq.nlargest(_RECENT_FOLDERS, times, key=times.__getitem__)
        self._recent_folders = {folder: times[folder] for folder in newest}
        for name in (*newest, *wanted):
            while name := name.rpartition("/")[0]:
                folders.add(f"{name}/")
        return sorted(folders)

    def _scan_folder(self, folder: str, must_list: bool) -> None:
        listing = self._listings.get(folder)
        if listing is None:  # it went with its parent, earlier in this scan
            return
        self._tick()
        try:
            entries = self._entries_if_due(folder, listing, must_list)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            if not folder:
                raise
            listing.identity = None  # it was renamed a moment ago, or it is not ours to read
            entries = set()
        if entries is None:
            return
        for entry in listing.entries - entries:
            self._forget(folder + entry)
        added = entries - listing.entries
        listing.entries &= entries
        for entry in added:
            lower = entry.lower()
            is_ignored = lower.startswith(_IGNORED_STARTS) or lower.endswith(_IGNORED_ENDS)
            listing.entries.add(entry)
            if not is_ignored:
                self._look_at(folder + entry)

    def _entries_if_due(self, folder: str, listing: _Listing, must_list: bool) -> set[str] | None:
        path = f"{self.path}/{folder}"
        status = os.stat(path)  # noqa: PTH116 (pathlib is too slow for so many calls)
        identity = (status.st_ino, status.st_mtime_ns)
        if identity != listing.identity:
            listing.identity = identity
            self._recent_folders[folder] = status.st_mtime_ns
            listing.list_again_at = self._scanned_at + _FOLDER_TIME_STEP_S
        elif listing.list_again_at is not None and self._scanned_at >= listing.list_again_at:
            listing.list_again_at = None
        elif not must_list:
            return None
        return set(os.listdir(path))  # noqa: PTH208

    def _look_at(self, name: str) -> None:
        self._tick()
        try:
            status = os.lstat(f"{self.path}/{name}")
        except OSError as error:
            self._forget(name)
            if isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
                return
            raise
        if stat.S_ISDIR(status.st_mode):
            self._listings.setdefault(f"{name}/", _Listing())
            self._scan_folder(f"{name}/", must_list=True)
        elif stat.S_ISREG(status.st_mode) and self.stamps.get(name) != Stamp.of(status):
            self.stamps[name] = Stamp.of(status)
            self._changed_at[name] = self._monotonic()
            self._unreported.add(name)

    def _forget(self, name: str) -> None:
        """If it is in its folder's next listing, it is looked at as a new entry."""
        self.stamps.pop(name, None)
        self._changed_at.pop(name, None)
        parent, slash, entry = name.rpartition("/")
        if parent + slash in self._listings:
            self._listings[parent + slash].entries.discard(entry)
        self._recent_folders.pop(f"{name}/", None)
        listing = self._listings.pop(f"{name}/", None)
        for inner in listing.entries if listing else ():
            self._forget(f"{name}/{inner}")
