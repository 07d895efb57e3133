"""Moving a sample's folder to another volume, or deleting it.

Each step can be done again, so a crash at any point loses nothing that was to be kept. A moved
folder leaves a link in its place, so whatever reads the archive finds it as before.
"""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path

import structlog

from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store.archive import Archive, copy_durably, flush
from surfgrade.daemon.store.raw_files import RawFiles, SampleFolder

_VOLUME_MARK = ".surfgrade-archive"
_FAULTS_OF_THE_VOLUME = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
log = structlog.get_logger()


class VolumeUnusable(StationError):
    """The volume that `move_to` names takes no sample at all."""

    code = "volume_unusable"


class Relocator:
    """Does the work on the files. An OSError that it raises concerns only the one sample."""

    def __init__(self, files: RawFiles, archive: Archive, tick: Callable[[], None]) -> None:
        self._files = files
        self._archive = archive
        self._tick = tick

    def delete(self, sample: SampleFolder) -> None:
        """Delete the folder, unless the sample has been labelled or queued again meanwhile."""
        if self._files.begin_deleting(sample):
            self.finish_deleting(sample)

    def finish_deleting(self, sample: SampleFolder) -> None:
        """Delete what is left of a folder whose deletion has begun."""
        place = self._archive.root / sample.folder
        if place.is_symlink():
            place.unlink()
        elif place.exists():
            shutil.rmtree(place)
        self._files.finish_deleting(sample)
        log.info("raw files removed", acquisition=sample.acquisition, folder=sample.folder)

    def move(self, sample: SampleFolder, volume: Path) -> None:
        """Copy the folder to the volume, and put a link in its place."""
        place = self._archive.root / sample.folder
        target = volume / sample.folder
        self._check_mounted(volume)
        is_here = not place.is_symlink() and place.is_dir()
        if is_here:
            self._copy(place, target, volume)
        old_copy = self._archive.new_draft()
        # The database is held during this block, so nothing in it may touch the other volume.
        with self._files.moving(sample, target) as may_move:
            if not may_move:
                return
            if is_here:
                place.rename(old_copy)
            if place.parent.is_dir():
                place.unlink(missing_ok=True)
                place.symlink_to(target, target_is_directory=True)
                flush(place.parent, place.parent)
        shutil.rmtree(old_copy, ignore_errors=True)
        log.info("raw files moved", acquisition=sample.acquisition, to=str(target))

    def _copy(self, place: Path, target: Path, volume: Path) -> None:
        try:
            target.mkdir(parents=True, exist_ok=True)
            for path in sorted(place.rglob("*")):
                if path.is_file():
                    copy_durably(path, target / path.relative_to(place), self._tick)
            flush(target, volume)
        except OSError as error:
            if error.errno in _FAULTS_OF_THE_VOLUME:
                raise VolumeUnusable(f"{volume} is full or read-only") from error
            raise

    def _check_mounted(self, volume: Path) -> None:
        """What is written under a bare mount point vanishes when its volume comes back."""
        mark = volume / _VOLUME_MARK
        try:
            if not volume.is_dir():
                raise VolumeUnusable(f"the folder {volume} is not there")
            if mark.exists():
                return
            if self._files.has_moved_any_to(volume):
                raise VolumeUnusable(
                    f"{volume} seems not to be mounted: it lacks the file {_VOLUME_MARK}"
                )
            mark.touch()
        except OSError as error:
            raise VolumeUnusable(f"{volume} cannot be written to") from error
