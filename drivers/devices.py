"""What the capture sequences need from each device, and how a device fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
    source: str | None = None  # which device it was; see `blaming_device`


class DeviceTimeout(DeviceError):
    code = "device_timeout"


class Disconnected(DeviceError):
    """The device is out of reach. The fault is over as soon as it answers again."""


class Spoiled(DeviceError):
    """Photos that were taken before are in doubt, so taking this one again would not help."""


@contextmanager
def blaming_device(source: str) -> Iterator[None]:
    """Name the device on any DeviceError that names none yet."""
    try:
        yield
    except DeviceError as error:
        error.source = error.source or source
        raise


@dataclass(frozen=True, slots=True)
class Pacing:
    """How briskly a table may turn."""

    speed_deg_s: float
    acceleration_deg_s2: float

    def deadline_s(self, distance_deg: float) -> float:
        """Half as long again as the move should take."""
        ramp_s = self.speed_deg_s / self.acceleration_deg_s2
        return 1.5 * (abs(distance_deg) / self.speed_deg_s + ramp_s)


class Turntable(Protocol):
    """Angles keep their meaning from `make_ready` until the first DeviceError."""

    def make_ready(self) -> float:
        """Clear what an earlier fault left behind, and return the angle, from 0 to 360."""

    def rotate_to(self, angle_deg: float) -> float:
        """Return the angle reached, once the table is at rest."""

    def pulse(self, output: Output, duration_s: float) -> None: ...

    def watch(self) -> None:
        """Call often between moves: it reads the start input, and raises if the table is lost."""

    def describe(self) -> str: ...


class Camera(Protocol):
    def expose(self, stem: Path) -> None:
        """Return once the shutter has closed. The download goes on meanwhile."""

    def collect(self) -> list[Path]:
        """That frame's files, checked and written, each as `stem` with the camera's ending."""

    def restart(self) -> None:
        """After an error: connect anew, with the same exposure and no file still to come."""


class Interferometer(Protocol):
    def measure(self, sample_id: str, lot: str | None, export_stem: Path) -> None:
        """Return once the instrument says that it has exported a measurement."""
