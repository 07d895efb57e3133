"""The codes of PTP (ISO 15740), and of Nikon's extension to it, that the simulators use."""

from enum import IntEnum


class Operation(IntEnum):
    """What the host can ask for."""

    GET_DEVICE_INFO = 0x1001
    OPEN_SESSION = 0x1002
    CLOSE_SESSION = 0x1003
    GET_STORAGE_IDS = 0x1004
    GET_STORAGE_INFO = 0x1005
    GET_OBJECT_HANDLES = 0x1007
    GET_OBJECT_INFO = 0x1008
    GET_OBJECT = 0x1009
    DELETE_OBJECT = 0x100B
    GET_PROPERTY_DESCRIPTION = 0x1014
    SET_PROPERTY_VALUE = 0x1016
    GET_PARTIAL_OBJECT = 0x101B
    NIKON_GET_EVENTS = 0x90C7
    NIKON_DEVICE_READY = 0x90C8
    NIKON_CAPTURE = 0x9207


class Response(IntEnum):
    """How an operation ended."""

    OK = 0x2001
    OPERATION_NOT_SUPPORTED = 0x2005
    INVALID_OBJECT_HANDLE = 0x2009
    PROPERTY_NOT_SUPPORTED = 0x200A
    STORE_FULL = 0x200C
    ACCESS_DENIED = 0x200F
    DEVICE_BUSY = 0x2019
    INVALID_PROPERTY_VALUE = 0x201C
    NIKON_OUT_OF_FOCUS = 0xA002


class Event(IntEnum):
    """What the camera reports when the host asks for events."""

    OBJECT_ADDED = 0x4002
    PROPERTY_CHANGED = 0x4006
    CAPTURE_COMPLETE = 0x400D
    NIKON_OBJECT_ADDED_IN_RAM = 0xC101
    NIKON_CAPTURE_COMPLETE_IN_RAM = 0xC102


class ObjectFormat(IntEnum):
    """The kind of a file or folder. A NEF has the undefined format."""

    UNDEFINED = 0x3000
    FOLDER = 0x3001
    EXIF_JPEG = 0x3801
    JFIF = 0x3808
    SONY_RAW = 0xB101
    CANON_CR3 = 0xB108
