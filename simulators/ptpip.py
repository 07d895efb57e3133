"""The camera's side of PTP/IP (ISO 15740, CIPA DC-005), on loopback."""

import contextlib
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import BinaryIO, Self

from surfgrade.protocols.endpoints import HOST
from surfgrade.simulators.ptp_codes import Response

_HEADER_BYTES = 8
_LONGEST_PACKET = 1 << 20
_PIECE_BYTES = 1 << 20
_PROTOCOL_VERSION = 0x10000
_HOST_SENDS_DATA = 2  # a request's data phase

OperationHandler = Callable[[int, tuple[int, ...], bytes], int | bytes]
"""Takes a code, its parameters and the host's data. Returns a response code, or data for OK."""


class _Packet(IntEnum):
    INIT_COMMAND = 1
    INIT_COMMAND_ACK = 2
    INIT_EVENT = 3
    INIT_EVENT_ACK = 4
    REQUEST = 6
    RESPONSE = 7
    START_DATA = 9
    DATA = 10
    END_DATA = 12


def pack_string(text: str) -> bytes:
    """A PTP string: its length, and then UTF-16 with a final zero."""
    if not text:
        return b"\0"
    return bytes([len(text) + 1]) + f"{text}\0".encode("utf-16-le")


def pack_array(kind: str, items: Iterable[int]) -> bytes:
    """A PTP array. `kind` is the items' format character in the struct module."""
    items = list(items)
    return struct.pack(f"<I{len(items)}{kind}", len(items), *items)


class PtpIpServer(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made, with a thread for each connection.

    One port takes both of a host's connections, which differ in their first packet.
    """

    allow_reuse_address = True

    def __init__(
        self, port: int, operate: OperationHandler, seconds_per_byte: Callable[[], float]
    ) -> None:
        super().__init__((HOST, port), _Connection)
        self.operate = operate
        self.connections = set[socket.socket]()
        self.seconds_per_byte = seconds_per_byte
        self._thread = threading.Thread(
            target=self.serve_forever, kwargs={"poll_interval": 0.05}, name="ptp/ip"
        )
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self._thread.join()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    @property
    def gphoto2_port(self) -> str:
        """The address as libgphoto2 spells it, with the ports for commands and for events."""
        port = self.server_address[1]
        return f"ptpip:{HOST}:{port}:{port}"


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: PtpIpServer
    rfile: BinaryIO  # type: ignore[assignment]

    def handle(self) -> None:
        self.server.connections.add(self.request)
        with contextlib.suppress(OSError, struct.error):
            while True:
                kind, payload = self._receive()
                if kind == _Packet.INIT_COMMAND:
                    self._introduce_camera()
                elif kind == _Packet.INIT_EVENT:
                    self._send(_Packet.INIT_EVENT_ACK)
                elif kind == _Packet.REQUEST:
                    self._answer(payload)
        self.server.connections.discard(self.request)

    def _introduce_camera(self) -> None:
        number_and_guid = struct.pack("<I16x", 1)
        name = "camera\0".encode("utf-16-le")
        version = struct.pack("<I", _PROTOCOL_VERSION)
        self._send(_Packet.INIT_COMMAND_ACK, number_and_guid, name, version)

    def _answer(self, request: bytes) -> None:
        data_phase, code = struct.unpack_from("<IH", request)
        transaction = request[6:10]
        parameters = struct.unpack_from(f"<{(len(request) - 10) // 4}I", request, 10)
        data = self._receive_data() if data_phase == _HOST_SENDS_DATA else b""
        result = self.server.operate(code, parameters, data)
        if isinstance(result, bytes):
            self._send_data(transaction, result)
            result = Response.OK
        self._send(_Packet.RESPONSE, struct.pack("<H", result), transaction)

    def _receive_data(self) -> bytes:
        data = b""
        while True:
            kind, payload = self._receive()
            if kind in (_Packet.DATA, _Packet.END_DATA):
                data += payload[4:]  # after the transaction's number
            if kind == _Packet.END_DATA:
                return data

    def _send_data(self, transaction: bytes, data: bytes) -> None:
        self._send(_Packet.START_DATA, transaction, struct.pack("<Q", len(data)))
        started = time.monotonic()
        seconds_per_byte = self.server.seconds_per_byte()
        for start in range(0, len(data) or 1, _PIECE_BYTES):
            end = min(start + _PIECE_BYTES, len(data))
            if seconds_per_byte:
                time.sleep(max(0, started + end * seconds_per_byte - time.monotonic()))
            kind = _Packet.DATA if end < len(data) else _Packet.END_DATA
            self._send(kind, transaction, data[start:end])

    def _receive(self) -> tuple[int, bytes]:
        # The host writes in pieces, and holds each back until the one before is acknowledged.
        if hasattr(socket, "TCP_QUICKACK"):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        length, kind = struct.unpack("<II", self.rfile.read(_HEADER_BYTES))
        if not _HEADER_BYTES <= length <= _LONGEST_PACKET:
            raise ConnectionAbortedError
        return kind, self.rfile.read(length - _HEADER_BYTES)

    def _send(self, kind: _Packet, *parts: bytes) -> None:
        payload = b"".join(parts)
        self.request.sendall(struct.pack("<II", _HEADER_BYTES + len(payload), kind) + payload)
