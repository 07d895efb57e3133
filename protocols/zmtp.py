"""The server's side of ZeroMQ's wire protocol, ZMTP 3.0 and 3.1 (RFC 23 and 37), without sockets.

The station does not leave this to libzmq, because libzmq keeps all frames of a message until the
last one has come, however many there are. Here a peer that passes a limit raises PeerError as soon
as the frame's header shows it, and its connection must then be closed.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from surfgrade.protocols.curve import FRAME_OVERHEAD_BYTES, CurveError, CurveServer

SocketType = Literal[b"ROUTER", b"PUB"]
MOST_FRAMES = 8  # in one message; a valid one has two
_PEER_TYPES = {b"ROUTER": (b"DEALER", b"REQ", b"ROUTER"), b"PUB": (b"SUB", b"XSUB")}
_GREETING_BYTES = 64
_MOST_HANDSHAKE_BYTES = 4096

# Flags of a frame. Within an encrypted frame, the flag of a command has another value.
_MORE = 1
_LONG = 2
_COMMAND = 4
_ENCRYPTED_COMMAND = 2


class PeerError(Exception):
    """The peer has broken the protocol or passed a limit."""


@dataclass(frozen=True, slots=True)
class Reply:
    """Bytes that the protocol needs to have sent to the peer."""

    data: bytes


@dataclass(frozen=True, slots=True)
class Identified:
    """The peer waits for `admit` or `refuse`. It has proved that it holds `public_key`, if any."""

    public_key: bytes | None


@dataclass(frozen=True, slots=True)
class Message:
    """A whole message to a ROUTER."""

    frames: list[bytes]


@dataclass(frozen=True, slots=True)
class Subscription:
    """A subscriber asks for, or cancels, the messages whose topic starts with `prefix`."""

    prefix: bytes
    is_wanted: bool


class Progress(Enum):
    """What `next_event` returns when there is nothing to act on."""

    NEED_DATA = auto()
    GO_ON = auto()


SessionEvent = Reply | Identified | Message | Subscription | Progress


class _State(Enum):
    GREETING = auto()
    HELLO = auto()  # only with CURVE
    IDENTIFYING = auto()
    WAITING = auto()  # for `admit` or `refuse`
    OPEN = auto()


class Session:
    """One connection's state. Give it bytes with `receive`, and take events with `next_event`.

    With a `secret_key` the peer must use CURVE, and without one it must use no security.
    """

    def __init__(
        self, socket_type: SocketType, most_frame_bytes: int, secret_key: bytes | None
    ) -> None:
        self._socket_type = socket_type
        self._most_frame_bytes = most_frame_bytes
        self._curve = CurveServer(secret_key) if secret_key else None
        self._mechanism = (b"CURVE" if secret_key else b"NULL").ljust(20, b"\0")
        self._state = _State.GREETING
        self._buffer = bytearray()
        self._frames: list[bytes] = []

    @property
    def held_bytes(self) -> int:
        """How much of the peer's input is kept in memory."""
        return len(self._buffer) + sum(map(len, self._frames))

    def greeting(self) -> bytes:
        """Return what must be sent first."""
        as_server = b"\1" if self._curve else b"\0"
        signature = b"\xff" + bytes(7) + b"\x01\x7f"
        return (signature + b"\3\1" + self._mechanism + as_server).ljust(_GREETING_BYTES, b"\0")

    def receive(self, data: bytes) -> None:
        """Add bytes from the peer. Add more only after `next_event` has returned NEED_DATA."""
        self._buffer += data

    def next_event(self) -> SessionEvent:
        """Read at most one frame, and say what it means."""
        if self._state is _State.GREETING:
            return self._read_greeting()
        if self._state is _State.WAITING:
            raise PeerError("the peer has not been admitted")
        frame = self._take_frame()
        if frame is None:
            return Progress.NEED_DATA
        flags, body = frame
        try:
            if self._state is not _State.OPEN:
                return self._read_handshake(body)
            if self._curve:
                flags, body = self._curve.decrypt(body)
        except CurveError as error:
            raise PeerError(str(error)) from error
        if flags & (_ENCRYPTED_COMMAND if self._curve else _COMMAND):
            return self._read_command(body)
        return self._read_data(body, has_more=bool(flags & _MORE))

    def admit(self) -> bytes:
        """End the handshake after `Identified`, and return what must be sent."""
        self._state = _State.OPEN
        metadata = b"\x0bSocket-Type" + len(self._socket_type).to_bytes(4) + self._socket_type
        ready = self._curve.ready(metadata) if self._curve else b"\x05READY" + metadata
        return _frame(_COMMAND, ready)

    def refuse(self) -> bytes:
        """Return what tells the peer that its key is not admitted. 400 is ZAP's code for that."""
        return _frame(_COMMAND, b"\x05ERROR\x03400")

    def encode(self, first: bytes, second: bytes) -> bytes:
        """Return the bytes of a message with two frames. Each result must be sent, in order."""
        if self._curve:
            first = self._curve.encrypt(_MORE, first)
            return _frame(0, first) + _frame(0, self._curve.encrypt(0, second))
        return _frame(_MORE, first) + _frame(0, second)

    def _read_greeting(self) -> Progress:
        greeting = self._buffer[:_GREETING_BYTES]
        is_other_protocol = greeting[:1] not in (b"", b"\xff")
        is_too_old = len(greeting) > 10 and greeting[10] < 3
        if is_other_protocol or is_too_old:
            raise PeerError("it does not speak ZMTP 3, the protocol of ZeroMQ 4")
        if len(greeting) < _GREETING_BYTES:
            return Progress.NEED_DATA
        if greeting[12:32] != self._mechanism:
            raise PeerError("it gave no key" if self._curve else "this station takes no keys")
        del self._buffer[:_GREETING_BYTES]
        self._state = _State.HELLO if self._curve else _State.IDENTIFYING
        return Progress.GO_ON

    def _take_frame(self) -> tuple[int, bytes] | None:
        if not self._buffer:
            return None
        flags = self._buffer[0]
        start = 9 if flags & _LONG else 2
        if len(self._buffer) < start:
            return None
        size = int.from_bytes(self._buffer[1:start])
        if size > self._room_bytes():
            raise PeerError(f"a frame of {size} bytes makes its message too large")
        end = start + size
        if len(self._buffer) < end:
            return None
        with memoryview(self._buffer) as view:
            body = bytes(view[start:end])
        del self._buffer[:end]
        return flags, body

    def _room_bytes(self) -> int:
        """The largest frame that may come now. A message may be as large as two such frames."""
        if self._state is not _State.OPEN:
            return _MOST_HANDSHAKE_BYTES
        left = 2 * self._most_frame_bytes - sum(map(len, self._frames))
        return min(left, self._most_frame_bytes) + (FRAME_OVERHEAD_BYTES if self._curve else 0)

    def _read_handshake(self, command: bytes) -> Reply | Identified:
        public_key = None
        if self._curve and self._state is _State.HELLO:
            self._state = _State.IDENTIFYING
            return Reply(_frame(_COMMAND, self._curve.welcome(command)))
        if self._curve:
            public_key, metadata = self._curve.identify(command)
        elif command.startswith(b"\x05READY"):
            metadata = command[6:]
        else:
            raise PeerError("the first command is not READY")
        suitable = _PEER_TYPES[self._socket_type]
        if _socket_type_in(metadata) not in suitable:
            raise PeerError(f"this port needs a socket of type {suitable[0].decode()}")
        self._state = _State.WAITING
        return Identified(public_key)

    def _read_command(self, command: bytes) -> SessionEvent:
        if command.startswith(b"\x04PING"):
            pong = b"\x04PONG" + command[7:23]  # after the time to live, up to 16 bytes of context
            if self._curve:
                return Reply(_frame(0, self._curve.encrypt(_ENCRYPTED_COMMAND, pong)))
            return Reply(_frame(_COMMAND, pong))
        if self._socket_type == b"PUB":
            for name, is_wanted in ((b"\x09SUBSCRIBE", True), (b"\x06CANCEL", False)):
                if command.startswith(name):
                    return Subscription(command.removeprefix(name), is_wanted)
        return Progress.GO_ON

    def _read_data(self, body: bytes, has_more: bool) -> SessionEvent:
        self._frames.append(body)
        if has_more:
            if len(self._frames) == MOST_FRAMES:
                raise PeerError(f"a message has more than {MOST_FRAMES} frames")
            return Progress.GO_ON
        frames = self._frames
        self._frames = []
        if self._socket_type == b"ROUTER":
            return Message(frames)
        if frames[0][:1] in (b"\0", b"\1"):  # how ZMTP 3.0 cancels and subscribes
            return Subscription(frames[0][1:], is_wanted=frames[0][0] == 1)
        return Progress.GO_ON


def _frame(flags: int, body: bytes) -> bytes:
    if len(body) < 256:
        return bytes([flags, len(body)]) + body
    return bytes([flags | _LONG]) + len(body).to_bytes(8) + body


def _socket_type_in(metadata: bytes) -> bytes | None:
    """Each property is a name with a length of one byte, and a value with a length of four."""
    while metadata:
        name_end = 1 + metadata[0]
        value_start = name_end + 4
        value_end = value_start + int.from_bytes(metadata[name_end:value_start])
        if metadata[1:name_end].lower() == b"socket-type":
            return metadata[value_start:value_end]
        metadata = metadata[value_end:]
    return None
