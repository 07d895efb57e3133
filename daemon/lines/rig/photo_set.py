"""One turn of the table: move, settle, expose, and download during the next move."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import structlog

from surfgrade.analysis.photos.photo_sets import one_per_view
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.drivers.devices import (
    Camera,
    DeviceError,
    Output,
    Spoiled,
    Tick,
    Turntable,
    naming_device,
)

_BEFORE_RETAKE_S = 1.0
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class View:
    """The files of one frame."""

    angle_deg: float  # as the controller reported it
    files: list[Path]

    @property
    def photo(self) -> Path:
        """Of a pair, the JPEG. Another make's raw file is left for RealityCapture to judge."""
        return (one_per_view(self.files) or self.files)[0]


class PhotoSet:
    """Takes the photos of one heap, and takes a photo again if the camera fails."""

    def __init__(self, config: RigConfig, table: Turntable, camera: Camera, tick: Tick) -> None:
        """Brings the table to the nearer end of its turn, before there is a heap to disturb.

        So sets run to and fro: no time goes on turning back, and no count grows for ever.
        """
        self._config = config
        self._table = table
        self._camera = camera
        self._tick = tick
        self._overlaps = config.camera.move_while_downloading
        self._retakes = config.camera.retakes
        self._step = -1
        self._angle_deg = 0.0
        self._settled = 0.0
        self._steps = range(config.photos)
        if table.make_ready() > self._steps[-1] * config.step_deg / 2:
            self._steps = self._steps[::-1]
        self._go_to(self._steps[0])

    def pulse(self, output: Output, duration_s: float) -> None:
        """Clear the table or pour a heap. A rig without that output has a duration of 0."""
        if duration_s:
            self._table.pulse(output, duration_s)
            self._settled = time.monotonic() + self._config.settle_s

    def views_before_dosing(self, folder: Path) -> Iterator[View]:
        """Photograph the table where the set starts, and if asked for another, one step further."""
        first, second = self._steps[:2]
        yield self._view(first, first, folder / "first")
        view = self._view(second, first, folder / "second")
        self._go_to(first)  # now, while there is no heap to disturb
        yield view

    def views(self, folder: Path) -> Iterator[View]:
        """Files are named by their step, so 000 is at 0° whichever way the table runs."""
        steps = self._steps
        for step, following in zip(steps, [*steps[1:], steps[-1]], strict=True):
            yield self._view(step, following, folder / f"{step:03d}")

    def test_view(self, folder: Path) -> View:
        """Take a photo where the table stands, after the camera has dropped any earlier frame."""
        return self._attempt(self._step, self._step, folder / "test", must_restart=True)

    def _view(self, step: int, following: int, stem: Path) -> View:
        must_restart = False
        while True:
            try:
                return self._attempt(step, following, stem, must_restart)
            except DeviceError as error:
                if error.source != "camera" or isinstance(error, Spoiled) or not self._retakes:
                    raise
                log.warning("photo is taken again", photo=stem.name, reason=str(error))
                self._retakes -= 1
                must_restart = True
            self._wait_until(time.monotonic() + _BEFORE_RETAKE_S)

    def _attempt(self, step: int, following: int, stem: Path, must_restart: bool) -> View:
        if must_restart:
            with naming_device("camera"):
                self._camera.restart()
            for half_a_frame in stem.parent.glob(f"{stem.name}.*"):
                half_a_frame.unlink()
        angle_deg = self._go_to(step)
        self._wait_until(self._settled)
        with naming_device("camera"):
            self._camera.expose(stem)
        if self._overlaps:
            self._go_to(following)
        with naming_device("camera"):
            return View(angle_deg, self._camera.collect())

    def _go_to(self, step: int) -> float:
        if step != self._step:
            self._angle_deg = self._table.rotate_to(step * self._config.step_deg)
            self._step = step
            self._settled = time.monotonic() + self._config.settle_s
        return self._angle_deg

    def _wait_until(self, moment: float) -> None:
        while (left_s := moment - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.05))
            if left_s > 0.1:  # a look at the table just before the photo would hold that up
                self._tick()
