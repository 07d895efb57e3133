"""A Canon EOS R8 as libgphoto2's EOS driver expects one, on PTP/IP.

An EOS has no operation that reads a setting. It reports each value and each list of choices as an
event. It puts a photo on its card, or asks the host to fetch it from its RAM.
"""

import struct
from collections.abc import Callable, Iterable
from enum import IntEnum

from surfgrade.simulators.ptp_camera import (
    CARD_STORAGE,
    PHOTO_FOLDER_HANDLE,
    Identity,
    Item,
    Parameters,
    PtpCamera,
    accept,
)
from surfgrade.simulators.ptp_codes import Operation, Response
from surfgrade.simulators.ptpip import pack_array
from surfgrade.simulators.raw_files import raw_from

GPHOTO2_MODEL = "Canon EOS R8"
APERTURE = 0xD101
SHUTTER = 0xD102
ISO = 0xD103
PROGRAM = 0xD105
DRIVE_MODE = 0xD106
FOCUS_MODE = 0xD108
WHITE_BALANCE = 0xD109
SHOTS_LEFT = 0xD11B
DESTINATION = 0xD11C
IMAGE_FORMAT = 0xD120
LIVE_VIEW_OUTPUT = 0xD1B0

_IDENTITY = Identity(
    manufacturer="Canon.Inc", model="Canon EOS R8", vendor_extension=0x0B, photo_folder="100CANON"
)
_TO_CARD = 2
_TO_HOST = 4
_ONE_SHOT_FOCUS = 0
_MANUAL_FOCUS = 3
_HALF_PRESS = 1
_LIST_OF_CHOICES = 3


class _Operation(IntEnum):
    GET_STORAGE_IDS = 0x9101
    SET_PROPERTY = 0x9110
    SET_REMOTE_MODE = 0x9114
    SET_EVENT_MODE = 0x9115
    GET_EVENTS = 0x9116
    TRANSFER_COMPLETE = 0x9117
    SET_HOST_CAPACITY = 0x911A
    PRESS_SHUTTER = 0x9128
    RELEASE_SHUTTER = 0x9129


class _Event(IntEnum):
    END_OF_LIST = 0
    OBJECT_ADDED = 0xC181
    TRANSFER_REQUESTED = 0xC186
    VALUE_CHANGED = 0xC189
    CHOICES_CHANGED = 0xC18A


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


# An image format is a count of files, and for each its length, type, size and compression.
_RAW_FILE = _words(16, 6, 0, 4)
_JPEG_FILE = _words(16, 1, 0, 3)
_ENDINGS = {
    _words(1) + _JPEG_FILE: ["JPG"],
    _words(1) + _RAW_FILE: ["CR3"],
    _words(2) + _RAW_FILE + _JPEG_FILE: ["CR3", "JPG"],
}
# The first choice is what an earlier user has left.
_NUMBERS = {
    APERTURE: (0x48, 0x38),  # f/16, f/8
    SHUTTER: (0x58, 0x68),  # 1/15, 1/60
    ISO: (0, 0x48, 0x58),  # automatic, 100, 400
    PROGRAM: (1, 0, 2, 3),  # Tv, P, Av, M
    DRIVE_MODE: (0x12, 0),  # continuous, single
    WHITE_BALANCE: (1, 0),  # daylight, automatic
    SHOTS_LEFT: (999,),
    DESTINATION: (_TO_CARD, _TO_HOST),
    LIVE_VIEW_OUTPUT: (0,),
}


class CanonSimulator(PtpCamera):
    """A camera that serves on loopback from the moment it is made. Any thread may call it.

    `picture` gives the JPEG of the frame with that number. A CR3 file is really a DNG file.
    `values` has each setting as it is on the wire.
    """

    def __init__(self, picture: Callable[[int], bytes], *, autofocus: bool = False) -> None:
        """`autofocus` is the position of the lens's switch, which no host can change."""
        super().__init__(_IDENTITY)
        focus_modes = (_ONE_SHOT_FOCUS, 1) if autofocus else (_MANUAL_FOCUS,)
        numbers = {**_NUMBERS, FOCUS_MODE: focus_modes}
        self._choices = {code: [_words(each) for each in numbers[code]] for code in numbers}
        self._choices[IMAGE_FORMAT] = list(_ENDINGS)
        self.values = {code: choices[0] for code, choices in self._choices.items()}
        self.in_ram: dict[int, Item] = {}
        self.focus_runs = 0
        self._picture = picture
        self._events: list[bytes] = []
        self._serve(
            0,
            {
                Operation.GET_PARTIAL_OBJECT: self._part_of_object,
                _Operation.GET_STORAGE_IDS: lambda *_: pack_array("I", []),
                _Operation.SET_PROPERTY: self._set_property,
                _Operation.SET_REMOTE_MODE: accept,
                _Operation.SET_EVENT_MODE: self._report_settings,
                _Operation.GET_EVENTS: self._take_events,
                _Operation.TRANSFER_COMPLETE: self._end_transfer,
                _Operation.SET_HOST_CAPACITY: accept,
                _Operation.PRESS_SHUTTER: self._press_shutter,
                _Operation.RELEASE_SHUTTER: accept,
            },
        )

    def turn_dial(self, code: int, value: int) -> None:
        """Change a setting by hand."""
        with self._lock:
            self._change(code, _words(value))

    def _listed_properties(self) -> Iterable[int]:
        return [0xD402]  # its name for a file manager

    def _change(self, code: int, value: bytes) -> None:
        self.values[code] = value
        self._report(_Event.VALUE_CHANGED, _words(code) + value)

    def _report(self, event: _Event, content: bytes) -> None:
        self._events.append(_words(8 + len(content), event) + content)

    def _report_settings(self, *_: object) -> int:
        for code, choices in self._choices.items():
            self._change(code, self.values[code])
            head = _words(code, _LIST_OF_CHOICES, len(choices))
            self._report(_Event.CHOICES_CHANGED, head + b"".join(choices))
        return Response.OK

    def _take_events(self, *_: object) -> bytes:
        self._report(_Event.END_OF_LIST, b"")
        events = b"".join(self._events)
        self._events = []
        return events

    def _set_property(self, _: Parameters, data: bytes) -> int:
        (code,) = struct.unpack_from("<I", data, 4)  # after the length
        value = data[8:]
        if value not in self._choices.get(code, ()):
            return Response.INVALID_PROPERTY_VALUE
        self._change(code, value)
        return Response.OK

    def _press_shutter(self, parameters: Parameters, _: bytes) -> int:
        if parameters[0] == _HALF_PRESS:
            if self.values[FOCUS_MODE] != _words(_MANUAL_FOCUS):
                self.focus_runs += 1
            return Response.OK
        jpeg = self._picture(self.shutter_count)
        self.shutter_count += 1
        for ending in _ENDINGS[self.values[IMAGE_FORMAT]]:
            data = jpeg if ending == "JPG" else raw_from(jpeg)
            name = f"IMG_{self.shutter_count % 10_000:04d}.{ending}"
            self._offer(Item(name, parent=PHOTO_FOLDER_HANDLE, data=data))
        return Response.OK

    def _offer(self, item: Item) -> None:
        handle = next(self._handles)
        name = f"{item.name}\0".encode()
        size = len(item.data)
        if self.values[DESTINATION] == _words(_TO_HOST):
            self.in_ram[handle] = item
            self._report(_Event.TRANSFER_REQUESTED, _words(handle, item.format, 0, size, 0) + name)
        else:
            self.card[handle] = item
            place = _words(handle, CARD_STORAGE, item.format, 0, 0, size, item.parent, 0)
            self._report(_Event.OBJECT_ADDED, place + name)

    def _find(self, handle: int) -> Item | None:
        return self.in_ram.get(handle) or super()._find(handle)

    def _part_of_object(self, parameters: Parameters, _: bytes) -> int | bytes:
        handle, start, length = parameters
        item = self._find(handle)
        return item.data[start : start + length] if item else Response.INVALID_OBJECT_HANDLE

    def _end_transfer(self, parameters: Parameters, _: bytes) -> int:
        self.in_ram.pop(parameters[0], None)
        return Response.OK
