"""Why a device cannot be opened on this machine, and how to fix that."""

import contextlib
import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import psutil
    from serial.tools import list_ports
else:
    psutil = lazy_module("psutil")
    list_ports = lazy_module("serial.tools.list_ports")

_GVFS = ("gvfsd-gphoto2", "gvfs-gphoto2")
# The vendors are Nikon, Canon and Sony.
_UDEV_RULE = 'SUBSYSTEM=="usb", ATTR{idVendor}=="04b0|04a9|054c", GROUP="plugdev", MODE="0660"'
_IO_PROBLEM = -7
_CLAIMED_BY_ANOTHER = (-53, -60)
CAMERA_HANGS = (_IO_PROBLEM, -10, -34, -35, -110)  # the errors that a USB reset may cure
# What to do, by libgphoto2's error code.
_CAMERA = {
    -1: "it refused: check for a message on its display",
    _IO_PROBLEM: "the connection failed: check its cable and power",
    -10: "it stopped answering: check its cable, and set its standby timer to no limit",
    -34: "the connection broke: check its cable",
    -35: "the connection broke: check its cable",
    -52: "it is unplugged, off or asleep: use a mains adapter, and no standby timer",
    -105: "none was found: check its cable and power, and camera.model",
    -110: "it stays busy: switch it off and on",
}


def for_serial_port(port: str, number: int | None) -> str:
    """Say what to do about a port that could not be opened. `number` is the errno."""
    if number == errno.EACCES:
        with contextlib.suppress(OSError, KeyError):
            group = Path(port).group()
            return (
                f"this user may not use it: run `sudo usermod -aG {group} USER`, and log in again"
            )
    if number in (errno.EAGAIN, errno.EBUSY):
        return f"{_holder(port) or 'another program'} holds it: stop that, or choose another port"
    ports = [str(link) for link in sorted(Path("/dev/serial/by-id").glob("*"))]
    ports = ports or [each.device for each in list_ports.comports() if each.vid]
    found = f"this machine has {', '.join(ports)}" if ports else "no USB serial port is plugged in"
    return f"check the cable and turntable.port; {found}"


def is_on_usb(camera_port: str | None) -> bool:
    """Whether a camera's port, as it is configured, means USB."""
    return camera_port is None or camera_port.startswith("usb:")


def for_camera(code: int, on_usb: bool) -> str:
    """Say what an error code of libgphoto2 means, and what to do about it."""
    if code in _CLAIMED_BY_ANOTHER:
        gvfs = _running(_GVFS)
        if gvfs:
            return (
                f"the desktop's {gvfs} holds it: end that process, and run "
                "`systemctl --user mask --now gvfs-gphoto2-volume-monitor` as the desktop's user"
            )
        return "another program holds it: stop that, such as gphoto2 or another station"
    if code == _IO_PROBLEM and on_usb:
        return (
            f"{_CAMERA[code]}. If this user may not open it, join the group plugdev and put "
            f"this into /etc/udev/rules.d/90-camera.rules: {_UDEV_RULE}"
        )
    return _CAMERA.get(code, "it reported an error: switch it off and on")


def _running(prefixes: tuple[str, ...]) -> str | None:
    """Describe a running process whose name starts with one of these, if there is one."""
    for process in psutil.process_iter(["name"]):
        if str(process.info["name"]).startswith(prefixes):
            return f"{process.info['name']} (process {process.pid})"
    return None


def _holder(port: str) -> str | None:
    """Describe the process that has the port open. Only root can see other users' processes."""
    device = os.path.realpath(port)
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(OSError):
            if any(
                str(fd.readlink()) == device for fd in Path(f"/proc/{process.pid}/fd").iterdir()
            ):
                return f"{process.info['name']} (process {process.pid})"
    return _running(("ModemManager", "brltty"))
