"""The server's side of the CurveZMQ handshake and its encrypted frames (ZeroMQ RFC 26).

    client                          server
    HELLO     its session key  ->
                               <-   WELCOME   our session key, and a cookie
    INITIATE  its lasting key  ->
                               <-   READY     if that key is admitted

All cryptography is libsodium's. This module only lays out the fields. A box that does not open,
and a nonce that does not grow, raise CurveError, after which the connection must be closed.
"""

import hmac
import secrets

from nacl import bindings
from nacl.exceptions import CryptoError

FRAME_OVERHEAD_BYTES = 33  # the name MESSAGE, the nonce, the box's tag and the flags
_HELLO_BYTES = 200
_LEAST_INITIATE_BYTES = 257
_COOKIE_BYTES = 96


class CurveError(Exception):
    """The peer has broken the protocol, or does not hold the keys that it claims."""


class CurveServer:
    """The keys and nonces of one connection. Call `welcome`, `identify` and `ready` in turn."""

    def __init__(self, secret_key: bytes) -> None:
        self._secret_key = secret_key
        self._session_secret = b""
        self._peer_session_key = b""
        self._shared_key = b""
        # RFC 26 lets a server store its state in the cookie. We keep it here, so ours is random.
        self._cookie = secrets.token_bytes(_COOKIE_BYTES)
        self._sent_nonce = 0
        self._received_nonce = -1

    def welcome(self, hello: bytes) -> bytes:
        """Check a HELLO command, and return the WELCOME command that answers it."""
        if len(hello) != _HELLO_BYTES or not hello.startswith(b"\x05HELLO\x01\x00"):
            raise CurveError("the first command is not a HELLO of CurveZMQ 1.0")
        self._peer_session_key = hello[80:112]
        key = _shared_key(self._peer_session_key, self._secret_key)
        self._open_next(hello[112:], b"CurveZMQHELLO---", key)
        session_key, self._session_secret = bindings.crypto_box_keypair()
        self._shared_key = _shared_key(self._peer_session_key, self._session_secret)
        nonce = secrets.token_bytes(16)
        box = bindings.crypto_box_easy_afternm(session_key + self._cookie, b"WELCOME-" + nonce, key)
        return b"\x07WELCOME" + nonce + box

    def identify(self, initiate: bytes) -> tuple[bytes, bytes]:
        """Check an INITIATE command, and return the peer's proven public key and its metadata."""
        if len(initiate) < _LEAST_INITIATE_BYTES or not initiate.startswith(b"\x08INITIATE"):
            raise CurveError("the second command is not an INITIATE")
        if not hmac.compare_digest(initiate[9:105], self._cookie):
            raise CurveError("the cookie is not this connection's")
        content = self._open_next(initiate[105:], b"CurveZMQINITIATE", self._shared_key)
        public_key = content[:32]
        # Only the holder of that public key's secret can have made the vouch.
        vouch_key = _shared_key(public_key, self._session_secret)
        vouched = _open(content[48:128], b"VOUCH---" + content[32:48], vouch_key)
        own_key = bindings.crypto_scalarmult_base(self._secret_key)
        if not hmac.compare_digest(vouched, self._peer_session_key + own_key):
            raise CurveError("the vouch was made for another connection or another station")
        self._session_secret = b""
        return public_key, content[128:]

    def ready(self, metadata: bytes) -> bytes:
        """Return the READY command that admits the peer."""
        return self._seal_next(b"\x05READY", b"CurveZMQREADY---", metadata)

    def encrypt(self, flags: int, body: bytes) -> bytes:
        """Return the MESSAGE command that carries one frame."""
        return self._seal_next(b"\x07MESSAGE", b"CurveZMQMESSAGES", bytes([flags]) + body)

    def decrypt(self, message: bytes) -> tuple[int, bytes]:
        """Return the flags and the body of the frame in a MESSAGE command."""
        if len(message) < FRAME_OVERHEAD_BYTES or not message.startswith(b"\x07MESSAGE"):
            raise CurveError("a frame is not encrypted")
        content = self._open_next(message[8:], b"CurveZMQMESSAGEC", self._shared_key)
        return content[0], content[1:]

    def _seal_next(self, name: bytes, nonce_prefix: bytes, content: bytes) -> bytes:
        self._sent_nonce += 1
        nonce = self._sent_nonce.to_bytes(8, "big")
        box = bindings.crypto_box_easy_afternm(content, nonce_prefix + nonce, self._shared_key)
        return name + nonce + box

    def _open_next(self, nonce_and_box: bytes, nonce_prefix: bytes, key: bytes) -> bytes:
        nonce = nonce_and_box[:8]
        number = int.from_bytes(nonce, "big")
        if number <= self._received_nonce:
            raise CurveError("a frame was sent again, or out of order")
        content = _open(nonce_and_box[8:], nonce_prefix + nonce, key)
        self._received_nonce = number
        return content


def _shared_key(public_key: bytes, secret_key: bytes) -> bytes:
    try:
        return bindings.crypto_box_beforenm(public_key, secret_key)
    except CryptoError as error:
        raise CurveError("a public key is not valid") from error


def _open(box: bytes, nonce: bytes, key: bytes) -> bytes:
    try:
        return bindings.crypto_box_open_easy_afternm(box, nonce, key)
    except CryptoError as error:
        raise CurveError("a frame was changed, or was made with another key") from error
