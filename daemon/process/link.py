"""Sends requests to the station and waits for answers. Clients and workers both use it."""

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Self, TypeVar

import msgspec
import zmq

from surfgrade.protocols.endpoints import Address

Socket = zmq.Socket[bytes]
T = TypeVar("T")

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_FIRST_PAUSE_S = 1.0


class StationError(Exception):
    """The station cannot start, does not answer, or refuses. Programs branch on `code`."""

    code = "station_error"


class NoAnswer(StationError):
    """No usable answer came in time. The station may or may not have acted on the request."""

    code = "no_answer"


def open_socket(context: zmq.Context[Socket], kind: int) -> Socket:
    """Make a socket with the options that both ends of a connection use."""
    socket = context.socket(kind)
    socket.linger = 0
    # ZeroMQ's own heartbeats can abort the process, so TCP is left to notice a dead peer.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 30
    socket.tcp_keepalive_intvl = 10
    socket.tcp_keepalive_cnt = 3
    return socket


def connect(kind: int, address: Address) -> Socket:
    """Open a socket to one of the station's ports, with the address's keys if it has any."""
    socket = open_socket(zmq.Context.instance(), kind)
    if address.keys:
        secret = address.keys.secret.encode()
        socket.curve_serverkey = address.keys.station.encode()
        socket.curve_secretkey = secret
        socket.curve_publickey = zmq.curve_public(secret)
    socket.connect(str(address))
    return socket


class Link:
    """One connection for requests and their answers. Only one thread may use it at a time."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._socket = connect(zmq.DEALER, self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, and drop any request that has not been sent."""
        self._socket.close()

    def ask(self, request: bytes, timeout_s: float) -> bytes:
        """Send a request and return its answer, or raise NoAnswer."""
        return self.ask_and_decode(request, timeout_s, bytes)

    def ask_and_decode(self, request: bytes, timeout_s: float, decode: Callable[[bytes], T]) -> T:
        """Send a request and return its decoded answer, or raise NoAnswer.

        The request is repeated under the same id, with growing pauses, until that id is answered.
        An answer that cannot be decoded counts as lost.
        """
        request_id = uuid.uuid4().hex.encode()
        deadline = time.monotonic() + timeout_s
        resend_at = 0.0
        pause_s = _FIRST_PAUSE_S
        decode_error = None
        while (now := time.monotonic()) < deadline:
            if now >= resend_at:
                with contextlib.suppress(zmq.Again):  # a socket whose key was refused takes nothing
                    self._socket.send_multipart([request_id, request], zmq.NOBLOCK)
                resend_at = now + pause_s
                pause_s *= 2
            if not self._socket.poll(int(1000 * (min(resend_at, deadline) - now)) + 1):
                continue
            *envelope, answer = self._socket.recv_multipart()
            if envelope == [request_id]:
                try:
                    return decode(answer)
                except DECODE_ERRORS as error:
                    decode_error = error
        # A request that is still queued must not be acted on after we have given up.
        self._socket.close()
        self._socket = connect(zmq.DEALER, self._address)
        raise self._no_answer(timeout_s, decode_error)

    def _no_answer(self, timeout_s: float, decode_error: Exception | None) -> NoAnswer:
        if decode_error:
            return NoAnswer(
                f"the answer from {self._address} cannot be read: check that this is the port of "
                f"a surfgrade station, and that it runs the same release ({decode_error})"
            )
        if self._address.keys:  # a key that is refused gets no answer at all
            question = "is it running, and is this key still valid, with the right role?"
        else:
            question = "is `surfgrade run` running with this config?"
        return NoAnswer(f"no station answers at {self._address} within {timeout_s:g} s: {question}")
