"""Asking the station something, with a deadline. Used by clients and workers, one per thread."""

import time
import uuid
from typing import Self

import zmq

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


class Link:
    def __init__(self, address: str) -> None:
        self._address = address
        self._socket = self._connect()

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
                self._socket.send_multipart([request_id, request])
                resend_at, pause_s = now + pause_s, 2 * pause_s
            if self._socket.poll(int(1000 * (min(resend_at, deadline) - now)) + 1):
                *answered, answer = self._socket.recv_multipart()
                if answered == [request_id]:
                    return answer
        self._socket.close()  # or what is still queued would be acted on after we gave up
        self._socket = self._connect()
        raise NoAnswer(
            f"no station answers at {self._address} within {timeout_s:g} s: "
            "is `surfgrade run` running with this config?"
        )

    def _connect(self) -> Socket:
        socket = open_socket(zmq.Context.instance(), zmq.DEALER)
        socket.connect(self._address)
        return socket
