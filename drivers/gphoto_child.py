"""The process that holds libgphoto2 for `GphotoCamera`, which keeps the deadlines.

A camera does not say which exposure a file belongs to. So the shutter never fires while a file
of the last frame is still to come. A frame has exactly one file of each expected kind, and any
other file is an error.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gphoto2 as gp
import msgspec

from surfgrade import allocator
from surfgrade.drivers import advice
from surfgrade.drivers.camera_setup import CameraSetup, Control, FileKind
from surfgrade.drivers.devices import DeviceError, Spoiled
from surfgrade.drivers.ram_downloads import most_bytes_received
from surfgrade.photo_files import damage
from surfgrade.processes import Parent, connect_to_parent
from surfgrade.protocols import camera

_RAM_FOLDER = "/"  # where the library puts files that it has taken from the camera's RAM
_POLL_MS = 10
_QUIET_S = 1.0
_ROOM_KB = 500_000
_later_requests = msgspec.json.Decoder(camera.Capture | camera.Flush)


class _Controls:
    """The `Controls` of a camera that libgphoto2 has opened."""

    def __init__(self, opened: Any) -> None:
        self._camera = opened

    def read(self, name: str) -> Control | None:
        try:
            widget = self._camera.get_single_config(name)
        except gp.GPhoto2Error:  # not every make has every setting
            return None
        has_choices = widget.get_type() in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU)
        return Control(
            _text(widget.get_value()),
            choices=list(widget.get_choices()) if has_choices else [],
            is_writable=not widget.get_readonly(),
        )

    def write(self, name: str, value: str) -> None:
        with contextlib.suppress(gp.GPhoto2Error, TypeError, ValueError):
            widget = self._camera.get_single_config(name)
            widget.set_value(type(widget.get_value())(value))
            self._camera.set_single_config(name, widget)

    def refresh(self) -> None:
        self._camera.wait_for_event(_POLL_MS)  # a photo from before the setup is of no use

    def has_room_on_card(self) -> bool:
        with contextlib.suppress(gp.GPhoto2Error):
            return any(each.freekbytes > _ROOM_KB for each in self._camera.get_storageinfo())
        return False


class _Session:
    """One connection to the camera."""

    def __init__(self, request: camera.Open) -> None:
        self._camera = gp.Camera()
        if request.port:
            models = gp.CameraAbilitiesList()
            models.load()
            ports = gp.PortInfoList()
            ports.load()
            self._camera.set_abilities(models[models.lookup_model(request.model)])
            self._camera.set_port_info(ports[ports.lookup_path(request.port)])
        self._camera.init()
        self._disk = ThreadPoolExecutor(1)
        # Each file that is on its way to the disk, with its place on the card if it has one.
        self._copied: list[tuple[Any | None, Future[None]]] = []
        self._controls = _Controls(self._camera)
        self._setup = CameraSetup(self._controls)
        self._ready_at = time.monotonic() + self._setup.profile.starting_s

    def close(self) -> None:
        with contextlib.suppress(gp.GPhoto2Error, OSError):
            self._delete_copied()
        with contextlib.suppress(gp.GPhoto2Error):
            self._camera.exit()

    def prepare(self, request: camera.Open) -> camera.Opened:
        setup = self._setup
        try:
            setup.apply(request.photo_format, request.settings)
        finally:
            self._discard(0)  # raises if a setting has failed only because the link has
        return camera.Opened(
            model=str(setup.value("cameramodel")),
            serial_number=(setup.value("serialnumber") or "").lstrip("0"),
            has_moving_shutter=setup.has_moving_shutter(),
            applied=setup.applied,
            held=setup.held,
        )

    def flush(self) -> None:
        self._trigger()
        offered = next(self._offered_files(float("inf")))
        self._camera.file_delete(offered.folder, offered.name)
        self._discard(_QUIET_S)

    def capture(self, stem: Path, exposed: Callable[[], None]) -> list[Path]:
        for offered in self._offered_files(0):
            raise Spoiled(
                f"it offered {offered.name}, a photo that nobody asked for: "
                "keep hands and remote releases away from its shutter, and take the sample again"
            )
        to_come = self._setup.files_of_a_frame()
        trigger_waits_for_shutter = self._setup.profile.trigger_waits_for_shutter
        self._trigger()
        if trigger_waits_for_shutter:
            exposed()
        files = []
        earlier = len(self._copied)
        for offered in self._offered_files(float("inf")):
            kind: FileKind = "jpeg" if offered.name.lower().endswith((".jpg", ".jpeg")) else "raw"
            if to_come and kind not in to_come:
                raise Spoiled(
                    f"it offered {offered.name}, which is no part of a {self._setup.photo_format} "
                    "frame: check its image quality setting, and take the sample again"
                )
            files.append(self._download(offered, stem, kind == "jpeg"))
            if to_come:
                to_come.remove(kind)
            if not to_come:
                break
        if not trigger_waits_for_shutter:
            exposed()
        self._setup.raise_if_changed()
        self._delete_copied(earlier)
        return files

    def _trigger(self) -> None:
        """Every refusal has the same error code, so the reason must be found in other ways."""
        time.sleep(max(0, self._ready_at - time.monotonic()))
        told: list[bytes] = []
        context = gp.Context()
        listener = context.set_error_func(lambda _, text, __: told.append(text), None)
        try:
            self._camera.trigger_capture(context)
        except gp.GPhoto2Error as error:
            if any(b"Focus" in text for text in told):
                raise DeviceError("it is out of focus: set the lens to manual focus") from error
            uses_card = self._setup.value("capturetarget") == "Memory card"
            if error.code == gp.GP_ERROR and uses_card and not self._controls.has_room_on_card():
                raise DeviceError("its card is full or missing: put an empty one in") from error
            raise
        finally:
            del listener  # it listens for as long as it is held

    def _offered_files(self, quiet_s: float) -> Iterator[Any]:
        """Files as the camera offers them, until it has offered none for that long."""
        deadline = time.monotonic() + quiet_s
        while True:
            kind, offered = self._camera.wait_for_event(_POLL_MS if quiet_s else 0)
            if kind == gp.GP_EVENT_FILE_ADDED:
                yield offered
                deadline = time.monotonic() + quiet_s
            elif kind == gp.GP_EVENT_TIMEOUT and time.monotonic() >= deadline:
                return

    def _discard(self, quiet_s: float) -> None:
        """Ignore photos from before this session, whose angle is unknown. A card keeps them."""
        for _ in self._offered_files(quiet_s):
            pass

    def _download(self, offered: Any, stem: Path, is_jpeg: bool) -> Path:
        photo = self._camera.file_get(offered.folder, offered.name, gp.GP_FILE_TYPE_NORMAL)
        data = photo.get_data_and_size()
        fault = damage(data, is_jpeg) or self._shortfall(offered, len(data), is_jpeg)
        if fault:
            raise DeviceError(f"{offered.name} arrived damaged, as {fault}: check the cable")
        ending = re.sub(r"[^a-z0-9]", "", Path(offered.name).suffix.lower())
        path = stem.with_name(f"{stem.name}.{ending}")
        with path.open("xb") as file:
            file.write(data)
        flushing = self._disk.submit(_flush, os.open(path, os.O_RDONLY))
        self._copied.append((None if offered.folder == _RAM_FOLDER else offered, flushing))
        return path

    def _shortfall(self, offered: Any, length: int, is_jpeg: bool) -> str | None:
        """Compare a file's length with what it should be. This deletes a file from RAM."""
        if offered.folder != _RAM_FOLDER:
            size = self._camera.file_get_info(offered.folder, offered.name).file.size
            return f"it has {length} of {size} bytes" if length != size else None
        delete = partial(self._camera.file_delete, offered.folder, offered.name)
        if is_jpeg and not allocator.can_count():  # its end marker has been checked
            delete()
            return None
        received = most_bytes_received(delete)
        return f"only about {received} of its {length} bytes came" if received < length else None

    def _delete_copied(self, count: int | None = None) -> None:
        """Delete photos from the camera once our copies are safe on disk.

        This is done one frame later, so that no photo waits for the disk.
        """
        for offered, flushing in self._copied[:count]:
            flushing.result()
            if offered:
                self._camera.file_delete(offered.folder, offered.name)
            del self._copied[0]


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _serve(parent: Parent) -> None:
    def answer(message: camera.CameraAnswer) -> None:
        parent.send(msgspec.json.encode(message))

    requests = iter(parent)
    opening = msgspec.json.decode(next(requests), type=camera.Open)
    try:
        with contextlib.closing(_Session(opening)) as session:
            answer(session.prepare(opening))
            for request in requests:
                match _later_requests.decode(request):
                    case camera.Capture(stem):
                        files = session.capture(Path(stem), lambda: answer(camera.Exposed()))
                        answer(camera.Stored([str(path) for path in files]))
                    case camera.Flush():
                        session.flush()
                        answer(camera.Exposed())
    except gp.GPhoto2Error as error:
        reason = advice.for_camera(error.code, advice.is_on_usb(opening.port))
        is_hung = error.code in advice.CAMERA_HANGS
        answer(camera.Trouble(reason, detail=f"libgphoto2: {error}", is_hung=is_hung))
    except DeviceError as error:
        detail = f"libgphoto2: {error.__cause__}" if error.__cause__ else None
        answer(camera.Trouble(str(error), spoils_set=isinstance(error, Spoiled), detail=detail))
    except OSError as error:
        reason = f"the photo cannot be saved ({error.strerror}): check the station's disk"
        answer(camera.Trouble(reason, detail=str(error)))


if __name__ == "__main__":
    _serve(connect_to_parent())
