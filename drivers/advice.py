"""Why a device cannot be opened on this machine, and how to mend that."""

import contextlib
import errno
import os
from pathlib import Path

import psutil

_GVFS = ("gvfsd-gphoto2", "gvfs-gphoto2")
_UDEV_RULE = 'SUBSYSTEM=="usb", ATTR{idVendor}=="04b0", GROUP="plugdev", MODE="0660"'
_CAMERA = {
    -1: "check for a message on its display",
    -7: "check its cable and power",
    -10: "it stopped answering: check its cable, and set its standby timer to no limit",
    -34: "check its cable",
    -35: "check its cable",
    -52: "it is unplugged, off or asleep: use a mains adapter, and no standby timer",
    -105: "none was found: check its cable and power, and camera.model",
    -110: "it stays busy: switch it off and on",
}


def for_serial_port(port: str, number: int | None) -> str:
    """`number` is the errno with which opening it failed."""
    if number == errno.EACCES:
        with contextlib.suppress(OSError, KeyError):
            group = Path(port).group()
            return f"this user may not use it: run `sudo usermod -aG {group} USER`, and log in anew"
    if number in (errno.EAGAIN, errno.EBUSY):
        return f"{_holder(port) or 'another program'} holds it: stop that, or choose another port"
    from serial.tools.list_ports import comports

    ports = [str(link) for link in sorted(Path("/dev/serial/by-id").glob("*"))]
    ports = ports or [each.device for each in comports() if each.vid]
    found = f"this machine has {', '.join(ports)}" if ports else "no USB serial port is plugged in"
    return f"check the cable and turntable.port; {found}"


def for_camera(code: int, on_usb: bool) -> str:
    """`code` is libgphoto2's."""
    if code in (-53, -60):
        if gvfs := _running(_GVFS):
            return (
                f"the desktop's {gvfs} holds it: end that process, and run "
                "`systemctl --user mask --now gvfs-gphoto2-volume-monitor` as the desktop's user"
            )
        return "another program holds it: stop that, such as gphoto2 or another station"
    if code == -7 and on_usb:
        return (
            f"{_CAMERA[code]}. If this user may not open it, join the group plugdev and put "
            f"this into /etc/udev/rules.d/90-camera.rules: {_UDEV_RULE}"
        )
    return _CAMERA.get(code, "switch it off and on")


def _running(prefixes: tuple[str, ...]) -> str | None:
    named = (p for p in psutil.process_iter(["name"]) if str(p.info["name"]).startswith(prefixes))
    return next((f"{p.info['name']} (process {p.pid})" for p in named), None)


def _holder(port: str) -> str | None:
    """Only this user's processes can be seen, unless that is root."""
    device = os.path.realpath(port)
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(OSError):
            if any(
                str(fd.readlink()) == device for fd in Path(f"/proc/{process.pid}/fd").iterdir()
            ):
                return f"{process.info['name']} (process {process.pid})"
    return _running(("ModemManager", "brltty"))
