"""The process that holds libgphoto2 for `GphotoCamera`, which keeps the deadlines."""

import contextlib
import os
import re
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import gphoto2 as gp
import msgspec

from surfgrade.drivers.devices import DeviceError
from surfgrade.drivers.processes import when_parent_ends
from surfgrade.protocols.camera import CameraAnswer, CameraRequest, Done, Open
from surfgrade.protocols.commands import Refused

_ADVICE = {
    -1: "it refused: set manual focus, and check for a message on its display",
    -7: "check its cable and power, and this user's permission on the USB device",
    -52: "it is unplugged, off or asleep",
    -53: "another program holds it: stop gvfs-gphoto2-volume-monitor",
    -105: "none was found: check its cable and power, and camera.model",
    -110: "it stays busy: switch it off and on",
}


class _Session:
    def __init__(self, request: Open) -> None:
        self._camera = gp.Camera()
        if request.port:
            models, ports = gp.CameraAbilitiesList(), gp.PortInfoList()
            models.load()
            ports.load()
            self._camera.set_abilities(models[models.lookup_model(request.model)])
            self._camera.set_port_info(ports[ports.lookup_path(request.port)])
        self._camera.init()
        for name, value in request.settings.items():
            self._apply(name, value)
        self._files_per_frame = 1
        with contextlib.suppress(gp.GPhoto2Error):  # not every make has this setting
            self._files_per_frame += (
                "+" in self._camera.get_single_config("imagequality").get_value()
            )

    def close(self) -> None:
        with contextlib.suppress(gp.GPhoto2Error):
            self._camera.exit()

    def capture(self, stem: Path) -> list[Path]:
        # A file announced before the shutter fires belongs to no angle of ours.
        while (event := self._camera.wait_for_event(1))[0] != gp.GP_EVENT_TIMEOUT:
            if event[0] == gp.GP_EVENT_FILE_ADDED:
                raise DeviceError(f"it offered {event[1].name}, a photo that nobody asked for")
        self._camera.trigger_capture()
        files: list[Path] = []
        while len(files) < self._files_per_frame:
            kind, place = self._camera.wait_for_event(100)
            if kind == gp.GP_EVENT_FILE_ADDED:
                files.append(self._download(place.folder, place.name, stem))
        return files

    def _download(self, folder: str, name: str, stem: Path) -> Path:
        photo = self._camera.file_get(folder, name, gp.GP_FILE_TYPE_NORMAL)
        ending = re.sub(r"[^a-z0-9]", "", Path(name).suffix.lower())
        path = stem.with_name(f"{stem.name}.{ending}")
        with path.open("xb") as file:
            file.write(photo.get_data_and_size())
            file.flush()
            os.fsync(file.fileno())
        self._camera.file_delete(folder, name)
        return path

    def _apply(self, name: str, value: str) -> None:
        """Every failure to set is the same error code, and some are none: so read it back."""
        try:
            widget = self._camera.get_single_config(name)
        except gp.GPhoto2Error as error:
            raise DeviceError(
                f'it has no setting {name}: put {name} = "" under [camera.settings]'
            ) from error
        with contextlib.suppress(gp.GPhoto2Error, TypeError):
            if not widget.get_readonly():
                widget.set_value(value)
                self._camera.set_single_config(name, widget)
        if (actual := str(self._camera.get_single_config(name).get_value())) != value:
            advice = "set it on the camera itself"
            if not widget.get_readonly() and widget.get_type() == gp.GP_WIDGET_RADIO:
                advice = f"it offers {', '.join(widget.get_choices())}"
            raise DeviceError(f"its {name} stays {actual!r}, not {value!r}: {advice}")


def _serve(pipe: Connection) -> None:
    requests: msgspec.json.Decoder[CameraRequest] = msgspec.json.Decoder(CameraRequest)
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = requests.decode(pipe.recv_bytes())
            answer: CameraAnswer = Done([])
            try:
                if isinstance(request, Open):
                    session = stack.enter_context(contextlib.closing(_Session(request)))
                else:
                    answer = Done([str(path) for path in session.capture(Path(request.stem))])
            except gp.GPhoto2Error as error:
                answer = Refused(f"{error}; {_ADVICE.get(error.code, 'switch it off and on')}")
            except (DeviceError, OSError) as error:
                answer = Refused(str(error))
            pipe.send_bytes(msgspec.json.encode(answer))


if __name__ == "__main__":
    when_parent_ends(lambda: os._exit(1))
    _serve(Connection(int(sys.argv[1])))
