"""The OPC UA server's own certificate, and those of the clients that it lets in."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from surfgrade.analysis.errors import InputError, naming_file

_WARN_BEFORE = timedelta(days=30)
_PEM = b"-----BEGIN"


@dataclass(frozen=True, slots=True)
class Peer:
    """A client that may connect."""

    name: str  # of its certificate's file
    may_trigger: bool


class Certificates:
    """Loads all the files at once, and raises InputError for one that cannot be used."""

    def __init__(
        self, certificate: str, private_key: str, trusted: Sequence[str], read_only: Sequence[str]
    ) -> None:
        self._files = {path: _certificate(path) for path in (certificate, *trusted, *read_only)}
        self.own = self._files[certificate]
        self.key = _key(private_key)
        with naming_file(certificate):
            if self.own.public_key() != self.key.public_key():
                raise InputError(f"it does not belong to {private_key}")
            self.application_uri = _application_uri(self.own)
        self.peers = {
            self._files[path]: Peer(Path(path).name, may_trigger=path not in read_only)
            for path in (*trusted, *read_only)
        }

    def expiry_warning(self, now: datetime) -> str | None:
        """The text of an alarm, if any certificate expires within 30 days."""
        path, first = min(self._files.items(), key=lambda item: item[1].not_valid_after_utc)
        if first.not_valid_after_utc - now > _WARN_BEFORE:
            return None
        day = first.not_valid_after_utc.date()
        return f"the OPC UA certificate {path} is valid only until {day}: replace it, and restart"


def is_valid_now(certificate: x509.Certificate) -> bool:
    """Whether today is within the certificate's dates."""
    return certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc


def _certificate(path: str) -> x509.Certificate:
    with naming_file(path):
        data = Path(path).read_bytes()
        load = x509.load_pem_x509_certificate if _PEM in data else x509.load_der_x509_certificate
        try:
            certificate = load(data)
        except ValueError as error:
            raise InputError("not a certificate in PEM or DER") from error
        key = certificate.public_key()
        if not (isinstance(key, rsa.RSAPublicKey) and 2048 <= key.key_size <= 4096):
            raise InputError("OPC UA needs an RSA key of 2048 to 4096 bits")
    return certificate


def _key(path: str) -> PrivateKeyTypes:
    with naming_file(path):
        data = Path(path).read_bytes()
        is_pem = _PEM in data
        load = serialization.load_pem_private_key if is_pem else serialization.load_der_private_key
        try:
            return load(data, None)
        except (TypeError, ValueError) as error:
            raise InputError("not a private key in PEM or DER, without a passphrase") from error


def _application_uri(certificate: x509.Certificate) -> str:
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                return uri
    raise InputError("OPC UA needs a URI in its subjectAltName")
