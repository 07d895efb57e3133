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
from pathlib import Path
from typing import Any

import gphoto2 as gp
import msgspec

from surfgrade.drivers import advice
from surfgrade.drivers.devices import DeviceError, Spoiled
from surfgrade.processes import Parent, connect_to_parent
from surfgrade.protocols import camera
from surfgrade.protocols.photo_files import damage

# The settings that must not change during a set.
_HELD = ("imagequality", "iso", "shutterspeed2", "f-number", "expprogram", "focallength")
_POLL_MS = 10
_QUIET_S = 1.0
_ROOM_KB = 500_000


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
        values = {name: self._read(name) for name in _HELD}
        self._held = {name: value for name, value in values.items() if value is not None}
        # Only of Nikons is it known that the trigger returns after the exposure, not before.
        self._trigger_waits_for_shutter = "nikon" in str(self._read("manufacturer")).lower()
        self._discard(0)
        if request.flush:
            self._trigger()
            offered = next(self._offered_files(float("inf")))
            self._camera.file_delete(offered.folder, offered.name)
            self._discard(_QUIET_S)
        return camera.Opened(str(self._read("cameramodel")), self._held)

    def capture(self, stem: Path, exposed: Callable[[], None]) -> list[Path]:
        for offered in self._offered_files(0):
            raise Spoiled(
                f"it offered {offered.name}, a photo that nobody asked for: "
                "keep hands and remote releases away from its shutter, and take the sample again"
            )
        quality = self._held.get("imagequality", "")
        is_expected = {"jpeg": "JPEG" in quality or "+" in quality, "raw": "JPEG" not in quality}
        self._trigger()
        if self._trigger_waits_for_shutter:
            exposed()
        files = []
        earlier = len(self._copied)
        for offered in self._offered_files(float("inf")):
            kind = "jpeg" if offered.name.lower().endswith((".jpg", ".jpeg")) else "raw"
            if quality.startswith(("JPEG", "NEF")) and not is_expected[kind]:
                raise Spoiled(
                    f"it offered {offered.name}, which is no part of a {quality} frame: "
                    "check its image quality setting, and take the sample again"
                )
            files.append(self._download(offered, stem, kind == "jpeg"))
            is_expected[kind] = False
            if "+" not in quality or not any(is_expected.values()):
                break
        if not self._trigger_waits_for_shutter:
            exposed()
        self._check_settings()
        self._delete_copied(earlier)
        return files

    def _trigger(self) -> None:
        """Every refusal has the same error code, so the reason must be found in other ways."""
        told: list[bytes] = []
        context = gp.Context()
        listener = context.set_error_func(lambda _, text, __: told.append(text), None)
        try:
            self._camera.trigger_capture(context)
        except gp.GPhoto2Error as error:
            if any(b"Focus" in text for text in told):
                raise DeviceError("it is out of focus: set the lens to manual focus") from error
            uses_card = error.code == gp.GP_ERROR and self._read("capturetarget") == "Memory card"
            if uses_card and not self._has_room_on_card():
                raise DeviceError("its card is full or missing: put an empty one in") from error
            raise
        finally:
            del listener  # it listens for as long as it is held

    def _has_room_on_card(self) -> bool:
        """The card is safer than RAM, from which the library pads a short download with zeros."""
        with contextlib.suppress(gp.GPhoto2Error):
            return any(each.freekbytes > _ROOM_KB for each in self._camera.get_storageinfo())
        return False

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
        fault = damage(data, is_jpeg)
        if offered.folder != "/":  # on a card; the library has no size for a file from RAM
            size = self._camera.file_get_info(offered.folder, offered.name).file.size
            if not fault and len(data) != size:
                fault = f"it has {len(data)} of {size} bytes"
        if fault:
            raise DeviceError(f"{offered.name} arrived damaged, as {fault}: check the cable")
        ending = re.sub(r"[^a-z0-9]", "", Path(offered.name).suffix.lower())
        path = stem.with_name(f"{stem.name}.{ending}")
        with path.open("xb") as file:
            file.write(data)
        self._copied.append((offered, self._disk.submit(_flush, os.open(path, os.O_RDONLY))))
        return path

    def _delete_copied(self, count: int | None = None) -> None:
        """Delete photos from the camera once our copies are safe on disk.

        This is done one frame later, so that no photo waits for the disk.
        """
        for offered, flushing in self._copied[:count]:
            flushing.result()
            self._camera.file_delete(offered.folder, offered.name)
            del self._copied[0]

    def _check_settings(self) -> None:
        for name, was in self._held.items():
            now = self._read(name)
            if now is None:
                raise DeviceError(f"it no longer reports its {name}: check its cable and power")
            # In an automatic program, which the user must ask for, the camera chooses these.
            is_metered = (
                name in ("shutterspeed2", "f-number") and self._held.get("expprogram") != "M"
            )
            if now != was and not is_metered:
                raise Spoiled(
                    f"its {name} changed from {was} to {now} during the set: "
                    "set it back, and take the sample again"
                )

    def _read(self, name: str) -> str | None:
        with contextlib.suppress(gp.GPhoto2Error):  # not every make has every setting
            return _text(self._camera.get_single_config(name).get_value())
        return None

    def _apply(self, name: str, value: str) -> None:
        """Set a value and read it back, because some failures to set it give no error."""
        try:
            widget = self._camera.get_single_config(name)
        except gp.GPhoto2Error as error:
            self._discard(0)  # raises if it is the link that has failed
            raise DeviceError(
                f'it does not report its {name}. If it has none, put {name} = "" in camera.settings'
            ) from error
        with contextlib.suppress(gp.GPhoto2Error, TypeError, ValueError):
            if not widget.get_readonly():
                widget.set_value(type(widget.get_value())(value))
                self._camera.set_single_config(name, widget)
        actual = self._read(name)
        if actual != value:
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


def _serve(parent: Parent) -> None:
    def answer(message: camera.CameraAnswer) -> None:
        parent.send(msgspec.json.encode(message))

    requests = iter(parent)
    opening = msgspec.json.decode(next(requests), type=camera.Open)
    try:
        with contextlib.closing(_Session(opening)) as session:
            answer(session.prepare(opening))
            for request in requests:
                stem = Path(msgspec.json.decode(request, type=camera.Capture).stem)
                files = session.capture(stem, lambda: answer(camera.Exposed()))
                answer(camera.Stored([str(path) for path in files]))
    except gp.GPhoto2Error as error:
        on_usb = not str(opening.port).startswith("ptpip:")
        answer(camera.Trouble(advice.for_camera(error.code, on_usb), detail=f"libgphoto2: {error}"))
    except DeviceError as error:
        detail = f"libgphoto2: {error.__cause__}" if error.__cause__ else None
        answer(camera.Trouble(str(error), spoils_set=isinstance(error, Spoiled), detail=detail))
    except OSError as error:
        reason = f"the photo cannot be saved ({error.strerror}): check the station's disk"
        answer(camera.Trouble(reason, detail=str(error)))


if __name__ == "__main__":
    _serve(connect_to_parent())
