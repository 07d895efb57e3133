"""The [opcua] and [mqtt] tables of station.toml."""

from __future__ import annotations

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

from msgspec import Meta, field

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.addresses import is_ip_address, is_loopback
from surfgrade.daemon.config.values import Anchor, Table, Text
from surfgrade.daemon.process.link import StationError
from surfgrade.lazy import lazy_module
from surfgrade.protocols.commands import Label
from surfgrade.protocols.endpoints import HOST

if TYPE_CHECKING:
    import ssl

    from surfgrade.daemon.config import certificates
else:
    ssl = lazy_module("ssl")
    certificates = lazy_module("surfgrade.daemon.config.certificates")  # it needs the extra

PASSWORD_VARIABLE = "SURFGRADE_MQTT_PASSWORD"


class OpcuaConfig(Table):
    """Where the OPC UA server listens, and which clients it admits."""

    host: Text = HOST
    """The IP address on which the server listens, or `"0.0.0.0"` for all addresses. Any address
    other than loopback needs certificates."""
    port: Annotated[int, Meta(ge=1024, le=65535)] | None = None
    """The server's TCP port. By default it is the station's `port` plus 4."""
    certificate: Text | None = None
    """The server's certificate, as a PEM or DER file, with an RSA key."""
    private_key: Text | None = None
    """The certificate's private key, as a PEM or DER file without a passphrase."""
    trusted: list[Text] = field(default_factory=list)
    """The certificate files of the clients that may read and trigger."""
    read_only: list[Text] = field(default_factory=list)
    """The certificate files of the clients that may only read."""

    def __post_init__(self) -> None:
        if not is_ip_address(self.host):
            raise ValueError('host: give one of this machine\'s IP addresses, or "0.0.0.0" for all')
        parts = (self.certificate, self.private_key, self.trusted or self.read_only)
        if not all(parts) and (any(parts) or not is_loopback(self.host)):
            who = "a secure server" if any(parts) else f"a server on {self.host}"
            raise ValueError(f"{who} needs certificate, private_key and its clients in trusted")

    def anchor(self, anchored: Anchor) -> None:
        """Make the table's paths absolute."""
        self.certificate = self.certificate and anchored(self.certificate)
        self.private_key = self.private_key and anchored(self.private_key)
        self.trusted = [*map(anchored, self.trusted)]
        self.read_only = [*map(anchored, self.read_only)]

    def check(self) -> None:
        """Raise StationError if the link could not work."""
        _require_extra("asyncua", "opcua")
        try:
            self.load_certificates()
        except InputError as error:
            raise StationError(f"[opcua] {error}") from error

    def load_certificates(self) -> certificates.Certificates | None:
        """The server's and the clients' certificates. None for a server without security."""
        if not self.certificate or not self.private_key:
            return None
        return certificates.Certificates(
            self.certificate, self.private_key, trusted=self.trusted, read_only=self.read_only
        )


class MqttConfig(Table):
    """The MQTT broker to publish to, and how to log in to it."""

    host: Text
    """The broker's name or IP address."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """The broker's TCP port. By default it is 8883 with TLS, and 1883 without."""
    topic: Label | None = None
    """The part of the topics before `/events` and `/status`. By default it is `surfgrade/NAME`,
    where NAME is the station's name."""
    client_id: Label | None = None
    """The MQTT client id. By default it is `surfgrade` and the start of the station's `log_id`."""
    tls: bool | None = None
    """Whether the connection uses TLS. By default it does, except to a loopback address when no
    certificate is given. The broker's certificate and name are always checked. `false` with a
    `username` is allowed only on loopback."""
    ca_file: Text | None = None
    """A PEM file with the authority that signed the broker's certificate. By default, the
    system's authorities are trusted."""
    certificate: Text | None = None
    """The station's own certificate, as a PEM file, if the broker asks for one."""
    private_key: Text | None = None
    """The private key of that certificate, as a PEM file."""
    username: Label | None = None
    """The name with which the station logs in to the broker."""
    password_file: Text | None = None
    """A file that holds the password. It is read at each connection. Without it, the password
    comes from the variable `SURFGRADE_MQTT_PASSWORD`."""
    protocol: Literal["5", "3.1.1"] | None = None
    """The version of MQTT. By default it is 5, or 3.1.1 if the broker answers that it does not
    support 5."""
    read_back: bool = True
    """Only for MQTT 3.1.1: whether a message counts as delivered only after the broker has sent it
    back. With `false`, events that the broker discards are lost without an alarm."""

    def __post_init__(self) -> None:
        if not (is_ip_address(self.host) or re.fullmatch(r"(?a)([\w-]{1,63}(\.|\Z))+", self.host)):
            raise ValueError("host: give a name or an IP address alone, and the port as `port`")
        if self.topic and not re.fullmatch(r"(?!\$)[^/+#]+(/[^/+#]+)*", self.topic):
            raise ValueError("topic: it cannot start with $, or hold +, # or an empty level")
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs its certificate")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.tls is False and (self.ca_file or self.certificate):
            raise ValueError("with tls = false, no certificate would be used")
        if self.tls is False and self.username and not is_loopback(self.host):
            raise ValueError(f"with tls = false, the login would travel to {self.host} in clear")

    @property
    def uses_tls(self) -> bool:
        """By default TLS is used, except to this computer when no certificate is given."""
        by_default = bool(self.ca_file or self.certificate) or not is_loopback(self.host)
        return by_default if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        """The broker's host and port."""
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    def topic_for(self, station: str) -> str:
        """The start of the topics. The name is escaped, so it is one level with no wildcard."""
        return self.topic or f"surfgrade/{quote(station, safe='')}"

    def password(self) -> str | None:
        """Read the password from its file, or else from the environment."""
        if not self.password_file:
            return os.environ.get(PASSWORD_VARIABLE) if self.username else None
        with naming_file(self.password_file):
            try:
                lines = Path(self.password_file).read_text(encoding="utf-8-sig").splitlines()
            except UnicodeDecodeError:
                # The original error is dropped, because it quotes a part of the password.
                raise InputError("not UTF-8 text: save it as UTF-8") from None
            lines = [line for line in lines if line]
            if len(lines) != 1:
                raise InputError("it must hold the password alone, on one line")
        return lines[0]

    def tls_context(self) -> ssl.SSLContext | None:
        """Load the certificates for the connection. None if it does not use TLS."""
        if not self.uses_tls:
            return None
        with naming_file(self.ca_file or "the system's certificates"):
            context = ssl.create_default_context(cafile=self.ca_file)
        # From Python 3.13 on, the default refuses an authority that has no key usage extension,
        # as OpenSSL makes them. Signatures, dates and the broker's name are checked without it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.certificate:
            with naming_file(" with ".join(filter(None, (self.certificate, self.private_key)))):
                context.load_cert_chain(self.certificate, self.private_key, password="")
        return context

    def anchor(self, anchored: Anchor) -> None:
        """Make the table's paths absolute."""
        for name in ("ca_file", "certificate", "private_key", "password_file"):
            if path := getattr(self, name):
                setattr(self, name, anchored(path))

    def check(self) -> None:
        """Raise StationError if the link could not work."""
        _require_extra("paho", "mqtt")
        try:
            self.password()
            self.tls_context()
        except InputError as error:
            raise StationError(f"[mqtt] {error}") from error


def _require_extra(module: str, extra: str) -> None:
    if not find_spec(module):
        raise StationError(f"[{extra}] needs an extra: pip install 'surfgrade[{extra}]'")
