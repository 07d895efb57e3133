"""The process that holds libgphoto2 for `GphotoCamera`, which keeps the deadlines.

A camera does not say which exposure a file belongs to. So no shutter fires while a file of the
last frame is owed, a frame has exactly one file of each expected kind, and any other is an error.
"""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import gphoto2 as gp
import msgspec

from surfgrade.drivers import advice
from surfgrade.drivers.devices import DeviceError, Spoiled
from surfgrade.drivers.processes import when_parent_ends
from surfgrade.protocols import camera
from surfgrade.protocols.photo_files import damage

_HELD = ("imagequality", "iso", "shutterspeed2", "f-number", "expprogram", "focallength")
_POLL_MS = 10
_QUIET_S = 1.0
_ROOM_KB = 500_000


class _Session:
    def __init__(self, request: camera.Open) -> None:
        self._camera = gp.Camera()
        if request.port:
            models, ports = gp.CameraAbilitiesList(), gp.PortInfoList()
            models.load()
            ports.load()
            self._camera.set_abilities(models[models.lookup_model(request.model)])
            self._camera.set_port_info(ports[ports.lookup_path(request.port)])
        self._camera.init()
        self._disk = ThreadPoolExecutor(1)
        self._copied: list[tuple[Any, Future[None]]] = []  # and still on the camera

    def close(self) -> None:
        with contextlib.suppress(gp.GPhoto2Error, OSError):
            self._delete_copied()
        with contextlib.suppress(gp.GPhoto2Error):
            self._camera.exit()

    def prepare(self, request: camera.Open) -> camera.Opened:
        for name, value in request.settings.items():
            if (name, value) == ("capturetarget", camera.CARD_IF_ANY):
                value = "Memory card" if self._has_room_on_card() else "Internal RAM"
            self._apply(name, value)
        self._held = {name: now for name in _HELD if (now := self._read(name)) is not None}
        # Only of Nikons is it known that the trigger returns after the exposure, not before.
        self._tells_of_exposure = "nikon" in str(self._read("manufacturer")).lower()
        self._discard(0)
        if request.flush:
            self._trigger()
            place = next(self._announced(float("inf")))
            self._camera.file_delete(place.folder, place.name)
            self._discard(_QUIET_S)
        return camera.Opened(str(self._read("cameramodel")), self._held)

    def capture(self, stem: Path, exposed: Callable[[], None]) -> list[Path]:
        for place in self._announced(0):
            raise Spoiled(f"it offered {place.name}, a photo that nobody asked for")
        quality = self._held.get("imagequality", "")
        owed = {"jpeg": "JPEG" in quality or "+" in quality, "raw": "JPEG" not in quality}
        self._trigger()
        if self._tells_of_exposure:
            exposed()
        files, earlier = [], len(self._copied)
        for place in self._announced(float("inf")):
            kind = "jpeg" if place.name.lower().endswith((".jpg", ".jpeg")) else "raw"
            if quality.startswith(("JPEG", "NEF")) and not owed[kind]:
                raise Spoiled(f"it offered {place.name}, which is no part of a {quality} frame")
            files.append(self._download(place, stem, kind == "jpeg"))
            owed[kind] = False
            if "+" not in quality or not any(owed.values()):
                break
        if not self._tells_of_exposure:
            exposed()
        self._check_settings()
        self._delete_copied(earlier)
        return files

    def _trigger(self) -> None:
        """Every refusal has the same code. Some reasons are told to a context, and some to none."""
        told, context = list[bytes](), gp.Context()
        listener = context.set_error_func(lambda _, text, __: told.append(text), None)
        try:
            self._camera.trigger_capture(context)
        except gp.GPhoto2Error as error:
            if any(b"Focus" in text for text in told):
                raise DeviceError("it is out of focus: set the lens to manual focus") from error
            uses_card = error.code == -1 and self._read("capturetarget") == "Memory card"
            if uses_card and not self._has_room_on_card():
                raise DeviceError("its card is full or missing: put an empty one in") from error
            raise
        finally:
            del listener  # it listens for as long as it is held

    def _has_room_on_card(self) -> bool:
        """The card is safer. The library pads a short download from RAM to full length, unseen."""
        with contextlib.suppress(gp.GPhoto2Error):
            return any(each.freekbytes > _ROOM_KB for each in self._camera.get_storageinfo())
        return False

    def _announced(self, quiet_s: float) -> Iterator[Any]:
        """Files as the camera offers them, until it has offered none for that long."""
        deadline = time.monotonic() + quiet_s
        while True:
            kind, place = self._camera.wait_for_event(_POLL_MS if quiet_s else 0)
            if kind == gp.GP_EVENT_FILE_ADDED:
                yield place
                deadline = time.monotonic() + quiet_s
            elif kind == gp.GP_EVENT_TIMEOUT and time.monotonic() >= deadline:
                return

    def _discard(self, quiet_s: float) -> None:
        """Whatever was shot before this session belongs to no angle. On a card, it stays."""
        for _ in self._announced(quiet_s):
            pass

    def _download(self, place: Any, stem: Path, is_jpeg: bool) -> Path:
        photo = self._camera.file_get(place.folder, place.name, gp.GP_FILE_TYPE_NORMAL)
        data = photo.get_data_and_size()
        fault = damage(data, is_jpeg)
        if place.folder != "/":  # on a card; the library has no size for a file from RAM
            size = self._camera.file_get_info(place.folder, place.name).file.size
            fault = fault or (f"it has {len(data)} of {size} bytes" if len(data) != size else None)
        if fault:
            raise DeviceError(f"{place.name} arrived damaged, as {fault}: check the cable")
        ending = re.sub(r"[^a-z0-9]", "", Path(place.name).suffix.lower())
        path = stem.with_name(f"{stem.name}.{ending}")
        with path.open("xb") as file:
            file.write(data)
        self._copied.append((place, self._disk.submit(_flush, os.open(path, os.O_RDONLY))))
        return path

    def _delete_copied(self, count: int | None = None) -> None:
        """Only once ours is on disk. That is a frame later, so that no photo waits for the disk."""
        for place, flushing in self._copied[:count]:
            flushing.result()
            self._camera.file_delete(place.folder, place.name)
            del self._copied[0]

    def _check_settings(self) -> None:
        for name, was in self._held.items():
            if (now := self._read(name)) is None:
                raise DeviceError(f"it no longer tells its {name}: check its cable and power")
            # In an automatic program, which the user must ask for, the camera chooses these.
            is_metered = (
                name in ("shutterspeed2", "f-number") and self._held.get("expprogram") != "M"
            )
            if now != was and not is_metered:
                raise Spoiled(f"its {name} changed from {was} to {now} during the set")

    def _read(self, name: str) -> str | None:
        with contextlib.suppress(gp.GPhoto2Error):  # not every make has every setting
            return _text(self._camera.get_single_config(name).get_value())
        return None

    def _apply(self, name: str, value: str) -> None:
        """Every failure to set is the same error code, and some are none: so read it back."""
        try:
            widget = self._camera.get_single_config(name)
        except gp.GPhoto2Error as error:
            self._discard(0)  # raises if it is the link that has failed
            raise DeviceError(
                f'it does not tell its {name}. If it has none, put {name} = "" in camera.settings'
            ) from error
        with contextlib.suppress(gp.GPhoto2Error, TypeError, ValueError):
            if not widget.get_readonly():
                widget.set_value(type(widget.get_value())(value))
                self._camera.set_single_config(name, widget)
        if (actual := self._read(name)) != value:
            remedy = "set it on the camera itself"
            if not widget.get_readonly() and widget.get_type() == gp.GP_WIDGET_RADIO:
                remedy = f"it offers {', '.join(widget.get_choices())}"
            raise DeviceError(f"its {name} stays {actual!r}, not {value!r}: {remedy}")


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _serve(pipe: Connection) -> None:
    def tell(answer: camera.CameraAnswer) -> None:
        pipe.send_bytes(msgspec.json.encode(answer))

    opening = msgspec.json.decode(pipe.recv_bytes(), type=camera.Open)
    try:
        with contextlib.closing(_Session(opening)) as session:
            tell(session.prepare(opening))
            while True:
                stem = Path(msgspec.json.decode(pipe.recv_bytes(), type=camera.Capture).stem)
                files = session.capture(stem, lambda: tell(camera.Exposed()))
                tell(camera.Stored([str(path) for path in files]))
    except gp.GPhoto2Error as error:
        remedy = advice.for_camera(error.code, not str(opening.port).startswith("ptpip:"))
        tell(camera.Trouble(f"{error}; {remedy}"))
    except (DeviceError, OSError) as error:
        tell(camera.Trouble(str(error), spoils_set=isinstance(error, Spoiled)))


if __name__ == "__main__":
    when_parent_ends(lambda: os._exit(1))
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
