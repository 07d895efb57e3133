"""What the capture sequences need from each device, and how a device fails."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

Output = Literal["dose", "clear"]
Tick = Callable[[], None]
"""Drivers call this several times a second while they wait. It raises to abandon the wait."""


def keep_waiting() -> None:
    pass


class DeviceError(Exception):
    """A device or outside program failed. The text says what to do; programs branch on `code`."""

    code = "device_error"


class DeviceTimeout(DeviceError):
    code = "device_timeout"


class Turntable(Protocol):
    def rotate_to(self, angle_deg: float) -> float:
        """Return the angle reached, once the table is at rest."""

    def pulse(self, output: Output, duration_s: float) -> None: ...


class Camera(Protocol):
    def capture(self, stem: Path) -> list[Path]:
        """Take one frame and store its files, each as `stem` with the camera's ending."""


class Interferometer(Protocol):
    def measure(self, sample_id: str, lot: str | None, export_stem: Path) -> None:
        """Return once the instrument says that it has exported a measurement."""


class Reconstructor(Protocol):
    def reconstruct(self, photos: Path, markers_mm: dict[int, tuple[float, float]]) -> Path:
        """Return a PLY mesh: in metres in the markers' frame, or of no scale if there are none."""
