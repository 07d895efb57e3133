"""Finds out how much of a file really came from a camera's RAM.

libgphoto2 keeps such a file in a buffer that is as long as the data that arrived, but states the
length that the camera announced. After a short download, the file's end is therefore whatever lay
behind the buffer: zeros, or parts of an earlier photo. The content cannot show that, and the
library has no call that does. The C library's count of allocated memory shows it when the buffer
is freed.
"""

from collections.abc import Callable

from surfgrade import allocator
from surfgrade.drivers.devices import DeviceError

_OTHER_THREADS_BYTES = 4096  # that they might allocate meanwhile


def most_bytes_received(free_buffer: Callable[[], object]) -> int:
    """Free the library's copy of a file, and return its true length plus at most 10 kB."""
    if not allocator.can_count():
        raise DeviceError(
            "on this system, a raw file from its RAM cannot be checked: "
            'put a card into it, or set camera.format = "jpeg"'
        )
    before = _allocated_bytes()
    free_buffer()
    return before - _allocated_bytes() + _OTHER_THREADS_BYTES


def _allocated_bytes() -> int:
    allocated = allocator.allocated()
    return allocated.small_block_bytes + allocated.large_block_bytes
