"""Photos to a mesh through the command line of RealityCapture or RealityScan.

The program can exit with 0 after aligning half the photos, finding no marker or writing nothing,
so each of those is checked from the files that it leaves.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import DeviceError, Tick, keep_waiting
from surfgrade.drivers.processes import ProgramFailed, run_program
from surfgrade.drivers.realitycapture.command_line import Markers, Script
from surfgrade.drivers.realitycapture.progress import MESHING, Progress

_LEAST_ALIGNED = 0.9
_CRASH, _NOT_FOUND = 3, 0x57
# By the low byte, which is all of a Windows result code that reaches us through Wine.
_EXIT_CODES = {
    0x70: "its cache disk is full: clear the cache, or move it",
    0x60: "this version lacks one of our commands: try realitycapture.masks = false",
    _NOT_FOUND: "it did not find a file: under Wine, set realitycapture.wine_drive",
}


class ReconstructionError(DeviceError):
    code = "reconstruction_failed"


@dataclass(frozen=True, slots=True)
class RealityCapture:
    command: Sequence[str]
    triangles: int
    timeout_s: float
    tick: Tick = keep_waiting
    stall_s: float = 600.0
    masks: bool = True
    wine_drive: str | None = None  # the drive letter as which it sees this machine's root
    on_progress: Callable[[str], None] = lambda text: None

    def reconstruct(self, photos: Path, markers_mm: Markers) -> Path:
        """`photos` must be a scratch copy: the program writes into that folder and beside it."""
        from surfgrade.drivers.realitycapture.alignment import objection
        from surfgrade.drivers.realitycapture.masks import write_masks

        photos = photos.resolve()
        views = sorted(photos.iterdir())
        least = math.ceil(_LEAST_ALIGNED * len(views))
        script = Script(photos.with_name("realitycapture"), self.wine_drive)
        is_masked = self.masks and bool(markers_mm) and write_masks(views, self.tick)
        script.reconstruct(photos, markers_mm, is_masked, least, self.triangles)

        def check_alignment() -> None:
            if reason := objection(views, least, script.measurements, markers_mm):
                raise ReconstructionError(f"RealityCapture {reason}")

        def on_step(step: str) -> None:
            if step == MESHING:  # which takes longest, and is wasted on a bad alignment
                check_alignment()

        self._run(script, on_step)
        check_alignment()
        if not script.mesh.is_file() or not script.mesh.stat().st_size:
            raise ReconstructionError("RealityCapture ended without an error, but wrote no mesh")
        return script.mesh

    def try_out(self) -> None:
        """Start it and let it quit, which shows a wrong path, a refused licence or a dialog."""
        with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
            self._run(Script(Path(scratch, "realitycapture"), self.wine_drive), lambda step: None)

    def _run(self, script: Script, on_step: Callable[[str], None]) -> None:
        progress = Progress(script.progress, self.stall_s)

        def tick() -> None:
            self.tick()
            if news := progress.poll():
                self.on_progress(f"RealityCapture is {news.step}, {news.fraction:.0%}")
                on_step(news.step)

        try:
            command = [*self.command, *script.arguments, "-quit"]
            run_program("RealityCapture", command, self.timeout_s, tick, script.folder)
        except ProgramFailed as error:
            if error.exit_code & 0xFF == _NOT_FOUND and script.progress.exists():
                on_step(MESHING)  # what it did not find may be an aligned component
            if error.exit_code == _CRASH or any(script.crashes.iterdir()):
                remedy = "it crashed: check its graphics driver and free memory"
            elif any(word in str(error).lower() for word in ("licen", "sign in", "log in")):
                remedy = "start it once by hand as the worker's user, and renew its licence"
            elif not (remedy := _EXIT_CODES.get(error.exit_code & 0xFF, "")):
                raise
            raise DeviceError(f"{error}; {remedy}") from error
