"""The station's three ports: commands, events and jobs. They belong to its main loop.

To its peers the station is a ZeroMQ ROUTER or PUB socket. It reads the wire protocol itself
(protocols/zmtp.py), so that it can limit what each peer makes it keep in memory.
"""

import os
import selectors
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from errno import EADDRINUSE
from functools import partial
from queue import SimpleQueue
from typing import Self

import msgspec
import structlog
from zmq.utils import z85

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process import link
from surfgrade.daemon.transport.access import AccessControl, Caller
from surfgrade.daemon.transport.connections import Connection, Connections, Limits, Port
from surfgrade.protocols import commands, jobs, zmtp
from surfgrade.protocols.endpoints import HOST, Address, Endpoints

# Takes a request id and a request. Returns the answer, or a Future of it. A connection that waits
# for a Future is not read meanwhile, so it has at most one.
Answerer = Callable[[Caller, bytes, bytes], object]

_SMALL = commands.MAX_REQUEST_BYTES
_COMMANDS = Port(name="commands", socket_type=b"ROUTER", right="status", most_frame_bytes=_SMALL)
_EVENTS = Port(name="events", socket_type=b"PUB", right="events", most_frame_bytes=_SMALL)
_JOBS = Port(
    name="jobs", socket_type=b"ROUTER", right="jobs", most_frame_bytes=jobs.MAX_MESSAGE_BYTES
)
_ACCEPTS_PER_TURN = 32
_FRAMES_PER_TURN = 32
_TURN_S = 0.005  # after which the main loop goes on, even if more requests wait
log = structlog.get_logger()


class CannotListen(link.StationError):
    """A port is taken, or the address is not this machine's."""

    code = "cannot_listen"


class Ports:
    """Accepts peers, answers their requests and publishes to them. Only `wake` is thread-safe."""

    def __init__(self, config: Config, access: AccessControl, limits: Limits | None = None) -> None:
        self._access = access
        self._limits = limits or Limits()
        self._secret_key = z85.decode(access.ring.station_secret) if access.ring else None
        self._with_input: dict[Connection, None] = {}  # in the order in which they get a turn
        self._prepared: SimpleQueue[tuple[Connection, bytes, Future[object]]] = SimpleQueue()
        self._is_open = True
        self._next_handshake_check = 0.0
        self._has_new_subscription = False
        own = Endpoints(config.port, config.network.listen if config.network else HOST)
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            self._connections = Connections(self._selector, self._limits, self._report_closing)
            stack.callback(self._connections.close_all)
            for address, port in (
                (own.commands, _COMMANDS),
                (own.events, _EVENTS),
                (own.jobs, _JOBS),
            ):
                listener = stack.enter_context(_listen(address))
                self._selector.register(listener, selectors.EVENT_READ, (listener, port))
            self._wake_up = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            stack.callback(os.close, self._wake_up)
            self._selector.register(self._wake_up, selectors.EVENT_READ)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._stack.close()

    def wake(self) -> None:
        """End the wait in `serve`. Any thread may call this."""
        if self._is_open:
            os.eventfd_write(self._wake_up, 1)

    def serve(self, timeout_ms: int, to_client: Answerer, to_worker: Answerer) -> bool:
        """Wait for requests, and answer some. Returns whether anyone has subscribed."""
        ready = self._selector.select(0 if self._with_input else timeout_ms / 1000)
        self._close_revoked_subscribers()
        for key, _ in ready:
            if isinstance(key.data, Connection):
                self._transfer(key.data)
            elif key.data:
                self._accept(*key.data)
            else:
                os.eventfd_read(self._wake_up)
        self._send_prepared_answers()
        self._has_new_subscription = False
        turn_ends_at = time.monotonic() + _TURN_S
        for connection in list(self._with_input):
            del self._with_input[connection]
            self._take_turn(connection, to_worker if connection.port is _JOBS else to_client)
            if time.monotonic() > turn_ends_at:
                break
        self._close_slow_handshakes()
        return self._has_new_subscription

    def publish(self, topic: str, body: bytes) -> None:
        """Send a message to each subscriber of its topic, except those that are far behind."""
        name = topic.encode()
        for connection in self._connections:
            if not connection.prefixes or connection.has_ended:
                continue
            has_room = len(connection.unsent) < self._limits.subscriber_bytes
            if has_room and name.startswith(tuple(connection.prefixes)):
                connection.send(connection.session.encode(name, body))
                if connection.unsent or connection.has_ended:
                    self._connections.update(connection)

    def _accept(self, listener: socket.socket, port: Port) -> None:
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                accepted, (address, _) = listener.accept()
            except OSError:  # nobody else waits, or the peer has gone already
                return
            accepted.setblocking(False)
            session = zmtp.Session(port.socket_type, port.most_frame_bytes, self._secret_key)
            connection = Connection(accepted, address, port, session)
            self._connections.add(connection)
            connection.send(session.greeting())
            self._connections.update(connection)

    def _transfer(self, connection: Connection) -> None:
        """Write to a connection or read from it, but read only once its input is used up."""
        if connection.has_ended:
            return
        if connection.unsent:
            connection.flush()
        elif connection not in self._with_input:
            connection.read()
        self._connections.update(connection)
        if not connection.has_ended:
            self._with_input[connection] = None

    def _take_turn(self, connection: Connection, answer: Answerer) -> None:
        """Act on a connection's input as far as one request. What is left waits for a new turn."""
        may_have_more = True
        try:
            for _ in range(_FRAMES_PER_TURN):
                if not connection.takes_requests:
                    break
                match connection.session.next_event():
                    case zmtp.Progress.NEED_DATA:
                        may_have_more = False
                        break
                    case zmtp.Message(frames):
                        self._answer(connection, frames, answer)
                        may_have_more = connection.session.held_bytes > 0
                        break
                    case zmtp.Reply(data):
                        connection.send(data)
                    case zmtp.Identified(public_key):
                        self._admit(connection, public_key)
                    case zmtp.Subscription() as subscription:
                        self._subscribe(connection, subscription)
        except zmtp.PeerError as error:
            self._connections.close(connection, str(error))
        self._connections.update(connection)
        if may_have_more and connection.takes_requests:
            self._with_input[connection] = None

    def _admit(self, connection: Connection, public_key: bytes | None) -> None:
        if public_key:
            connection.public_key = z85.encode(public_key).decode()
        caller = self._caller(connection)
        if caller.refusal(connection.port.right):
            if self._access.should_report(caller, connection.port.name):
                log.warning(
                    "key refused", key=caller.key, address=caller.address, at=connection.port.name
                )
            connection.send(connection.session.refuse())
            self._connections.close(connection)
            return
        connection.owner = connection.public_key or connection.address
        connection.send(connection.session.admit())

    def _subscribe(self, connection: Connection, subscription: zmtp.Subscription) -> None:
        if not subscription.is_wanted:
            connection.prefixes.discard(subscription.prefix)
            return
        if len(subscription.prefix) > self._limits.prefix_bytes:
            raise zmtp.PeerError(f"a subscription is over {self._limits.prefix_bytes} bytes long")
        connection.prefixes.add(subscription.prefix)
        if len(connection.prefixes) > self._limits.subscriptions:
            raise zmtp.PeerError(f"it has more than {self._limits.subscriptions} subscriptions")
        self._has_new_subscription = True

    def _answer(self, connection: Connection, frames: list[bytes], answer: Answerer) -> None:
        """No message, however malformed, and no failure to act on it may end the station."""
        caller = self._caller(connection)
        if len(frames) != 2:
            if self._access.should_report(caller, "frames"):
                log.warning("message ignored", reason=f"it has {len(frames)} frames, not 2")
            return
        request_id, request = frames
        try:
            reply = answer(caller, request_id, request)
        except Exception as error:
            reply = _refusal_for(error)
        if isinstance(reply, Future):
            connection.awaits_answer = True
            reply.add_done_callback(partial(self._hand_over, connection, request_id))
        else:
            _send_reply(connection, request_id, reply)

    def _hand_over(self, connection: Connection, request_id: bytes, reply: Future[object]) -> None:
        """Called on the thread that has prepared the answer."""
        self._prepared.put((connection, request_id, reply))
        self.wake()

    def _send_prepared_answers(self) -> None:
        while not self._prepared.empty():
            connection, request_id, future = self._prepared.get()
            try:
                reply = future.result()
            except Exception as error:
                reply = _refusal_for(error)
            if not connection.has_ended:
                connection.awaits_answer = False
                _send_reply(connection, request_id, reply)
                self._connections.update(connection)
                self._with_input[connection] = None

    def _close_revoked_subscribers(self) -> None:
        """Requests are checked one by one, but a subscriber makes none."""
        if not self._access.have_keys_changed():
            return
        for connection in self._connections:
            is_subscriber = connection.port is _EVENTS and connection.owner
            if is_subscriber and self._caller(connection).refusal("events"):
                self._connections.close(connection, "its key is no longer valid")

    def _close_slow_handshakes(self) -> None:
        now = time.monotonic()
        if now < self._next_handshake_check:
            return
        self._next_handshake_check = now + self._limits.handshake_s / 10
        for connection in self._connections:
            if connection.owner is None and now - connection.opened_at > self._limits.handshake_s:
                self._connections.close(connection, "its handshake took too long")

    def _caller(self, connection: Connection) -> Caller:
        return self._access.caller(connection.public_key, connection.address)

    def _report_closing(self, connection: Connection, reason: str) -> None:
        caller = self._caller(connection)
        if self._access.should_report(caller, f"closed at {connection.port.name}"):
            log.warning(
                "connection closed",
                key=caller.key,
                address=caller.address,
                at=connection.port.name,
                reason=reason,
            )


def _send_reply(connection: Connection, request_id: bytes, reply: object) -> None:
    encode = msgspec.msgpack.encode if connection.port is _JOBS else msgspec.json.encode
    connection.send(connection.session.encode(request_id, encode(reply)))


def _refusal_for(error: Exception) -> commands.Refused:
    if isinstance(error, link.DECODE_ERRORS):
        return commands.Refused(f"malformed request: {error}")
    log.error("request failed", exc_info=error)
    return commands.Refused(f"the station could not do it: {error}")


def _listen(address: Address) -> socket.socket:
    """Open a listening socket. The connections that it accepts inherit its options."""
    try:
        listener = socket.create_server((address.host, address.port), backlog=1024)
    except OSError as error:
        setting = "port" if error.errno == EADDRINUSE else "network.listen"
        cause = os.strerror(error.errno or 0)
        raise CannotListen(f"cannot listen on {address} ({cause}): change {setting}") from error
    listener.setblocking(False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, link.KEEPALIVE_IDLE_S)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, link.KEEPALIVE_INTERVAL_S)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, link.KEEPALIVE_PROBES)
    return listener
