"""The Ed25519 key with which a station signs the head of its chain of records."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import Head

if TYPE_CHECKING:
    from cryptography import exceptions
    from cryptography.hazmat.primitives.asymmetric import ed25519
else:
    exceptions = lazy_module("cryptography.exceptions")
    ed25519 = lazy_module("cryptography.hazmat.primitives.asymmetric.ed25519")

SIGNING_KEY = "keys/signing.json"  # in the data folder


class _KeyFile(Struct, frozen=True, forbid_unknown_fields=True):
    secret: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    format_version: Literal[1] = 1


class SigningKey:
    """A station's secret key. `public` is its public half, in hex. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        secret = bytes.fromhex(load_json(path, _KeyFile).secret)
        self._key = ed25519.Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw().hex()

    @classmethod
    def of_station(cls, data: Path) -> Self:
        """Read the key in a data folder. It is made if there is none."""
        path = data / SIGNING_KEY
        if not path.exists():
            with changing(path.parent):
                secret = ed25519.Ed25519PrivateKey.generate().private_bytes_raw()
                save_privately(path, _KeyFile(secret.hex()))
        check_closed(path)
        return cls(path)

    def sign(self, log_id: str, records: int, sha256: str) -> Head:
        """Return the signed head. Ed25519 gives the same signature for the same head each time."""
        signature = self._key.sign(_statement(log_id, records, sha256))
        return Head(log_id, records, sha256, self.public, signature.hex())


def is_signed(head: Head) -> bool:
    """Whether the head was signed by the key that it names."""
    try:
        key = ed25519.Ed25519PublicKey.from_public_bytes(bytes.fromhex(head.key))
        statement = _statement(head.log_id, head.records, head.sha256)
        key.verify(bytes.fromhex(head.signature), statement)
    except (exceptions.InvalidSignature, TypeError, ValueError):
        return False
    return True


def _statement(log_id: str, records: int, sha256: str) -> bytes:
    return f"surfgrade head 1 {log_id} {records}:{sha256}".encode()
