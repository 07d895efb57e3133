"""How much memory the C library has handed out in small blocks, which is where libzmq keeps data.

glibc takes a large block straight from the kernel, and counts it apart. With the threshold set
here, every frame that the station accepts is a small block, and a decoded photo is a large one.
Most Python objects are in neither count.
"""

import ctypes

from surfgrade.allocator import allocated
from surfgrade.protocols.jobs import MAX_MESSAGE_BYTES

_LEAST_LARGE_BLOCK_BYTES = 2 * MAX_MESSAGE_BYTES
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


class Heap:
    """The process's heap. Raises AttributeError unless the C library is glibc 2.33 or later."""

    def __init__(self) -> None:
        allocated()  # raises if the C library cannot count
        self._libc = ctypes.CDLL(None)
        self._libc.mallopt(_M_MMAP_THRESHOLD, _LEAST_LARGE_BLOCK_BYTES)
        # glibc keeps this ratio itself, until one of the two thresholds is set.
        self._libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LEAST_LARGE_BLOCK_BYTES)

    def small_block_bytes(self) -> int:
        """Return the bytes in small blocks that are in use."""
        return allocated().small_block_bytes

    def trim(self) -> None:
        """Give free memory back to the kernel."""
        self._libc.malloc_trim(0)
