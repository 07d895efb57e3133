"""The folder into which an instrument exports. It is only ever read.

It may be a network share, which sends no notice of changes and has its own clock. So it is polled,
and a file counts as settled once its size and time have not changed for a while on our clock.
"""

import errno
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True, slots=True)
class Stamp:
    """The size and time of a file, which show whether it has changed."""

    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns)


class ExportFolder:
    """Lists the folder's files at any depth, and knows how long each has been unchanged."""

    def __init__(
        self, path: Path, settle_s: float, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._monotonic = monotonic
        self.path = path
        self._settle_s = settle_s
        self.stamps: dict[str, Stamp] = {}  # by path within the folder, as of the last scan
        self._since: dict[str, float] = {}
        self._scanned = 0.0
        self._mount = Path(path.anchor)

    def scan(self) -> None:
        """List the folder again. Raises `OSError` if it cannot be listed."""
        self._scanned = self._monotonic()
        stamps: dict[str, Stamp] = {}
        try:
            self._check_mounted()
            self._list(self.path, "", stamps)
        except OSError:
            self._since = {}  # the files may have changed while they could not be seen
            raise
        now = self._monotonic()
        self._since = {
            name: self._since.get(name, now) if self.stamps.get(name) == stamp else now
            for name, stamp in stamps.items()
        }
        self.stamps = stamps

    def still_for_s(self, name: str) -> float:
        """Return for how long the file had been unchanged at the last scan."""
        return self._scanned - self._since[name]

    def is_settled(self, name: str) -> bool:
        """Tell whether the file has been unchanged for long enough to be read."""
        return self.still_for_s(name) >= self._settle_s

    def is_unchanged(self, name: str) -> bool:
        """Tell whether the file is still as the last scan saw it."""
        return Stamp.of((self.path / name).stat()) == self.stamps[name]

    def _check_mounted(self) -> None:
        """A share that is unmounted leaves an empty folder, which lists without an error."""
        place = self.path.resolve(strict=True)
        mount = next(folder for folder in (place, *place.parents) if folder.is_mount())
        if mount in self._mount.parents:
            raise OSError(errno.ENOTCONN, f"{self._mount} is no longer mounted")
        self._mount = mount

    def _list(self, folder: Path, prefix: str, stamps: dict[str, Stamp]) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name.lower()
                if name.startswith(_IGNORED_STARTS) or name.endswith(_IGNORED_ENDS):
                    continue
                try:
                    if entry.is_dir(follow_symlinks=False):
                        self._list(Path(entry.path), f"{prefix}{entry.name}/", stamps)
                    elif entry.is_file(follow_symlinks=False):
                        stamps[prefix + entry.name] = Stamp.of(entry.stat())
                except (FileNotFoundError, PermissionError):
                    continue  # renamed since it was listed, or a folder that is not ours
