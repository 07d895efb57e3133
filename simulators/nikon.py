"""A Nikon D810 as libgphoto2's Nikon driver expects one, on PTP/IP.

It is busy while it exposes, and offers a frame's files some time later, one by one, from its RAM or
its card. What was not fetched from RAM is offered again in the next session.
"""

import itertools
import struct
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators import nikon_settings as settings
from surfgrade.simulators.faults import Faults
from surfgrade.simulators.ptpip import OK, PtpIpServer, array, string
from surfgrade.simulators.raw_files import raw_from

GPHOTO2_MODEL = "Nikon DSC D810"
FAULTS = {
    "busy": "it refuses the shutter as busy for `busy_s`",
    "asleep": "it drops the link at the shutter, and takes no other for `sleep_s`",
    "out_of_focus": "it accepts the shutter, then reports that it cannot focus",
    "card_full": "its card fills up, until `free_bytes` is set again",
    "hang": "it stays busy for ever after the shutter, so the call never returns",
    "lost_frame": "it fires, but offers no file",
    "late_file": "a frame's last file comes `late_s` late",
    "short_download": "a file's download ends halfway",
    "cable_pulled": "the link drops during a download",
    "stray_photo": "someone presses the shutter after a frame",
    "dial_turned": "someone changes the shutter speed after a frame",
}
_UNSUPPORTED, _NO_OBJECT, _NO_PROPERTY, _FULL, _DENIED = 0x2005, 0x2009, 0x200A, 0x200C, 0x200F
_BUSY, _BAD_VALUE, _OUT_OF_FOCUS = 0x2019, 0x201C, 0xA002
_ADDED, _CHANGED, _COMPLETE, _ADDED_IN_RAM, _COMPLETE_IN_RAM = (
    0x4002,
    0x4006,
    0x400D,
    0xC101,
    0xC102,
)
_CARD, _IN_RAM, _ROOT = 0x00010001, 0xFFFF0001, 0xFFFFFFFF
_FORMATS = {"JPG": 0x3801, "NEF": 0x3000}
_FOLDER = 0x3001
Parameters = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    parent: int
    data: bytes = b""


class NikonSimulator:
    def __init__(
        self,
        picture: Callable[[float], bytes],
        angle_deg: Callable[[], float] = lambda: 0.0,
        port: int = 0,
        raw: Callable[[bytes], bytes] = raw_from,
    ) -> None:
        """`angle_deg` is asked as the shutter closes, and `picture` gives the JPEG for that.

        `raw` makes the raw file that goes with a JPEG.
        """
        self.properties, self.faults = settings.as_found(), Faults(FAULTS)
        self.card = {1: Item("DCIM", 0), 2: Item("100ND810", 1)}
        self.exposure_s = self.processing_s = self.seconds_per_byte = 0.0
        self.busy_s = self.sleep_s = self.late_s = 2.0
        self.shutter_count, self.free_bytes = 0, 1 << 34
        self._picture, self._angle_deg, self._raw = picture, angle_deg, raw
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._shutter, self._processor = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._events: list[tuple[int, int]] = []
        self._in_ram: list[Item] = []
        self._numbers, self._handles = itertools.count(1), itertools.count(3)
        self._readiness, self._refusing_until, self._asleep_until = OK, 0.0, 0.0
        self._operations: dict[int, Callable[[Parameters, bytes], int | bytes]] = {
            0x1001: self._device_info,
            0x1002: self._open_session,
            0x1003: lambda *_: OK,  # CloseSession
            0x1004: lambda *_: array("I", [_CARD]),
            0x1005: self._storage_info,
            0x1007: self._list,
            0x1008: self._object_info,
            0x1009: self._object,
            0x100B: self._delete,
            0x1014: self._describe_property,
            0x1016: self._set_property,
            0x90C7: self._take_events,
            0x90C8: self._device_ready,
            0x9207: self._capture,
        }
        self._server = PtpIpServer(port, self._operate, lambda: self.seconds_per_byte)
        self.port = self._server.gphoto2_port

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.__exit__()
        self._shutter.shutdown()
        self._processor.shutdown()

    def wake(self) -> None:
        self._asleep_until = self._refusing_until = 0.0

    def press_shutter(self, to_ram: bool = True) -> None:
        self._processor.submit(self._develop, self._angle_deg(), to_ram).result()

    def turn_dial(self, code: int, value: int) -> None:
        with self._lock:
            self.properties[code].value = value
            self._events.append((_CHANGED, code))

    def _operate(self, code: int, parameters: Parameters, data: bytes) -> int | bytes:
        if time.monotonic() < self._asleep_until:
            raise ConnectionResetError
        with self._lock:
            return self._operations.get(code, lambda *_: _UNSUPPORTED)(parameters, data)

    def _open_session(self, *_: object) -> int:
        self._events, self._readiness = [(_ADDED_IN_RAM, _IN_RAM)] * len(self._in_ram), OK
        return OK

    def _device_info(self, *_: object) -> bytes:
        formats = list(_FORMATS.values())
        lists = (self._operations, [_ADDED, _CHANGED, _COMPLETE], self.properties, formats, formats)
        names = ("Nikon Corporation", "D810", SIMULATED_MARK, "0" * 32)
        head = struct.pack("<HIH", 100, 0x0A, 100) + string("") + struct.pack("<H", 0)
        return b"".join([head, *(array("H", codes) for codes in lists), *map(string, names)])

    def _storage_info(self, *_: object) -> bytes:
        sizes = (1 << 35, self.free_bytes, self.free_bytes // 50_000_000)
        return struct.pack("<3H2QI", 4, 3, 2, *sizes) + string("") + string("")

    def _describe_property(self, parameters: Parameters, _: bytes) -> int | bytes:
        found = self.properties.get(parameters[0])
        return found.described(parameters[0]) if found else _NO_PROPERTY

    def _set_property(self, parameters: Parameters, data: bytes) -> int:
        code, value = parameters[0], int.from_bytes(data, "little")
        is_metered = code in (settings.SHUTTER, settings.APERTURE)
        found, is_manual = self.properties.get(code), self.properties[settings.PROGRAM].value == 1
        if not found or not found.writable or (is_metered and not is_manual):
            return _DENIED
        if value not in found.choices:
            return _BAD_VALUE
        self.turn_dial(code, value)
        return OK

    def _device_ready(self, *_: object) -> int:
        if time.monotonic() < self._refusing_until:
            return _BUSY
        readiness = self._readiness
        self._readiness = _BUSY if readiness == _BUSY else OK  # a failure is told once
        return readiness

    def _capture(self, parameters: Parameters, _: bytes) -> int:
        now, strikes = time.monotonic(), self.faults.strikes
        if now < self._refusing_until or self._readiness == _BUSY:
            return _BUSY
        if strikes("busy"):
            self._refusing_until = now + self.busy_s
            return _BUSY
        if strikes("asleep"):
            self._asleep_until = now + self.sleep_s
            raise ConnectionResetError
        if strikes("card_full"):
            self.free_bytes = 0
        if not (parameters[1] or self.free_bytes):
            return _FULL
        if strikes("out_of_focus"):
            self._readiness = _OUT_OF_FOCUS
        elif strikes("hang"):
            self._readiness = _BUSY
        elif self.exposure_s:
            self._readiness = _BUSY
            self._shutter.submit(self._expose, parameters[1] == 1)
        else:
            self._expose(parameters[1] == 1)
        return OK

    def _expose(self, to_ram: bool) -> None:
        self._closing.wait(self.exposure_s)
        self.shutter_count += 1
        angle_deg, self._readiness = self._angle_deg(), OK
        if not self.faults.strikes("lost_frame"):
            self._processor.submit(self._develop, angle_deg, to_ram)
        if self.faults.strikes("stray_photo"):
            self._processor.submit(self._develop, angle_deg, to_ram)
        if self.faults.strikes("dial_turned"):
            shutter = self.properties[settings.SHUTTER]
            self.turn_dial(settings.SHUTTER, next(c for c in shutter.choices if c != shutter.value))

    def _develop(self, angle_deg: float, to_ram: bool) -> None:
        started, quality = time.monotonic(), self.properties[settings.QUALITY].value
        jpeg, number = self._picture(angle_deg), next(self._numbers) % 10_000
        files = {"NEF": self._raw(jpeg)} if quality >= 4 else {}
        files |= {"JPG": jpeg} if quality != 4 else {}
        self._closing.wait(started + self.processing_s - time.monotonic())
        for count, (ending, data) in enumerate(files.items(), 1):
            if count == len(files) and self.faults.strikes("late_file"):
                self._closing.wait(self.late_s)
            with self._lock:
                if to_ram:
                    self._in_ram.append(Item(f"DSC_0000.{ending}", 0, data))
                    self._events.append((_ADDED_IN_RAM, _IN_RAM))
                else:
                    self.card[handle := next(self._handles)] = Item(
                        f"DSC_{number:04d}.{ending}", 2, data
                    )
                    self._events.append((_ADDED, handle))
        with self._lock:
            self._events.append((_COMPLETE_IN_RAM if to_ram else _COMPLETE, 0))

    def _take_events(self, *_: object) -> bytes:
        events, self._events = self._events, []
        return struct.pack("<H", len(events)) + b"".join(struct.pack("<HI", *e) for e in events)

    def _find(self, handle: int) -> Item | None:
        return next(iter(self._in_ram), None) if handle == _IN_RAM else self.card.get(handle)

    def _list(self, parameters: Parameters, _: bytes) -> bytes:
        parent = 0 if parameters[2] == _ROOT else parameters[2]
        return array(
            "I", (h for h, i in self.card.items() if not parameters[2] or i.parent == parent)
        )

    def _object_info(self, parameters: Parameters, _: bytes) -> int | bytes:
        if not (item := self._find(parameters[0])):
            return _NO_OBJECT
        storage, kind = _CARD * (parameters[0] != _IN_RAM), _FORMATS.get(item.name[-3:], _FOLDER)
        fields = (storage, kind, 0, len(item.data), 0x3808, item.parent, kind == _FOLDER)
        return b"".join(
            [struct.pack("<IHHIH24xIH8x", *fields), *map(string, (item.name, "", "", ""))]
        )

    def _object(self, parameters: Parameters, _: bytes) -> int | bytes:
        if not (item := self._find(parameters[0])):
            return _NO_OBJECT
        if self.faults.strikes("cable_pulled"):
            raise ConnectionResetError
        if parameters[0] == _IN_RAM:
            self._in_ram.pop(0)
        return item.data[: len(item.data) // (1 + self.faults.strikes("short_download"))]

    def _delete(self, parameters: Parameters, _: bytes) -> int:
        return OK if self.card.pop(parameters[0], None) else _NO_OBJECT
