"""The open connections, and the limits that keep their number and their memory bounded.

When a limit is reached, the peer that uses the most loses a connection. So one faulty program
cannot lock out the holders of other keys. ZeroMQ peers connect again by themselves.
"""

import resource
import selectors
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from surfgrade.daemon.transport.access import Right
from surfgrade.protocols.zmtp import Session, SocketType

_FILES_FOR_OTHER_USES = 256
_NOTHING = 0  # of the selector's events


def _most_connections() -> int:
    most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(2048, max(most_files // 2, most_files - _FILES_FOR_OTHER_USES))


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What peers may use. docs/network.md explains each figure."""

    connections: int = field(default_factory=_most_connections)
    total_bytes: int = 256 << 20  # of unfinished requests and unsent messages, over all peers
    subscriber_bytes: int = 1 << 20  # beyond which a slow subscriber misses messages
    subscriptions: int = 64
    prefix_bytes: int = 255
    handshake_s: float = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Port:
    """One of the three ports on which the station listens."""

    name: str
    socket_type: SocketType
    right: Right  # that a key needs to connect
    most_frame_bytes: int


class Connection:
    """A peer's socket, with what it has sent and what it has yet to take. It never blocks."""

    def __init__(self, link: socket.socket, address: str, port: Port, session: Session) -> None:
        self.socket = link
        self.address = address
        self.port = port
        self.session = session
        self.public_key = ""  # in Z85
        self.owner: str | None = None  # its key or else its address, once it is admitted
        self.prefixes: set[bytes] = set()
        self.unsent = bytearray()
        self.awaits_answer = False  # which another thread is preparing
        self.has_ended = False
        self.opened_at = time.monotonic()
        self.heard_at = self.opened_at

    @property
    def held_bytes(self) -> int:
        """How much memory its input and output take."""
        return self.session.held_bytes + len(self.unsent)

    @property
    def takes_requests(self) -> bool:
        """Whether it is open, and its last request is answered and sent."""
        return not (self.has_ended or self.unsent or self.awaits_answer)

    def read(self) -> None:
        """Pass what has arrived to the session."""
        try:
            data = self.socket.recv(min(self.port.most_frame_bytes, 1 << 20))
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.has_ended |= not data
        self.heard_at = time.monotonic()
        self.session.receive(data)

    def send(self, data: bytes) -> None:
        """Send what the socket takes now, and keep the rest for `flush`."""
        sent = 0 if self.unsent else self._send_some(data)
        if sent < len(data):
            self.unsent += memoryview(data)[sent:]

    def flush(self) -> None:
        """Send more of what was kept."""
        del self.unsent[: self._send_some(self.unsent)]

    def _send_some(self, data: bytes | bytearray) -> int:
        try:
            return self.socket.send(data, socket.MSG_NOSIGNAL)
        except BlockingIOError:
            return 0
        except OSError:
            self.has_ended = True
            return len(data)


class Connections:
    """All open connections. Call `update` after anything was done with one of them."""

    def __init__(
        self,
        selector: selectors.BaseSelector,
        limits: Limits,
        report: Callable[[Connection, str], None],
    ) -> None:
        self._selector = selector
        self._limits = limits
        self._report = report
        self._held_bytes: dict[Connection, int] = {}
        self._waited_for: dict[Connection, int] = {}
        self.total_bytes = 0

    def __iter__(self) -> Iterator[Connection]:
        return iter(list(self._held_bytes))

    def add(self, connection: Connection) -> None:
        """Take a new connection, in place of an idle one if there are too many."""
        if len(self._held_bytes) >= self._limits.connections:
            candidates = self._of_largest_owner(lambda _: 1)
            idlest = min(candidates, key=lambda each: each.heard_at)
            self.close(idlest, f"there are {self._limits.connections} connections already")
        self._held_bytes[connection] = 0
        self._wait_for(connection, selectors.EVENT_READ)

    def update(self, connection: Connection) -> None:
        """Count its memory, and wait either for its input or for room for its output.

        Nothing is read from a peer that has not taken its answer, so answers cannot pile up.
        """
        if connection.has_ended:
            self.close(connection)
            return
        if connection.unsent:
            self._wait_for(connection, selectors.EVENT_WRITE)
        elif connection.awaits_answer:
            self._wait_for(connection, _NOTHING)
        else:
            self._wait_for(connection, selectors.EVENT_READ)
        held_bytes = connection.held_bytes
        self.total_bytes += held_bytes - self._held_bytes[connection]
        self._held_bytes[connection] = held_bytes
        while self.total_bytes > self._limits.total_bytes:
            bytes_of = self._held_bytes.__getitem__
            largest = max(self._of_largest_owner(bytes_of), key=bytes_of)
            self.close(largest, "unfinished requests and unread answers take too much memory")

    def close(self, connection: Connection, reason: str | None = None) -> None:
        """Close it, unless it is closed already. A reason goes to the log."""
        if connection not in self._held_bytes:
            return
        if reason:
            self._report(connection, reason)
        connection.has_ended = True
        self.total_bytes -= self._held_bytes.pop(connection)
        self._wait_for(connection, _NOTHING)
        connection.socket.close()

    def close_all(self) -> None:
        """Close every connection."""
        for connection in self:
            self.close(connection)

    def _wait_for(self, connection: Connection, events: int) -> None:
        if self._waited_for.get(connection, _NOTHING) == events:
            return
        if self._waited_for.pop(connection, _NOTHING):
            self._selector.unregister(connection.socket)
        if events:
            self._selector.register(connection.socket, events, connection)
            self._waited_for[connection] = events

    def _of_largest_owner(self, weight: Callable[[Connection], int]) -> list[Connection]:
        """All peers that are not yet admitted count as one owner."""
        totals: Counter[str | None] = Counter()
        for connection in self:
            totals[connection.owner] += weight(connection)
        owner, _ = totals.most_common(1)[0]
        return [connection for connection in self if connection.owner == owner]
