"""The station's sockets. They belong to its main loop.

With keys, each socket has a ZAP domain, enforces it, and is answered from the allow-list here. With
any of the three missing, libzmq lets in whoever knows the station's public key.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import msgspec
import structlog
import zmq
from zmq.utils import z85

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.link import Socket, StationError, open_socket
from surfgrade.daemon.transport.gate import Caller, Gate, Right
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.endpoints import HOST, Address, Endpoints

Answerer = Callable[[Caller, bytes, bytes], object]  # of a request id and a request
_TO_CONNECT: dict[bytes, Right] = {b"commands": "status", b"events": "events", b"jobs": "jobs"}
_MOST_AT_ONCE = 100
log = structlog.get_logger()


class Ports:
    def __init__(self, config: Config, gate: Gate) -> None:
        self._gate, self._poller = gate, zmq.Poller()
        self._at = at = Endpoints(config.port, config.network.listen if config.network else HOST)
        with ExitStack() as self._stack:
            self._context = self._stack.enter_context(zmq.Context())
            self._zap = self._stack.enter_context(open_socket(self._context, zmq.REP))
            self._zap.bind("inproc://zeromq.zap.01")
            small = commands.MAX_REQUEST_BYTES
            self._clients = self._bind(zmq.ROUTER, at.commands, b"commands", small)
            self._publisher = self._bind(zmq.XPUB, at.events, b"events", small)
            self._workers = self._bind(zmq.ROUTER, at.jobs, b"jobs", jobs.MAX_MESSAGE_BYTES)
            self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            self._stack.callback(os.close, self._bell)
            for source in (self._zap, self._clients, self._publisher, self._workers, self._bell):
                self._poller.register(source, zmq.POLLIN)
            stack = self._stack.pop_all()
        self._stack, self._is_publishing = stack, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wake(self) -> None:
        """From any thread: ends the wait in `serve`."""
        os.eventfd_write(self._bell, 1)

    def serve(self, timeout_ms: int, to_client: Answerer, to_worker: Answerer) -> bool:
        """Waits for requests, and answers one of each kind. Returns whether anyone subscribed."""
        ready = dict(self._poller.poll(timeout_ms))
        self._drop_revoked()
        if self._bell in ready:
            os.eventfd_read(self._bell)
        if self._zap in ready:
            self._zap.send_multipart(self._admission(self._zap.recv_multipart()))
        if self._clients in ready:
            self._answer(self._clients, to_client, msgspec.json.encode)
        if self._workers in ready:
            self._answer(self._workers, to_worker, msgspec.msgpack.encode)
        has_joined = False
        for _ in range(_MOST_AT_ONCE * (self._publisher in ready)):
            if not self._publisher.poll(0):
                break
            has_joined |= self._publisher.recv_multipart()[0].startswith(b"\1")
        return has_joined

    def publish(self, topic: str, body: bytes) -> None:
        self._publisher.send_multipart([topic.encode(), body])

    def _bind(self, kind: int, address: Address, domain: bytes, max_bytes: int) -> Socket:
        socket = self._stack.enter_context(open_socket(self._context, kind))
        socket.maxmsgsize, socket.backlog = max_bytes, 1024
        if kind == zmq.XPUB:
            socket.xpub_verbose, socket.linger = 1, 200
        else:  # in messages, for each peer: they may be megabytes long
            socket.rcvhwm = socket.sndhwm = 1000 if max_bytes < jobs.CHUNK_BYTES else 8
        if self._gate.ring:
            socket.curve_server, socket.curve_secretkey = 1, self._gate.ring.station_secret.encode()
            socket.zap_domain = domain
            socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
        try:
            socket.bind(str(address))
        except zmq.ZMQError as error:
            setting = "port" if error.errno == zmq.EADDRINUSE else "network.listen"
            raise StationError(f"cannot listen on {address} ({error}): change {setting}") from error
        return socket

    def _admission(self, request: list[bytes]) -> list[bytes]:
        """ZAP, RFC 27. The user id that we give comes back with each of that peer's messages."""
        version, number, domain, address, _, _, key = request
        public = z85.encode(key)
        caller = self._gate.caller(public.decode(), address.decode())
        if not caller.refusal(_TO_CONNECT[domain]):
            return [version, number, b"200", b"OK", public, b""]
        if self._gate.is_news(caller, domain.decode()):
            log.warning("key refused", key=caller.key, address=caller.address, at=domain.decode())
        return [version, number, b"400", b"refused", b"", b""]

    def _drop_revoked(self) -> None:
        """One subscriber cannot be put out alone. So all are, and the others come back."""
        if self._gate.has_withdrawn() and self._is_publishing:
            self._publisher.unbind(str(self._at.events))
            self._is_publishing = False
        if not self._is_publishing:
            try:
                self._publisher.bind(str(self._at.events))
                self._is_publishing = True
            except zmq.ZMQError:
                pass  # the old listener takes a moment to close

    def _answer(self, socket: Socket, answer: Answerer, encode: Callable[[object], bytes]) -> None:
        """No message, however malformed, and no failure to act on it may end the station."""
        frames = socket.recv_multipart(copy=False)
        public = str(frames[-1].get("User-Id")) if self._gate.ring else ""
        caller = self._gate.caller(public, str(frames[-1].get("Peer-Address")))
        if len(frames) != 3:
            if self._gate.is_news(caller, "frames"):
                log.warning("message ignored", reason=f"it has {len(frames) - 1} frames, not 2")
            return
        peer, request_id, request = (frame.bytes for frame in frames)
        try:
            reply = answer(caller, request_id, request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            reply = commands.Refused(f"malformed request: {error}")
        except Exception as error:
            log.exception("request failed")
            reply = commands.Refused(f"the station could not do it: {error}")
        socket.send_multipart([peer, request_id, encode(reply)])
