"""The camera's side of PTP/IP (ISO 15740, CIPA DC-005), on loopback."""

import contextlib
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Iterable
from typing import BinaryIO, Self

from surfgrade.protocols.endpoints import HOST

OK = 0x2001
_INIT_COMMAND, _INIT_EVENT, _REQUEST, _RESPONSE = 1, 3, 6, 7
_START_DATA, _DATA, _END_DATA = 9, 10, 12
_LONGEST_PACKET = _PIECE_BYTES = 1 << 20

Operation = Callable[[int, tuple[int, ...], bytes], int | bytes]
"""(code, parameters, the host's data) to a response code, or to data, which means OK."""


def string(text: str) -> bytes:
    return bytes([len(text) + 1]) + f"{text}\0".encode("utf-16-le") if text else b"\0"


def array(kind: str, items: Iterable[int]) -> bytes:
    items = list(items)
    return struct.pack(f"<I{len(items)}{kind}", len(items), *items)


class PtpIpServer(socketserver.ThreadingTCPServer):
    """One port takes both of a host's connections, which differ in their first packet."""

    allow_reuse_address = True

    def __init__(
        self, port: int, operate: Operation, seconds_per_byte: Callable[[], float]
    ) -> None:
        super().__init__((HOST, port), _Connection)
        self.operate, self.links = operate, set[socket.socket]()
        self.seconds_per_byte = seconds_per_byte
        self._thread = threading.Thread(target=self.serve_forever, args=[0.05], name="ptp/ip")
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self._thread.join()
        self.drop_links()
        self.server_close()

    @property
    def gphoto2_port(self) -> str:
        return f"ptpip:{HOST}:{self.server_address[1]}:{self.server_address[1]}"

    def drop_links(self) -> None:
        for link in list(self.links):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: PtpIpServer
    rfile: BinaryIO  # type: ignore[assignment]

    def handle(self) -> None:
        self.server.links.add(self.request)
        with contextlib.suppress(OSError, struct.error):
            while True:
                kind, payload = self._receive()
                if kind == _INIT_COMMAND:
                    name = "D810\0".encode("utf-16-le")
                    self._send(kind + 1, struct.pack("<I16x", 1), name, struct.pack("<I", 0x10000))
                elif kind == _INIT_EVENT:
                    self._send(kind + 1)
                elif kind == _REQUEST:
                    self._transact(payload)
        self.server.links.discard(self.request)

    def _transact(self, request: bytes) -> None:
        phase, code = struct.unpack_from("<IH", request)
        transaction = request[6:10]
        parameters = struct.unpack_from(f"<{(len(request) - 10) // 4}I", request, 10)
        data, kind = b"", 0
        while phase == 2 and kind != _END_DATA:
            kind, payload = self._receive()
            data += payload[4:] if kind in (_DATA, _END_DATA) else b""
        result = self.server.operate(code, parameters, data)
        if isinstance(result, bytes):
            self._send_data(transaction, result)
            result = OK
        self._send(_RESPONSE, struct.pack("<H", result), transaction)

    def _send_data(self, transaction: bytes, data: bytes) -> None:
        self._send(_START_DATA, transaction, struct.pack("<Q", len(data)))
        started, pace = time.monotonic(), self.server.seconds_per_byte()
        for start in range(0, len(data) or 1, _PIECE_BYTES):
            end = min(start + _PIECE_BYTES, len(data))
            if pace:
                time.sleep(max(0, started + end * pace - time.monotonic()))
            self._send(_DATA if end < len(data) else _END_DATA, transaction, data[start:end])

    def _receive(self) -> tuple[int, bytes]:
        # The host writes in pieces, and holds each back until the one before is acknowledged.
        if hasattr(socket, "TCP_QUICKACK"):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        length, kind = struct.unpack("<II", self.rfile.read(8))
        if not 8 <= length <= _LONGEST_PACKET:
            raise ConnectionAbortedError
        return kind, self.rfile.read(length - 8)

    def _send(self, kind: int, *parts: bytes) -> None:
        payload = b"".join(parts)
        self.request.sendall(struct.pack("<II", 8 + len(payload), kind) + payload)
