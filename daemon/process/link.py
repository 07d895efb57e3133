"""Asking the station something, with a deadline. Used by clients and workers, one per thread."""

import contextlib
import time
import uuid
from typing import Self

import zmq

from surfgrade.protocols.endpoints import Address

Socket = zmq.Socket[bytes]


class StationError(Exception):
    """The station cannot start, does not answer, or refuses."""


class NoAnswer(StationError):
    pass


def open_socket(context: zmq.Context[Socket], kind: int) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    # ZeroMQ's own heartbeats can abort the process, so dead peers are left to TCP to notice.
    socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 30
    socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = 10, 3
    return socket


def connect(kind: int, address: Address) -> Socket:
    socket = open_socket(zmq.Context.instance(), kind)
    if keys := address.keys:
        socket.curve_serverkey, socket.curve_secretkey = keys.station.encode(), keys.secret.encode()
        socket.curve_publickey = zmq.curve_public(keys.secret.encode())
    socket.connect(str(address))
    return socket


class Link:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._socket = connect(zmq.DEALER, self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def ask(self, request: bytes, timeout_s: float) -> bytes:
        """Repeats the request under one id, ever more slowly, until that id is answered."""
        request_id, deadline = uuid.uuid4().hex.encode(), time.monotonic() + timeout_s
        resend_at, pause_s = 0.0, 1.0
        while (now := time.monotonic()) < deadline:
            if now >= resend_at:
                with contextlib.suppress(zmq.Again):  # a socket whose key was refused takes nothing
                    self._socket.send_multipart([request_id, request], zmq.NOBLOCK)
                resend_at, pause_s = now + pause_s, 2 * pause_s
            if self._socket.poll(int(1000 * (min(resend_at, deadline) - now)) + 1):
                *answered, answer = self._socket.recv_multipart()
                if answered == [request_id]:
                    return answer
        self._socket.close()  # or what is still queued would be acted on after we gave up
        self._socket = connect(zmq.DEALER, self._address)
        if self._address.keys:  # a key that is refused meets only silence
            question = "is it running, and is this key still valid, with the right role?"
        else:
            question = "is `surfgrade run` running with this config?"
        raise NoAnswer(f"no station answers at {self._address} within {timeout_s:g} s: {question}")
