"""The cameras and turntables that a rig can use, by the names that station.toml gives them.

To add one, write a module with a class that follows `Turntable` or `Camera` in `devices.py` and has
the class methods below. Then list the class here.
"""

from typing import Protocol

from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import (
    Camera,
    CameraSettings,
    OnInput,
    Tick,
    Turntable,
    TurntableSettings,
)
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.drivers.zaber import ZaberTurntable


class TurntableDriver(Protocol):
    """The class methods of a turntable's driver."""

    def check(self, settings: TurntableSettings) -> None:
        """Raise `ValueError` for settings that this driver cannot use. No device is touched."""

    def open(self, settings: TurntableSettings, tick: Tick, on_input: OnInput) -> Turntable:
        """Connect to the table, or raise `DeviceError`."""


class CameraDriver(Protocol):
    """The class method of a camera's driver."""

    def open(self, settings: CameraSettings, tick: Tick, *, flush: bool) -> Camera:
        """Connect to the camera. With `flush`, get rid of any frame that is still on its way."""


TURNTABLES: dict[str, TurntableDriver] = {"grbl": GrblTurntable, "zaber": ZaberTurntable}
CAMERAS: dict[str, CameraDriver] = {"gphoto2": GphotoCamera}
