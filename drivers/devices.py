"""What a line needs from each kind of device, and how a device fails.

Callers use these Protocols, and get a device from `surfgrade.drivers.registry`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Literal, Protocol, Self

from surfgrade.processes import Tick as Tick
from surfgrade.processes import keep_waiting as keep_waiting

Output = Literal["dose", "clear"]
PhotoFormat = Literal["raw", "jpeg", "raw+jpeg"]
OnFrame = Callable[[str | None], None]
"""Is told before each frame. It gets the camera's identity if the frame wears its shutter."""
OnInput = Callable[[bool], None]
"""Is told whether the turntable's start input is on, each time that the input is read."""


class DeviceError(Exception):
    """A device or an outside program failed.

    The text tells an operator what happened and what to do. `detail` keeps the library's or the
    controller's own words, for an engineer. `source` names the device, such as "camera". Programs
    branch on the class or on `code`, and never on the text.
    """

    code = "device_error"

    def __init__(self, text: str, *, detail: str | None = None, source: str | None = None) -> None:
        super().__init__(text)
        self.detail = detail
        self.source = source


class DeviceTimeout(DeviceError):
    """The device did not answer, or did not finish, in time."""

    code = "device_timeout"


class Disconnected(DeviceError):
    """The device cannot be reached. The fault is over as soon as it answers again."""


class Spoiled(DeviceError):
    """The photos that were taken earlier are in doubt, so taking this one again would not help."""


@contextmanager
def naming_device(source: str) -> Iterator[None]:
    """Set `source` on a `DeviceError` that names no device yet."""
    try:
        yield
    except DeviceError as error:
        error.source = error.source or source
        raise


@dataclass(frozen=True, slots=True)
class Pacing:
    """How fast a table may turn."""

    speed_deg_s: float
    acceleration_deg_s2: float
    keeps_gentler: bool = False  # whether a lower acceleration in the controller stays as it is

    def deadline_s(self, distance_deg: float) -> float:
        """Return the time allowed for a move: one and a half times what it should take."""
        ramp_s = self.speed_deg_s / self.acceleration_deg_s2
        return 1.5 * (abs(distance_deg) / self.speed_deg_s + ramp_s)


@dataclass(frozen=True, slots=True, kw_only=True)
class TurntableSettings:
    """All that a turntable's driver is told. Each driver uses the settings that it needs."""

    port: str
    pacing: Pacing
    baud: int = 115200
    start_input: str | int | None = None  # the pin or channel of the start button
    device: int = 1  # the address on a bus with several controllers
    axis: int = 1
    dose_output: int = 1  # the channel of each output
    clear_output: int = 2
    outputs_in_use: frozenset[Output] = frozenset()  # other channels may be someone else's


@dataclass(frozen=True, slots=True, kw_only=True)
class CameraSettings:
    """All that a camera's driver is told."""

    model: str | None = None
    port: str | None = None  # None for the only camera on USB
    settings: Mapping[str, str | int] = field(default_factory=dict)  # by the driver's own names
    timeout_s: float = 30.0
    photo_format: PhotoFormat = "raw"
    on_frame: OnFrame | None = None


class Device(Protocol):
    """An open device. Leaving its `with` block closes it; after an error, it is made safe first."""

    def __enter__(self) -> Self: ...

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

    def describe(self) -> str:
        """Say what is connected and how it is set, for `surfgrade check`."""


class Turntable(Device, Protocol):
    """A turntable. Angles keep their meaning from `make_ready` until the first `DeviceError`."""

    def make_ready(self) -> float:
        """Clear what an earlier fault left behind, and return the angle, from 0 to 360."""

    def rotate_to(self, angle_deg: float) -> float:
        """Return the angle reached, once the table is at rest."""

    def pulse(self, output: Output, duration_s: float) -> None:
        """Turn an output on for that long, and return once it is off again."""

    def watch(self) -> None:
        """Read the start input, and raise if the table is lost. Call this often between moves."""


class Camera(Device, Protocol):
    """A camera that takes one frame at a time."""

    def expose(self, stem: Path) -> None:
        """Take a frame, and return once the shutter has closed. The download goes on meanwhile."""

    def collect(self) -> list[Path]:
        """Return that frame's files, checked and written as `stem` with the camera's endings."""

    def restart(self) -> None:
        """Connect again after an error, with the same exposure and with no file still to come."""


class Interferometer(Protocol):
    """An instrument that measures when asked, and exports the result as a file."""

    def measure(self, sample_id: str, lot: str | None, export_stem: Path) -> None:
        """Return once the instrument says that it has exported a measurement."""
