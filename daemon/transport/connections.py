"""The TCP connections under the station's ZeroMQ sockets, as the kernel sees them.

ZeroMQ offers no way to close one connection. But its monitor names each file descriptor, and a
connection that is shut down looks to libzmq as if the peer had left. It then frees all it held.
"""

import contextlib
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

# From Linux's struct tcp_info: last_data_sent, last_data_recv, bytes_acked and bytes_received.
_TCP_INFO = struct.Struct("=44xI4xI64xQQ")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # so that the kernel also drops what is unsent


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    """One peer's connection, as it was when it was looked at."""

    descriptor: int
    port: int  # the station's
    peer: tuple[str, int]
    idle_ms: int
    traffic_bytes: int

    @classmethod
    def find(cls, descriptor: int, port: int) -> "Connection | None":
        """Return None if the descriptor is no longer a connection to that port."""
        with contextlib.suppress(OSError), _borrowed(descriptor) as link:
            if link.family == socket.AF_INET and link.getsockname()[1] == port:
                info = link.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
                sent_ms, received_ms, sent, received = _TCP_INFO.unpack(
                    info.ljust(_TCP_INFO.size, b"\0")
                )
                return cls(
                    descriptor=descriptor,
                    port=port,
                    peer=link.getpeername(),
                    idle_ms=min(sent_ms, received_ms),
                    traffic_bytes=sent + received,
                )
        return None

    def shut_down(self) -> None:
        """End the connection, unless its descriptor has been given to another meanwhile."""
        with contextlib.suppress(OSError), _borrowed(self.descriptor) as link:
            if link.getpeername() == self.peer:
                link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                link.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """The descriptor belongs to libzmq, and must stay open."""
    link = socket.socket(fileno=descriptor)
    try:
        yield link
    finally:
        link.detach()
