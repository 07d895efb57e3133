"""A Sony A7 IV as libgphoto2's Sony driver expects one, in version 3 of its protocol, on PTP/IP.

It describes all its settings in one answer. One of them counts the files that wait in its RAM.
It acknowledges a new setting at once, but takes it only later. For the first seconds of a session,
it ignores the shutter.
"""

import struct
import time
from collections.abc import Callable
from enum import IntEnum

from surfgrade.simulators.ptp_camera import Identity, Item, Parameters, Property, PtpCamera
from surfgrade.simulators.ptp_codes import Operation, Response
from surfgrade.simulators.ptpip import pack_array
from surfgrade.simulators.raw_files import raw_from

GPHOTO2_MODEL = "Sony Alpha-A7 IV (PC Control)"
WHITE_BALANCE = 0x5005
APERTURE = 0x5007
FOCUS_MODE = 0x500A
PROGRAM = 0x500E
CAPTURE_MODE = 0x5013
SILENT_MODE = 0xD0DB
SHUTTER_TYPE = 0xD0DF
SHUTTER = 0xD20D
ISO = 0xD21E
DESTINATION = 0xD222
QUALITY = 0xD253

_IDENTITY = Identity(
    manufacturer="Sony Corporation",
    model="ILCE-7M4",
    vendor_extension=0x11,
    photo_folder="100MSDCF",
)
_FOCUS_FOUND = 0xD213
_FILES_IN_RAM = 0xD215
_HALF_PRESS = 0xD2C1
_FULL_PRESS = 0xD2C2
_PRESSED = 2
_FILES_ARE_READY = 0x8000
_RAM_HANDLE = 0xFFFFC001  # always stands for the oldest file in RAM
_PROTOCOL_VERSION = 300
_ENABLED = b"\x01"
_CARD_ONLY = 0x10
_MANUAL_FOCUS = 1
_ENDINGS = {1: ["ARW"], 2: ["JPG", "ARW"], 3: ["JPG"]}  # by the quality


class _Operation(IntEnum):
    CONNECT = 0x9201
    LIST_PROPERTIES = 0x9202
    SET_PROPERTY = 0x9205
    PRESS_BUTTON = 0x9207
    DESCRIBE_PROPERTIES = 0x9209


def _initial_properties() -> dict[int, Property]:
    """The settings as an earlier user might have left them: few are as the method needs."""
    return {
        WHITE_BALANCE: Property("H", 4, (2, 4)),
        APERTURE: Property("H", 1600, (800, 1600)),
        FOCUS_MODE: Property("H", 2, (_MANUAL_FOCUS, 2)),
        PROGRAM: Property("I", 0x10002, (1, 0x10002, 0x20003)),
        CAPTURE_MODE: Property("I", 0x10002, (1, 0x10002)),
        SILENT_MODE: Property("B", 1, (1, 2)),
        SHUTTER_TYPE: Property("B", 2, (2, 3)),
        SHUTTER: Property("I", 0x1000F, (0x1000F, 0x1003C)),
        ISO: Property("I", 0xFFFFFF, (0xFFFFFF, 100, 400)),
        DESTINATION: Property("H", _CARD_ONLY, (0x01, 0x11, _CARD_ONLY)),
        QUALITY: Property("B", 3, tuple(_ENDINGS)),
        _FOCUS_FOUND: Property("B", 2, (1, 2, 3), writable=False),
        _FILES_IN_RAM: Property("H", 0, (0,), writable=False),
    }


class SonySimulator(PtpCamera):
    """A camera that serves on loopback from the moment it is made. Any thread may call it.

    `picture` gives the JPEG of the frame with that number. An ARW file is really a DNG file.
    """

    def __init__(self, picture: Callable[[int], bytes]) -> None:
        super().__init__(_IDENTITY)
        self.properties = _initial_properties()
        self.in_ram: list[Item] = []
        self.focus_runs = 0
        self.setting_s = 0.1  # until a new setting is in force
        self.starting_s = 2.5  # until the shutter works in a new session
        self._picture = picture
        self._ready_at = 0.0
        self._pending: dict[int, tuple[float, int]] = {}  # when each setting gets which value
        self._serve(
            0,
            {
                Operation.OPEN_SESSION: self._open_session,
                _Operation.CONNECT: lambda *_: bytes(8),
                _Operation.LIST_PROPERTIES: self._list_properties,
                _Operation.SET_PROPERTY: self._set_property,
                _Operation.PRESS_BUTTON: self._press_button,
                _Operation.DESCRIBE_PROPERTIES: self._describe_properties,
            },
        )

    def _open_session(self, *_: object) -> int:
        self._ready_at = time.monotonic() + self.starting_s
        return Response.OK

    def _list_properties(self, *_: object) -> bytes:
        version = struct.pack("<H", _PROTOCOL_VERSION)
        buttons = pack_array("H", [_HALF_PRESS, _FULL_PRESS])
        return version + pack_array("H", self.properties) + buttons

    def _describe_properties(self, *_: object) -> bytes:
        for code, (due, value) in list(self._pending.items()):
            if time.monotonic() >= due:
                self.properties[code].value = value
                del self._pending[code]
        waiting = len(self.in_ram)
        self.properties[_FILES_IN_RAM].value = _FILES_ARE_READY + waiting if waiting else 0
        described = [each.described(code, _ENABLED) for code, each in self.properties.items()]
        return struct.pack("<Q", len(described)) + b"".join(described)

    def _set_property(self, parameters: Parameters, data: bytes) -> int:
        code = parameters[0]
        value = int.from_bytes(data, "little")
        setting = self.properties.get(code)
        if setting and setting.writable and value in setting.choices:
            self._pending[code] = (time.monotonic() + self.setting_s, value)
        return Response.OK

    def _press_button(self, parameters: Parameters, data: bytes) -> int:
        if int.from_bytes(data, "little") != _PRESSED or time.monotonic() < self._ready_at:
            return Response.OK
        if parameters[0] == _FULL_PRESS:
            self._expose()
        elif self.properties[FOCUS_MODE].value != _MANUAL_FOCUS:
            self.focus_runs += 1
        return Response.OK

    def _expose(self) -> None:
        jpeg = self._picture(self.shutter_count)
        self.shutter_count += 1
        if self.properties[DESTINATION].value == _CARD_ONLY:
            return  # a host cannot reach the card while it controls the camera
        for ending in _ENDINGS[self.properties[QUALITY].value]:
            data = jpeg if ending == "JPG" else raw_from(jpeg)
            self.in_ram.append(Item(f"DSC{self.shutter_count % 100_000:05d}.{ending}", data=data))

    def _find(self, handle: int) -> Item | None:
        if handle == _RAM_HANDLE:
            return next(iter(self.in_ram), None)
        return super()._find(handle)

    def _object(self, parameters: Parameters, _: bytes) -> int | bytes:
        if parameters[0] == _RAM_HANDLE and self.in_ram:
            return self.in_ram.pop(0).data
        return Response.INVALID_OBJECT_HANDLE
