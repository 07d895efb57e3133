"""The process that resets a camera's USB connection, as unplugging its cable would.

It resets only a device that libgphoto2 lists as a camera, and only the configured one.
"""

import contextlib
from collections.abc import Iterable

import gphoto2 as gp
import msgspec

from surfgrade.drivers.camera_profiles import profiles
from surfgrade.processes import connect_to_parent
from surfgrade.protocols.camera import Open


def port_to_reset(request: Open, detected: Iterable[tuple[str, str]]) -> str | None:
    """Pick the configured camera from the detected models and ports. In any doubt, pick none.

    USB addresses are used again, so the model at a configured address must be the right one too.
    """
    cameras = [(model, port) for model, port in detected if port.startswith("usb:")]
    if request.port is None:
        makers = tuple(profile.maker for profile in profiles() if profile.maker)
        is_alone = len(cameras) == 1 and cameras[0][0].lower().startswith(makers)
        ports = [cameras[0][1]] if is_alone else []
    else:
        ports = [
            port
            for model, port in cameras
            if model == request.model and request.port in (port, "usb:")
        ]
    return ports[0] if len(ports) == 1 and "," in ports[0] else None


def reset(request: Open) -> None:
    """Reset the configured camera, if it is there."""
    path = port_to_reset(request, gp.Camera.autodetect().items())
    if path is None:
        return
    ports = gp.PortInfoList()
    ports.load()
    port = gp.GPPort()
    port.set_info(ports[ports.lookup_path(path)])
    port.open()
    try:
        port.reset()
    finally:
        port.close()


if __name__ == "__main__":
    parent = connect_to_parent()
    with contextlib.suppress(gp.GPhoto2Error):  # the next attempt to connect names what is wrong
        reset(msgspec.json.decode(next(iter(parent)), type=Open))
    parent.send(b"done")
