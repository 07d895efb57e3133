"""How much memory the C library has handed out. Most Python objects are not counted."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass

_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [(name, ctypes.c_size_t) for name in _FIELDS.split()]


@dataclass(frozen=True, slots=True)
class Allocated:
    """The bytes in use. glibc takes each large block straight from the kernel."""

    small_block_bytes: int
    large_block_bytes: int


def can_count() -> bool:
    """Whether the C library is glibc 2.33 or later, which `allocated` needs."""
    return hasattr(ctypes.CDLL(None), "mallinfo2")


def allocated() -> Allocated:
    """Count the memory that is in use now. Raises AttributeError unless `can_count`."""
    counts = _mallinfo2()()
    return Allocated(small_block_bytes=counts.uordblks, large_block_bytes=counts.hblkhd)


@functools.cache
def _mallinfo2() -> Callable[[], _MallocInfo]:
    function = ctypes.CDLL(None).mallinfo2
    function.restype = _MallocInfo
    return function
