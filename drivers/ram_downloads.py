"""Finds out how much of a file really came from a camera's RAM.

libgphoto2 keeps such a file in a buffer that is as long as the data that arrived, but states the
length that the camera announced. After a short download, the file's end is therefore whatever lay
behind the buffer: zeros, or parts of an earlier photo. The content cannot show that, and the
library has no call that does. The C library's count of allocated memory shows it when the buffer
is freed.
"""

import ctypes
from collections.abc import Callable

from surfgrade.drivers.devices import DeviceError

_OTHER_THREADS_BYTES = 4096  # that they might allocate meanwhile


class _MemoryInUse(ctypes.Structure):
    """glibc's `struct mallinfo`. Its later form with wider fields is missing on older systems."""

    _fields_ = (
        ("arena", ctypes.c_uint),
        ("ordblks", ctypes.c_uint),
        ("smblks", ctypes.c_uint),
        ("hblks", ctypes.c_uint),
        ("hblkhd", ctypes.c_uint),  # the bytes in blocks that are mapped one by one
        ("usmblks", ctypes.c_uint),
        ("fsmblks", ctypes.c_uint),
        ("uordblks", ctypes.c_uint),  # the bytes in all other blocks
        ("fordblks", ctypes.c_uint),
        ("keepcost", ctypes.c_uint),
    )


def can_measure() -> bool:
    """Whether this system's C library counts its memory, as glibc does."""
    return _allocated_bytes() > 0


def most_bytes_received(free_buffer: Callable[[], object]) -> int:
    """Free the library's copy of a file, and return its true length plus at most 10 kB."""
    before = _allocated_bytes()
    if not before:
        raise DeviceError(
            "on this system, a raw file from its RAM cannot be checked: "
            'put a card into it, or set camera.format = "jpeg"'
        )
    free_buffer()
    return before - _allocated_bytes() + _OTHER_THREADS_BYTES


def _allocated_bytes() -> int:
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = _MemoryInUse
    memory = mallinfo()
    return int(memory.hblkhd + memory.uordblks)
