"""A Nikon D810 or Z6 III as libgphoto2's Nikon driver expects one, on PTP/IP.

It is busy while it exposes, and offers a frame's files some time later, one by one, from its RAM or
its card. What was not fetched from RAM is offered again in the next session.
"""

import itertools
import struct
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from surfgrade.simulators import nikon_settings as settings
from surfgrade.simulators.faults import Faults
from surfgrade.simulators.ptp_camera import (
    PHOTO_FOLDER_HANDLE,
    Identity,
    Item,
    Parameters,
    PtpCamera,
)
from surfgrade.simulators.ptp_codes import Event, Operation, Response
from surfgrade.simulators.raw_files import raw_from

GPHOTO2_MODEL = settings.D810.gphoto2_model
FAULTS = {
    "busy": "it refuses the shutter as busy for `busy_s`",
    "asleep": "it drops the link at the shutter, and takes no other for `sleep_s`",
    "out_of_focus": "it accepts the shutter, then reports that it cannot focus",
    "card_full": "its card fills up, until `free_bytes` is set again",
    "hang": "it stays busy for ever after the shutter, so the call never returns",
    "lost_frame": "it fires, but offers no file",
    "held_frame": "it offers a frame only when the shutter next fires, ahead of that one",
    "late_file": "a frame's last file comes `late_s` late",
    "short_download": "a file's download ends halfway",
    "cable_pulled": "the link drops during a download",
    "stray_photo": "someone presses the shutter after a frame",
    "dial_turned": "someone changes the shutter speed after a frame",
}
_RAM_HANDLE = 0xFFFF0001  # always stands for the oldest file in RAM
_NIKON_EXTENSION = 0x0A


class NikonSimulator(PtpCamera):
    """A camera that serves on loopback from the moment it is made. Any thread may call it."""

    def __init__(
        self,
        picture: Callable[[float], bytes],
        angle_deg: Callable[[], float] = lambda: 0.0,
        port: int = 0,
        raw: Callable[[bytes], bytes] = raw_from,
        body: settings.Body = settings.D810,
    ) -> None:
        """`angle_deg` is asked as the shutter closes, and `picture` gives the JPEG for that.

        `raw` makes the raw file that goes with a JPEG.
        """
        super().__init__(
            Identity(
                manufacturer="Nikon Corporation",
                model=body.name,
                vendor_extension=_NIKON_EXTENSION,
                photo_folder="100ND810",
            )
        )
        self.body = body
        self.properties = settings.initial_properties(body)
        self.faults = Faults(FAULTS)
        self.exposure_s = 0.0
        self.processing_s = 0.0
        self.busy_s = 2.0
        self.sleep_s = 2.0
        self.late_s = 2.0
        self.short_share = 0.5  # of a file that the fault `short_download` delivers
        self._picture = picture
        self._angle_deg = angle_deg
        self._raw = raw
        self._closing = threading.Event()
        self._shutter = ThreadPoolExecutor(1)
        self._processor = ThreadPoolExecutor(1)
        self._events: list[tuple[Event, int]] = []
        self._in_ram: list[Item] = []
        self._frame_numbers = itertools.count(1)
        self._readiness = Response.OK
        self._held_back_deg: float | None = None
        self._busy_until = 0.0
        self._asleep_until = 0.0
        self._serve(
            port,
            {
                Operation.OPEN_SESSION: self._open_session,
                Operation.GET_PROPERTY_DESCRIPTION: self._describe_property,
                Operation.SET_PROPERTY_VALUE: self._set_property,
                Operation.NIKON_GET_EVENTS: self._take_events,
                Operation.NIKON_DEVICE_READY: self._device_ready,
                Operation.NIKON_CAPTURE: self._capture,
            },
        )

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        super().__exit__()
        self._shutter.shutdown()
        self._processor.shutdown()

    def wake(self) -> None:
        """End the faults `asleep` and `busy` now."""
        self._asleep_until = 0.0
        self._busy_until = 0.0

    def press_shutter(self, to_ram: bool = True) -> None:
        """Take a photo by hand, and return once its files are offered."""
        self._processor.submit(self._store_frame, self._angle_deg(), to_ram).result()

    def turn_dial(self, code: int, value: int) -> None:
        """Change a setting by hand. The codes are those of `nikon_settings`."""
        with self._lock:
            self.properties[code].value = value
            self._events.append((Event.PROPERTY_CHANGED, code))

    def _operate(self, code: int, parameters: Parameters, data: bytes) -> int | bytes:
        if time.monotonic() < self._asleep_until:
            raise ConnectionResetError
        return super()._operate(code, parameters, data)

    def _open_session(self, *_: object) -> int:
        self._events = [(Event.NIKON_OBJECT_ADDED_IN_RAM, _RAM_HANDLE) for _ in self._in_ram]
        self._readiness = Response.OK
        return Response.OK

    def _listed_properties(self) -> Iterable[int]:
        return self.properties

    def _describe_property(self, parameters: Parameters, _: bytes) -> int | bytes:
        code = parameters[0]
        if code not in self.properties:
            return Response.PROPERTY_NOT_SUPPORTED
        return self.properties[code].described(code)

    def _set_property(self, parameters: Parameters, data: bytes) -> int:
        code = parameters[0]
        value = int.from_bytes(data, "little")
        setting = self.properties.get(code)
        if setting is None or not setting.writable:
            return Response.ACCESS_DENIED
        is_manual = self.properties[settings.PROGRAM].value == settings.MANUAL_PROGRAM
        if code in (settings.SHUTTER, settings.APERTURE) and not is_manual:
            return Response.ACCESS_DENIED
        if value not in setting.choices:
            return Response.INVALID_PROPERTY_VALUE
        self.turn_dial(code, value)
        return Response.OK

    def _device_ready(self, *_: object) -> int:
        if time.monotonic() < self._busy_until:
            return Response.DEVICE_BUSY
        readiness = self._readiness
        if readiness != Response.DEVICE_BUSY:
            self._readiness = Response.OK  # a failure is reported only once
        return readiness

    def _capture(self, parameters: Parameters, _: bytes) -> int:
        now = time.monotonic()
        to_ram = parameters[1] == 1
        to_card_only = parameters[1] == 0
        if now < self._busy_until or self._readiness == Response.DEVICE_BUSY:
            return Response.DEVICE_BUSY
        if self.faults.strikes("busy"):
            self._busy_until = now + self.busy_s
            return Response.DEVICE_BUSY
        if self.faults.strikes("asleep"):
            self._asleep_until = now + self.sleep_s
            raise ConnectionResetError
        if self.faults.strikes("card_full"):
            self.free_bytes = 0
        if to_card_only and not self.free_bytes:
            return Response.STORE_FULL
        if self.faults.strikes("out_of_focus"):
            self._readiness = Response.NIKON_OUT_OF_FOCUS
        elif self.faults.strikes("hang"):
            self._readiness = Response.DEVICE_BUSY
        elif self.exposure_s:
            self._readiness = Response.DEVICE_BUSY
            self._shutter.submit(self._expose, to_ram)
        else:
            self._expose(to_ram)
        return Response.OK

    def _expose(self, to_ram: bool) -> None:
        self._closing.wait(self.exposure_s)
        self.shutter_count += 1
        angle_deg = self._angle_deg()
        self._readiness = Response.OK
        if self._held_back_deg is not None:
            self._processor.submit(self._store_frame, self._held_back_deg, to_ram)
            self._held_back_deg = None
        if self.faults.strikes("held_frame"):
            self._held_back_deg = angle_deg
        elif not self.faults.strikes("lost_frame"):
            self._processor.submit(self._store_frame, angle_deg, to_ram)
        if self.faults.strikes("stray_photo"):
            self._processor.submit(self._store_frame, angle_deg, to_ram)
        if self.faults.strikes("dial_turned"):
            shutter = self.properties[settings.SHUTTER]
            another = next(choice for choice in shutter.choices if choice != shutter.value)
            self.turn_dial(settings.SHUTTER, another)

    def _store_frame(self, angle_deg: float, to_ram: bool) -> None:
        started = time.monotonic()
        files = self._files_of_frame(angle_deg)
        number = next(self._frame_numbers) % 10_000
        self._closing.wait(started + self.processing_s - time.monotonic())
        for count, (ending, data) in enumerate(files.items(), 1):
            if count == len(files) and self.faults.strikes("late_file"):
                self._closing.wait(self.late_s)
            with self._lock:
                if to_ram:
                    self._in_ram.append(Item(f"DSC_0000.{ending}", data=data))
                    self._events.append((Event.NIKON_OBJECT_ADDED_IN_RAM, _RAM_HANDLE))
                else:
                    handle = next(self._handles)
                    name = f"DSC_{number:04d}.{ending}"
                    self.card[handle] = Item(name, parent=PHOTO_FOLDER_HANDLE, data=data)
                    self._events.append((Event.OBJECT_ADDED, handle))
        complete = Event.NIKON_CAPTURE_COMPLETE_IN_RAM if to_ram else Event.CAPTURE_COMPLETE
        with self._lock:
            self._events.append((complete, 0))

    def _files_of_frame(self, angle_deg: float) -> dict[str, bytes]:
        """By their endings, in the order in which they are offered."""
        quality = self.properties[settings.QUALITY].value
        jpeg = self._picture(angle_deg)
        files = {}
        if quality >= self.body.nef_only_quality:
            files["NEF"] = self._raw(jpeg)
        if quality != self.body.nef_only_quality:
            files["JPG"] = jpeg
        return files

    def _take_events(self, *_: object) -> bytes:
        events = [struct.pack("<HI", *event) for event in self._events]
        self._events = []
        return struct.pack("<H", len(events)) + b"".join(events)

    def _find(self, handle: int) -> Item | None:
        if handle == _RAM_HANDLE:
            return next(iter(self._in_ram), None)
        return super()._find(handle)

    def _object(self, parameters: Parameters, _: bytes) -> int | bytes:
        handle = parameters[0]
        item = self._find(handle)
        if item is None:
            return Response.INVALID_OBJECT_HANDLE
        if self.faults.strikes("cable_pulled"):
            raise ConnectionResetError
        if handle == _RAM_HANDLE:
            self._in_ram.pop(0)
        if self.faults.strikes("short_download"):
            return item.data[: int(len(item.data) * self.short_share)]
        return item.data
