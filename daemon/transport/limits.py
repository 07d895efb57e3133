"""Keeps peers from exhausting the station's memory or its file descriptors.

libzmq limits the size of a frame and the number of whole messages in a queue. It does not limit
the frames of an unfinished message, the subscriptions, or the connections. So a thread watches the
heap and the connections, and closes connections when either passes its limit. It does not depend
on the main loop, which may be waiting for the database.

Peers connect again by themselves. They repeat their requests and replay the events that they have
missed, and a worker keeps its lease.
"""

import resource
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import structlog
import zmq
from zmq.utils.monitor import recv_monitor_message

from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.link import Socket
from surfgrade.daemon.transport.connections import Connection
from surfgrade.daemon.transport.heap import Heap

SOURCE = "connections"  # of its alarms
_FILES_FOR_OTHER_USES = 256
_CHECK_EVERY_S = 0.025
_TRIM_EVERY_S = 10.0
_TIME_TO_FREE_S = 0.05
_NOT_THE_PEERS_AFTER_S = 1.0
_ALARM_LASTS_S = 300.0
log = structlog.get_logger()


def _most_connections() -> int:
    most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(2048, max(most_files // 2, most_files - _FILES_FOR_OTHER_USES))


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What all peers together may use."""

    connections: int = field(default_factory=_most_connections)
    memory_bytes: int = 512 << 20


class Limiter:
    """Enforces the limits while it is entered. Enter it before the sockets are bound."""

    def __init__(self, sockets: dict[int, Socket], limits: Limits, alarms: Alarms) -> None:
        """`sockets` has each socket under its port."""
        self._sockets = list(sockets.values())
        self._limits = limits
        self._alarms = alarms
        events = zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED
        self._ports = {socket.get_monitor_socket(events): port for port, socket in sockets.items()}
        self._open: set[tuple[int, int]] = set()  # each connection's descriptor and port
        self._heap: Heap | None = None
        try:
            self._heap = Heap()
        except AttributeError:
            log.warning("the memory that peers take is not limited: that needs glibc 2.33")
        self._own_bytes = self._heap.small_block_bytes() if self._heap else 0
        self._exceeded_at: float | None = None
        self._suspect = ""
        self._alarm_ends_at: float | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="limits", daemon=True)
        self.drained_at = 0.0  # the main loop sets this whenever no message waits for it

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        for socket in self._sockets:  # first, because libzmq waits until its events are taken
            socket.disable_monitor()
        self._stopping.set()
        self._thread.join()
        for monitor in self._ports:
            monitor.close(linger=0)

    def _run(self) -> None:
        poller = zmq.Poller()
        for monitor in self._ports:
            poller.register(monitor, zmq.POLLIN)
        next_check = 0.0
        next_trim = 0.0
        while not self._stopping.is_set():
            try:
                for monitor, _ in poller.poll(round(1000 * _CHECK_EVERY_S)):
                    self._count_connection(monitor)
                if time.monotonic() >= next_check:
                    next_check = time.monotonic() + _CHECK_EVERY_S
                    self._check_memory()
                    self._clear_old_alarm()
                if self._heap and time.monotonic() >= next_trim:
                    next_trim = time.monotonic() + _TRIM_EVERY_S
                    self._heap.trim()  # or each thread would keep the most that it ever needed
            except Exception:  # if this thread ended, libzmq would soon accept no connection
                log.exception("the limits on peers could not be checked")
                self._stopping.wait(1)

    def _count_connection(self, monitor: Socket) -> None:
        message = recv_monitor_message(monitor)
        key = (message["value"], self._ports[monitor])
        if message["event"] == zmq.EVENT_DISCONNECTED:
            self._open.discard(key)
            return
        self._open.add(key)
        if len(self._open) > self._limits.connections:
            self._close_idle_connections()

    def _close_idle_connections(self) -> None:
        """Close the idlest tenth of the connections from the address that has the most."""
        connections = self._connections()
        if len(connections) <= self._limits.connections:
            return
        address, count = Counter(each.peer[0] for each in connections).most_common(1)[0]
        from_there = [each for each in connections if each.peer[0] == address]
        from_there.sort(key=lambda each: each.idle_ms, reverse=True)
        self._close(from_there[: 1 + count // 10])
        self._raise_alarm("too_many_connections", f"There were {count} from {address}.")

    def _check_memory(self) -> None:
        """Close the busiest connection, and if that does not free enough, all of them."""
        if not self._heap:
            return
        now = time.monotonic()
        used_bytes = self._heap.small_block_bytes()
        self._own_bytes = min(self._own_bytes, used_bytes)
        if used_bytes - self._own_bytes <= self._limits.memory_bytes:
            if self._exceeded_at is not None and self._suspect:
                self._heap.trim()
                self._raise_alarm("too_much_data", f"The most traffic was with {self._suspect}.")
            self._exceeded_at = None
        elif self._exceeded_at is None:
            self._exceeded_at = now
            connections = sorted(self._connections(), key=lambda each: each.traffic_bytes)
            self._suspect = connections[-1].peer[0] if connections else ""
            self._close(connections[-1:])
        elif self.drained_at > self._exceeded_at + _NOT_THE_PEERS_AFTER_S:
            # Every peer has been cut off and no message waits, so this memory is the station's.
            log.info("the station's own memory has grown", megabytes=used_bytes >> 20)
            self._own_bytes = used_bytes
            self._exceeded_at = None
        elif now > self._exceeded_at + _TIME_TO_FREE_S:
            self._close(self._connections())

    def _connections(self) -> list[Connection]:
        found = [Connection.find(descriptor, port) for descriptor, port in self._open]
        connections = [connection for connection in found if connection]
        self._open = {(connection.descriptor, connection.port) for connection in connections}
        return connections

    def _close(self, connections: list[Connection]) -> None:
        for connection in connections:
            connection.shut_down()
            self._open.discard((connection.descriptor, connection.port))

    def _raise_alarm(self, code: str, cause: str) -> None:
        self._alarm_ends_at = time.monotonic() + _ALARM_LASTS_S
        self._alarms.activate(SOURCE, code, cause)

    def _clear_old_alarm(self) -> None:
        if self._alarm_ends_at and time.monotonic() > self._alarm_ends_at:
            self._alarm_ends_at = None
            self._alarms.clear(SOURCE)
