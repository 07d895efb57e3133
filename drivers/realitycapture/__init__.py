"""Makes a mesh from photos through the command line of RealityCapture or RealityScan.

The program can exit with 0 after aligning half the photos, finding no marker or writing nothing,
so each of those is checked from the files that it leaves.
"""

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.drivers.devices import DeviceError, Tick, keep_waiting
from surfgrade.drivers.programs import Program, ProgramFailed, ProgramNotStarted
from surfgrade.drivers.realitycapture.command_line import Markers, Script
from surfgrade.drivers.realitycapture.errors import (
    CacheFull,
    LicenceRefused,
    NotSetUp,
    ReconstructionError,
    UnknownCommand,
)
from surfgrade.drivers.realitycapture.progress import MESHING, Progress
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.drivers.realitycapture import alignment, masks
else:
    alignment = lazy_module("surfgrade.drivers.realitycapture.alignment")
    masks = lazy_module("surfgrade.drivers.realitycapture.masks")

__all__ = ["RealityCapture", "ReconstructionError"]

_LEAST_ALIGNED = 0.9
_CRASHED = 3
_NOT_RUN_BY_SHELL = (126, 127)  # from a launcher script that cannot find or run the program
# Only the low byte of a Windows result code reaches us through Wine.
_DISK_FULL = 0x70
_UNKNOWN_COMMAND = 0x60
_FILE_NOT_FOUND = 0x57
_LICENCE_WORDS = ("licen", "sign in", "log in")  # the program has no exit code for these


@dataclass(frozen=True, slots=True)
class _Scene:
    """The photos of one sample, ready for the program."""

    folder: Path
    views: Sequence[Path]
    markers_mm: Markers
    is_masked: bool


@dataclass(frozen=True, slots=True)
class RealityCapture:
    """The installed program, and the limits under which it is run."""

    command: Sequence[str]
    triangles: int
    timeout_s: float
    tick: Tick = keep_waiting
    stall_s: float = 600.0
    masks: bool = True
    wine_drive: str | None = None  # the drive letter under which it sees this machine's root
    settings: Mapping[str, str] = field(default_factory=dict)  # in place of ours, by key
    on_progress: Callable[[str], None] = lambda text: None

    def reconstruct(self, photos: Path, markers_mm: Markers) -> Path:
        """Return the mesh's file. `photos` holds only JPEG files, with no orientation in them.

        The program writes into `photos` and beside it: pass a copy.
        """
        photos = photos.resolve()
        views = sorted(photos.iterdir())
        is_masked = self.masks and bool(markers_mm) and masks.write_masks(views, self.tick)
        scene = _Scene(photos, views, markers_mm, is_masked)
        try:
            return self._reconstruct(scene, counts_by_number=False)
        except UnknownCommand:  # version 2.2 announces the end of -setMinComponentSize
            return self._reconstruct(scene, counts_by_number=True)

    def try_out(self) -> None:
        """Start it and let it quit. That shows a wrong path, a refused licence or a dialog."""
        with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
            self._run(Script(Path(scratch, "realitycapture"), self.wine_drive, self.settings))

    def _reconstruct(self, scene: _Scene, *, counts_by_number: bool) -> Path:
        least_views = math.ceil(_LEAST_ALIGNED * len(scene.views))
        folder = scene.folder.with_name("second-run" if counts_by_number else "realitycapture")
        script = Script(folder, self.wine_drive, self.settings)
        script.reconstruct(
            scene.folder,
            scene.markers_mm,
            is_masked=scene.is_masked,
            least_views=None if counts_by_number else least_views,
            triangles=self.triangles,
        )

        def check_alignment() -> None:
            named = {view.with_suffix(".xmp") for view in scene.views}
            exported = set(scene.folder.glob("*.xmp"))
            aligned = exported - named if counts_by_number else exported & named
            if len(aligned) < least_views:
                raise ReconstructionError(
                    "RealityCapture split or lost the alignment: no one component holds "
                    f"{least_views} of the {len(scene.views)} photos. "
                    "Check focus, lighting and that the table turns"
                )
            if scene.markers_mm:
                alignment.check_markers(scene.views, script.measurements, scene.markers_mm)

        def check_result() -> None:
            check_alignment()
            if not script.mesh.is_file() or not script.mesh.stat().st_size:
                raise ReconstructionError(
                    "RealityCapture ended without an error, but wrote no mesh: if a script "
                    "starts it, check that the script waits until it has finished"
                )

        self._run(script, check_alignment, check_result)
        return script.mesh

    def _run(
        self,
        script: Script,
        check_alignment: Callable[[], None] = lambda: None,
        check_result: Callable[[], None] = lambda: None,
    ) -> None:
        progress = Progress(script.progress, self.stall_s)

        def tick() -> None:
            self.tick()
            stage = progress.poll()
            if stage:
                self.on_progress(f"RealityCapture is {stage.step}, {stage.fraction:.0%}")
                if stage.step == MESHING:  # it takes longest, and is wasted on a bad alignment
                    check_alignment()

        program = Program(
            name="RealityCapture",
            command=[*self.command, *script.arguments, "-quit"],
            folder=script.folder,
            timeout_s=self.timeout_s,
        )
        try:
            program.run(tick, check_result)
        except ProgramNotStarted as error:
            raise NotSetUp(str(error), detail=error.detail) from error
        except ProgramFailed as error:
            if error.exit_code & 0xFF == _FILE_NOT_FOUND and script.progress.exists():
                check_alignment()  # what it did not find may be an aligned component
            raise _explained(error, script) from error


def _explained(failure: ProgramFailed, script: Script) -> DeviceError:
    """Say in an operator's words why the program failed. Its own words become the detail."""
    low_byte = failure.exit_code & 0xFF
    kind = DeviceError
    if failure.exit_code == _CRASHED or any(script.crashes.iterdir()):
        text = "RealityCapture crashed: check its graphics driver and free memory"
    elif any(word in failure.last_line.lower() for word in _LICENCE_WORDS):
        kind = LicenceRefused
        text = (
            "RealityCapture has no valid licence: "
            "start it once by hand as the worker's user, and renew its licence"
        )
    elif low_byte == _DISK_FULL:
        kind = CacheFull
        text = "RealityCapture's cache disk is full: clear the cache, or move it"
    elif low_byte == _UNKNOWN_COMMAND:
        kind = UnknownCommand
        text = (
            "this version of RealityCapture lacks a command: install RealityScan 2.2, "
            "or with a version 1 try realitycapture.masks = false"
        )
    elif low_byte == _FILE_NOT_FOUND:
        has_begun = script.progress.exists()  # which shows that it can reach our folders
        kind = DeviceError if has_begun else NotSetUp
        text = "RealityCapture did not find a file: under Wine, set realitycapture.wine_drive"
    elif failure.exit_code in _NOT_RUN_BY_SHELL:
        kind = NotSetUp
        text = "the script in realitycapture.command cannot start RealityCapture: check its paths"
    else:
        return DeviceError(str(failure), detail=failure.detail)
    return kind(text, detail=str(failure))
