"""A Nikon D810 as libgphoto2's Nikon driver expects one. It shoots JPEG, into its RAM."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators.ptpip import OK, array, string

GPHOTO2_MODEL = "Nikon DSC D810"
ISO, QUALITY, WHITE_BALANCE, CAPTURE_MODE, AUTO_ISO = 0x500F, 0x5004, 0x5005, 0x5013, 0xD054

_UNSUPPORTED, _NO_OBJECT, _NO_PROPERTY, _DENIED = 0x2005, 0x2009, 0x200A, 0x200F
_NO_CARD, _BUSY, _BAD_VALUE, _OUT_OF_FOCUS = 0x2013, 0x2019, 0x201C, 0xA002
_RAM_HANDLE, _ADDED_IN_RAM, _COMPLETE_IN_RAM, _PROPERTY_CHANGED = 0xFFFF0001, 0xC101, 0xC102, 0x4006
_JPEG = 0x3801


@dataclass(slots=True)
class Property:
    kind: str  # as in the struct module
    value: int
    choices: tuple[int, ...]
    writable: bool = True


class NikonSimulator:
    def __init__(self, expose: Callable[[], bytes]) -> None:
        """`expose` gives the JPEG of whatever is in front of the lens at that moment."""
        self.properties = {
            ISO: Property("H", 400, (64, 100, 200, 400, 800)),
            QUALITY: Property("B", 1, (0, 1, 2)),
            WHITE_BALANCE: Property("H", 4, (2, 4, 5, 6, 7)),
            CAPTURE_MODE: Property("H", 1, (1, 2), writable=False),  # a dial
            AUTO_ISO: Property("B", 1, (0, 1)),
        }
        self.stays_busy = self.out_of_focus = False
        self._expose = expose
        self._events: list[tuple[int, int]] = []
        self._in_ram: list[bytes] = []
        self._operations: dict[int, Callable[[tuple[int, ...], bytes], int | bytes]] = {
            0x1001: self._device_info,
            0x1002: self._open_session,
            0x1003: lambda *_: OK,  # CloseSession
            0x1008: self._object_info,
            0x1009: lambda *_: self._in_ram.pop(0) if self._in_ram else _NO_OBJECT,  # GetObject
            0x1014: self._describe_property,
            0x1016: self._set_property,
            0x90C7: self._take_events,
            0x90C8: lambda *_: _BUSY if self.stays_busy else OK,  # DeviceReady
            0x9207: self._capture,
        }

    def operate(self, code: int, parameters: tuple[int, ...], data: bytes) -> int | bytes:
        return (
            self._operations[code](parameters, data) if code in self._operations else _UNSUPPORTED
        )

    def press_shutter(self) -> None:
        self._in_ram.append(self._expose())
        self._events += [(_ADDED_IN_RAM, _RAM_HANDLE), (_COMPLETE_IN_RAM, 0)]

    def _open_session(self, *_: object) -> int:
        self._events, self._in_ram = [], []
        return OK

    def _device_info(self, *_: object) -> bytes:
        lists = (self._operations, [_PROPERTY_CHANGED], self.properties, [_JPEG], [_JPEG])
        names = ("Nikon Corporation", "D810", SIMULATED_MARK, "0" * 32)
        head = struct.pack("<HIH", 100, 0x0A, 100) + string("") + struct.pack("<H", 0)
        return b"".join([head, *(array("H", codes) for codes in lists), *map(string, names)])

    def _describe_property(self, parameters: tuple[int, ...], _: bytes) -> int | bytes:
        if not (found := self.properties.get(parameters[0])):
            return _NO_PROPERTY
        kind, choices = found.kind, found.choices
        head = struct.pack("<HHB", parameters[0], {"B": 2, "H": 4}[kind], found.writable)
        values = struct.pack(f"<2{kind}", choices[0], found.value)
        if choices == (0, 1):  # switches are described as ranges: least, most, step
            return head + values + struct.pack(f"<B3{kind}", 1, 0, 1, 1)
        return head + values + struct.pack(f"<BH{len(choices)}{kind}", 2, len(choices), *choices)

    def _set_property(self, parameters: tuple[int, ...], data: bytes) -> int:
        found, value = self.properties.get(parameters[0]), int.from_bytes(data, "little")
        if not found or not found.writable:
            return _DENIED
        if value not in found.choices:
            return _BAD_VALUE
        found.value = value
        self._events.append((_PROPERTY_CHANGED, parameters[0]))
        return OK

    def _capture(self, parameters: tuple[int, ...], _: bytes) -> int:
        if parameters[1] != 1:
            return _NO_CARD
        if self.out_of_focus:
            return _OUT_OF_FOCUS
        self.press_shutter()
        return OK

    def _take_events(self, *_: object) -> bytes:
        events, self._events = self._events, []
        return struct.pack("<H", len(events)) + b"".join(struct.pack("<HI", *e) for e in events)

    def _object_info(self, *_: object) -> int | bytes:
        if not self._in_ram:
            return _NO_OBJECT
        head = struct.pack("<IHHIH24xIH8x", 0, _JPEG, 0, len(self._in_ram[0]), 0x3808, 0, 0)
        return b"".join([head, *map(string, ("DSC_0000.JPG", "", "", ""))])
