"""The [opcua] and [mqtt] tables of station.toml."""

import ipaddress
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from msgspec import Meta, field

from surfgrade.analysis.errors import InputError, blaming
from surfgrade.daemon.config.values import Anchor, Table, Text
from surfgrade.daemon.process.link import StationError
from surfgrade.protocols.commands import Label
from surfgrade.protocols.endpoints import HOST

if TYPE_CHECKING:
    import ssl

PASSWORD_VARIABLE = "SURFGRADE_MQTT_PASSWORD"


class OpcuaConfig(Table):
    host: Text = HOST
    port: Annotated[int, Meta(ge=1024, le=65535)] | None = None
    certificate: Text | None = None
    private_key: Text | None = None
    trusted: list[Text] = field(default_factory=list)
    read_only: list[Text] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not _is_address(self.host):
            raise ValueError('host: give one of this machine\'s IP addresses, or "0.0.0.0" for all')
        parts = (self.certificate, self.private_key, self.trusted or self.read_only)
        if not all(parts) and (any(parts) or not _is_loopback(self.host)):
            who = "a secure server" if any(parts) else f"a server on {self.host}"
            raise ValueError(f"{who} needs certificate, private_key and its clients in trusted")

    def anchor(self, anchored: Anchor) -> None:
        self.certificate = self.certificate and anchored(self.certificate)
        self.private_key = self.private_key and anchored(self.private_key)
        self.trusted = [*map(anchored, self.trusted)]
        self.read_only = [*map(anchored, self.read_only)]

    def check(self) -> None:
        """Raises StationError if the service could not work."""
        _need("asyncua", "opcua")
        if self.certificate:
            from surfgrade.daemon.plant.certificates import Certificates

            try:
                Certificates(self.certificate, self.private_key or "", self.trusted, self.read_only)
            except InputError as error:
                raise StationError(f"[opcua] {error}") from error


class MqttConfig(Table):
    host: Text
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    topic: Label | None = None
    client_id: Label | None = None
    tls: bool | None = None
    ca_file: Text | None = None
    certificate: Text | None = None
    private_key: Text | None = None
    username: Label | None = None
    password_file: Text | None = None

    def __post_init__(self) -> None:
        if not (_is_address(self.host) or re.fullmatch(r"(?a)([\w-]{1,63}(\.|\Z))+", self.host)):
            raise ValueError("host: give a name or an IP address alone, and the port as `port`")
        if self.topic and not re.fullmatch(r"(?!\$)[^/+#]+(/[^/+#]+)*", self.topic):
            raise ValueError("topic: it cannot start with $, or hold +, # or an empty level")
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs its certificate")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.tls is False and (self.ca_file or self.certificate):
            raise ValueError("with tls = false, no certificate would be used")
        if self.tls is False and self.username and not _is_loopback(self.host):
            raise ValueError(f"with tls = false, the login would travel to {self.host} in clear")

    @property
    def uses_tls(self) -> bool:
        by_default = bool(self.ca_file or self.certificate) or not _is_loopback(self.host)
        return by_default if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    def topic_for(self, station: str) -> str:
        """Escaped, a name is one level, with no wildcard and nothing that a broker may refuse."""
        return self.topic or f"surfgrade/{quote(station, safe='')}"

    def password(self) -> str | None:
        if not self.password_file:
            return os.environ.get(PASSWORD_VARIABLE) if self.username else None
        with blaming(self.password_file):
            try:
                lines = Path(self.password_file).read_text(encoding="utf-8-sig").splitlines()
            except UnicodeDecodeError:
                raise InputError("not UTF-8 text: save it as UTF-8") from None  # which quotes it
            if len(lines := [line for line in lines if line]) != 1:
                raise InputError("it must hold the password alone, on one line")
        return lines[0]

    def tls_context(self) -> "ssl.SSLContext | None":
        import ssl

        if not self.uses_tls:
            return None
        with blaming(self.ca_file or "the system's certificates"):
            context = ssl.create_default_context(cafile=self.ca_file)
        if self.certificate:
            with blaming(" with ".join(filter(None, (self.certificate, self.private_key)))):
                context.load_cert_chain(self.certificate, self.private_key, password="")
        return context

    def anchor(self, anchored: Anchor) -> None:
        for name in ("ca_file", "certificate", "private_key", "password_file"):
            if path := getattr(self, name):
                setattr(self, name, anchored(path))

    def check(self) -> None:
        """Raises StationError if the service could not work."""
        _need("paho", "mqtt")
        try:
            self.password()
            self.tls_context()
        except InputError as error:
            raise StationError(f"[mqtt] {error}") from error


def _need(module: str, extra: str) -> None:
    if not find_spec(module):
        raise StationError(f"[{extra}] needs an extra: pip install 'surfgrade[{extra}]'")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host == "localhost"
