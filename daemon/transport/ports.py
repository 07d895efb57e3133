"""The station's three ZeroMQ sockets: commands, events and jobs. They belong to its main loop.

With keys, each socket has a ZAP domain, enforces it, and is answered from the allow-list here. With
any of the three missing, libzmq lets in whoever knows the station's public key.
"""

import contextlib
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Self

import msgspec
import structlog
import zmq
from zmq.utils import z85

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.link import DECODE_ERRORS, Socket, StationError, open_socket
from surfgrade.daemon.transport.access import AccessControl, Caller, Right
from surfgrade.daemon.transport.limits import Limiter, Limits
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.endpoints import HOST, Address, Endpoints

# Takes a request id and a request. Returns the answer, or a Future of it.
Answerer = Callable[[Caller, bytes, bytes], object]

_RIGHT_TO_CONNECT: dict[bytes, Right] = {
    b"commands": "status",
    b"events": "events",
    b"jobs": "jobs",
}
_REQUEST_FRAMES = 3  # the peer's identity, the request id and the request
_FRAMES_PER_TURN = 1000  # of what is dropped, so that the main loop goes on meanwhile
_MOST_AWAITED = 10_000  # requests whose answers other threads are preparing
_MOST_SUBSCRIBER_FRAME_BYTES = 4096  # enough for a handshake
log = structlog.get_logger()


class CannotListen(StationError):
    """A port is taken, or the address is not this machine's."""

    code = "cannot_listen"


@dataclass(frozen=True, slots=True)
class _Request:
    socket: Socket
    peer: bytes
    request_id: bytes


class Ports:
    """Admits peers, answers their requests and publishes to them. Only `wake` is thread-safe."""

    def __init__(
        self, config: Config, access: AccessControl, alarms: Alarms, limits: Limits | None = None
    ) -> None:
        self._access = access
        self._own = Endpoints(config.port, config.network.listen if config.network else HOST)
        self._dropping: set[Socket] = set()  # those in the middle of a message of too many frames
        self._awaited: set[_Request] = set()
        self._prepared: SimpleQueue[tuple[_Request, Future[object]]] = SimpleQueue()
        self._is_publishing = True
        self._is_open = True
        with contextlib.ExitStack() as self._stack:
            self._context = self._stack.enter_context(zmq.Context())
            self._zap = self._stack.enter_context(open_socket(self._context, zmq.REP))
            self._zap.bind("inproc://zeromq.zap.01")
            self._open_sockets()
            sockets = {
                self._own.commands: self._clients,
                self._own.events: self._publisher,
                self._own.jobs: self._workers,
            }
            by_port = {address.port: socket for address, socket in sockets.items()}
            self._limiter = self._stack.enter_context(Limiter(by_port, limits or Limits(), alarms))
            for address, socket in sockets.items():
                _bind(socket, address)
            self._wake_up = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            self._stack.callback(os.close, self._wake_up)
            self._poller = zmq.Poller()
            for source in (self._zap, self._wake_up, *sockets.values()):
                self._poller.register(source, zmq.POLLIN)
            stack = self._stack.pop_all()
        self._stack = stack

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._stack.close()

    def wake(self) -> None:
        """End the wait in `serve`. Any thread may call this."""
        if self._is_open:
            os.eventfd_write(self._wake_up, 1)

    def serve(
        self,
        timeout_ms: int,
        to_client: Answerer,
        to_worker: Answerer,
        on_wake: Callable[[], None] = lambda: None,
    ) -> bool:
        """Wait for requests, and answer one of each kind. Returns whether anyone has subscribed.

        After a `wake`, `on_wake` is called before any request is answered.
        """
        ready = dict(self._poller.poll(timeout_ms))
        if not ready.keys() & {self._clients, self._workers, self._publisher}:
            self._limiter.drained_at = time.monotonic()
        self._drop_revoked_subscribers()
        if self._wake_up in ready:
            os.eventfd_read(self._wake_up)
            on_wake()
        if self._zap in ready:
            self._zap.send_multipart(self._admission(self._zap.recv_multipart()))
        if self._clients in ready:
            self._answer(self._clients, to_client)
        if self._workers in ready:
            self._answer(self._workers, to_worker)
        self._send_prepared_answers()
        return self._publisher in ready and self._read_subscriptions()

    def publish(self, topic: str, body: bytes) -> None:
        """Send a message to each subscriber of its topic, except those that are far behind."""
        self._publisher.send_multipart([topic.encode(), body])

    def _open_sockets(self) -> None:
        """A high-water mark counts messages for each peer. Those of workers are megabytes long."""
        self._clients = self._open(zmq.ROUTER, b"commands", commands.MAX_REQUEST_BYTES)
        self._clients.rcvhwm = 100
        self._workers = self._open(zmq.ROUTER, b"jobs", jobs.MAX_MESSAGE_BYTES)
        self._workers.rcvhwm = 8
        self._workers.sndhwm = 8
        self._publisher = self._open(zmq.XPUB, b"events", _MOST_SUBSCRIBER_FRAME_BYTES)
        self._publisher.xpub_verbose = 1
        self._publisher.linger = 200

    def _open(self, kind: int, domain: bytes, most_frame_bytes: int) -> Socket:
        socket = self._stack.enter_context(open_socket(self._context, kind))
        socket.maxmsgsize = most_frame_bytes
        socket.backlog = 1024
        if self._access.ring:
            socket.curve_server = 1
            socket.curve_secretkey = self._access.ring.station_secret.encode()
            socket.zap_domain = domain
            socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
        return socket

    def _admission(self, request: list[bytes]) -> list[bytes]:
        """ZAP, RFC 27. The user id that we give comes back with each of that peer's messages."""
        version, number, domain, address, _, _, key = request
        public = z85.encode(key)
        caller = self._access.caller(public.decode(), address.decode())
        if not caller.refusal(_RIGHT_TO_CONNECT[domain]):
            return [version, number, b"200", b"OK", public, b""]
        if self._access.should_report(caller, domain.decode()):
            log.warning("key refused", key=caller.key, address=caller.address, at=domain.decode())
        return [version, number, b"400", b"refused", b"", b""]

    def _drop_revoked_subscribers(self) -> None:
        """ZeroMQ cannot drop one subscriber by its key. So all are dropped, and the rest return."""
        if self._access.has_lost_a_subscriber_key() and self._is_publishing:
            self._publisher.unbind(str(self._own.events))
            self._is_publishing = False
        if not self._is_publishing:
            with contextlib.suppress(zmq.ZMQError):  # the old listener takes a moment to close
                self._publisher.bind(str(self._own.events))
                self._is_publishing = True

    def _read_subscriptions(self) -> bool:
        has_joined = False
        with contextlib.suppress(zmq.Again):
            for _ in range(_FRAMES_PER_TURN):
                if self._publisher.recv(zmq.NOBLOCK).startswith(b"\1"):
                    has_joined = True
        return has_joined

    def _answer(self, socket: Socket, answer: Answerer) -> None:
        """No message, however malformed, and no failure to act on it may end the station."""
        if socket in self._dropping:
            self._drop_frames(socket)
            return
        frames = [socket.recv(copy=False)]
        while frames[-1].more and len(frames) < _REQUEST_FRAMES:
            frames.append(socket.recv(copy=False))
        public = str(frames[-1].get("User-Id")) if self._access.ring else ""
        caller = self._access.caller(public, str(frames[-1].get("Peer-Address")))
        if frames[-1].more:
            self._dropping.add(socket)
        if frames[-1].more or len(frames) < _REQUEST_FRAMES:
            if self._access.should_report(caller, "frames"):
                reason = "it does not have two frames"
                log.warning("message ignored", address=caller.address, reason=reason)
            return
        peer, request_id, body = (frame.bytes for frame in frames)
        request = _Request(socket, peer, request_id)
        if request in self._awaited:  # the peer has repeated it
            return
        if len(self._awaited) >= _MOST_AWAITED:
            self._send(request, commands.Refused("too many requests are waiting: try again later"))
            return
        try:
            reply = answer(caller, request_id, body)
        except Exception as error:
            reply = _refusal_for(error)
        if isinstance(reply, Future):
            self._awaited.add(request)
            reply.add_done_callback(lambda future: self._hand_over(request, future))
        else:
            self._send(request, reply)

    def _drop_frames(self, socket: Socket) -> None:
        for _ in range(_FRAMES_PER_TURN):
            if not socket.recv(copy=False).more:
                self._dropping.remove(socket)
                return

    def _hand_over(self, request: _Request, reply: Future[object]) -> None:
        """Called on the thread that has prepared the answer."""
        self._prepared.put((request, reply))
        self.wake()

    def _send_prepared_answers(self) -> None:
        while not self._prepared.empty():
            request, future = self._prepared.get()
            self._awaited.remove(request)
            try:
                reply = future.result()
            except Exception as error:
                reply = _refusal_for(error)
            self._send(request, reply)

    def _send(self, request: _Request, reply: object) -> None:
        encode = msgspec.msgpack.encode if request.socket is self._workers else msgspec.json.encode
        request.socket.send_multipart([request.peer, request.request_id, encode(reply)])


def _bind(socket: Socket, address: Address) -> None:
    try:
        socket.bind(str(address))
    except zmq.ZMQError as error:
        setting = "port" if error.errno == zmq.EADDRINUSE else "network.listen"
        raise CannotListen(f"cannot listen on {address} ({error}): change {setting}") from error


def _refusal_for(error: Exception) -> commands.Refused:
    if isinstance(error, DECODE_ERRORS):
        return commands.Refused(f"malformed request: {error}")
    log.error("request failed", exc_info=error)
    return commands.Refused(f"the station could not do it: {error}")
