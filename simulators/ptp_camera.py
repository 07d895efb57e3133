"""What the simulated cameras of all makes share: an identity, settings, a card and a PTP server."""

import itertools
import struct
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators.ptp_codes import Event, ObjectFormat, Operation, Response
from surfgrade.simulators.ptpip import PtpIpServer, pack_array, pack_string

CARD_STORAGE = 0x00010001
PHOTO_FOLDER_HANDLE = 2
_CARD_BYTES = 1 << 35
_BYTES_PER_FRAME = 50_000_000
_ROOT_HANDLE = 0xFFFFFFFF
_DCIM_HANDLE = 1
_FORMATS = {
    ".JPG": ObjectFormat.EXIF_JPEG,
    ".NEF": ObjectFormat.UNDEFINED,
    ".CR3": ObjectFormat.CANON_CR3,
    ".ARW": ObjectFormat.SONY_RAW,
}
_PTP_TYPES = {"B": 2, "H": 4, "I": 6}
_RANGE_FORM = 1
_LIST_FORM = 2

Parameters = tuple[int, ...]
Handler = Callable[[Parameters, bytes], int | bytes]
"""Takes an operation's parameters and the host's data. Returns a response code, or data for OK."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """What a camera says about itself."""

    manufacturer: str
    model: str
    vendor_extension: int
    photo_folder: str


@dataclass(frozen=True, slots=True)
class Item:
    """A file or folder in the camera. `parent` is its folder's handle, or 0."""

    name: str
    parent: int = 0
    data: bytes = b""

    @property
    def format(self) -> ObjectFormat:
        """The code of its kind, which follows from its name."""
        return _FORMATS.get(PurePath(self.name).suffix, ObjectFormat.FOLDER)


@dataclass(slots=True)
class Property:
    """One setting of the camera, with the values that it may take."""

    kind: str  # a format character of the struct module
    value: int
    choices: tuple[int, ...]
    writable: bool = True

    def described(self, code: int, extra: bytes = b"") -> bytes:
        """The answer to GetDevicePropDesc. Sony puts an `extra` byte before the values."""
        kind = self.kind
        head = struct.pack("<HHB", code, _PTP_TYPES[kind], self.writable) + extra
        head += struct.pack(f"<2{kind}", self.choices[0], self.value)  # the first is the default
        if self.choices == (0, 1):  # a switch is described as a range: least, most, step
            return head + struct.pack(f"<B3{kind}", _RANGE_FORM, 0, 1, 1)
        count = len(self.choices)
        return head + struct.pack(f"<BH{count}{kind}", _LIST_FORM, count, *self.choices)


def accept(*_: object) -> int:
    """The `Handler` of an operation that changes nothing in a simulator."""
    return Response.OK


class PtpCamera:
    """The standard operations of a camera. A subclass adds its maker's, and then calls `_serve`."""

    def __init__(self, identity: Identity) -> None:
        self.card = {
            _DCIM_HANDLE: Item("DCIM"),
            PHOTO_FOLDER_HANDLE: Item(identity.photo_folder, parent=_DCIM_HANDLE),
        }
        self.free_bytes = 1 << 34
        self.seconds_per_byte = 0.0
        self.shutter_count = 0
        self._identity = identity
        self._lock = threading.RLock()
        self._handles = itertools.count(PHOTO_FOLDER_HANDLE + 1)
        self._operations: dict[int, Handler] = {
            Operation.GET_DEVICE_INFO: self._device_info,
            Operation.OPEN_SESSION: accept,
            Operation.CLOSE_SESSION: accept,
            Operation.GET_STORAGE_IDS: lambda *_: pack_array("I", [CARD_STORAGE]),
            Operation.GET_STORAGE_INFO: self._storage_info,
            Operation.GET_OBJECT_HANDLES: self._object_handles,
            Operation.GET_OBJECT_INFO: self._object_info,
            Operation.GET_OBJECT: self._object,
            Operation.DELETE_OBJECT: self._delete,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.__exit__()

    def _serve(self, port: int, operations: Mapping[int, Handler]) -> None:
        self._operations.update(operations)
        self._server = PtpIpServer(port, self._operate, lambda: self.seconds_per_byte)
        self.port = self._server.gphoto2_port

    def _operate(self, code: int, parameters: Parameters, data: bytes) -> int | bytes:
        if code not in self._operations:
            return Response.OPERATION_NOT_SUPPORTED
        with self._lock:
            return self._operations[code](parameters, data)

    def _listed_properties(self) -> Iterable[int]:
        """The codes in the device's information. Canon and Sony list theirs elsewhere."""
        return ()

    def _find(self, handle: int) -> Item | None:
        return self.card.get(handle)

    def _device_info(self, *_: object) -> bytes:
        events = [Event.OBJECT_ADDED, Event.PROPERTY_CHANGED, Event.CAPTURE_COMPLETE]
        formats = [ObjectFormat.EXIF_JPEG, ObjectFormat.UNDEFINED]
        parts = [
            struct.pack("<HIH", 100, self._identity.vendor_extension, 100),  # 100 is a version
            pack_string(""),  # the extension's description
            struct.pack("<H", 0),  # the functional mode
            pack_array("H", self._operations),
            pack_array("H", events),
            pack_array("H", self._listed_properties()),
            pack_array("H", formats),  # that it captures
            pack_array("H", formats),  # that it stores
            pack_string(self._identity.manufacturer),
            pack_string(self._identity.model),
            pack_string(SIMULATED_MARK),  # the firmware's version
            pack_string("0" * 32),  # the serial number
        ]
        return b"".join(parts)

    def _storage_info(self, *_: object) -> bytes:
        kind = struct.pack("<3H", 4, 3, 2)  # removable, DCF, read-only with deletion
        free_frames = self.free_bytes // _BYTES_PER_FRAME
        sizes = struct.pack("<2QI", _CARD_BYTES, self.free_bytes, free_frames)
        return kind + sizes + pack_string("") + pack_string("")

    def _object_handles(self, parameters: Parameters, _: bytes) -> bytes:
        folder = parameters[2]
        if not folder:
            return pack_array("I", self.card)
        parent = 0 if folder == _ROOT_HANDLE else folder
        handles = [handle for handle, item in self.card.items() if item.parent == parent]
        return pack_array("I", handles)

    def _object_info(self, parameters: Parameters, _: bytes) -> int | bytes:
        handle = parameters[0]
        item = self._find(handle)
        if item is None:
            return Response.INVALID_OBJECT_HANDLE
        storage = CARD_STORAGE if handle in self.card else 0
        parts = [
            struct.pack("<IHHI", storage, item.format, 0, len(item.data)),  # 0: not protected
            struct.pack("<H24x", ObjectFormat.JFIF),  # the thumbnail's format, and no sizes
            struct.pack("<IH8x", item.parent, item.format == ObjectFormat.FOLDER),
            pack_string(item.name),
            pack_string("") * 3,  # two dates and the keywords
        ]
        return b"".join(parts)

    def _object(self, parameters: Parameters, _: bytes) -> int | bytes:
        item = self._find(parameters[0])
        return item.data if item else Response.INVALID_OBJECT_HANDLE

    def _delete(self, parameters: Parameters, _: bytes) -> int:
        if self.card.pop(parameters[0], None) is None:
            return Response.INVALID_OBJECT_HANDLE
        return Response.OK
