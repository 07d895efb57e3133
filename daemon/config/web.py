"""The [web] table of station.toml."""

from __future__ import annotations

from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, field

from surfgrade.daemon.config.addresses import is_ip_address, is_loopback
from surfgrade.daemon.config.users import Users
from surfgrade.daemon.config.values import Anchor, Table, Text
from surfgrade.daemon.process.link import StationError
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import ssl
else:
    ssl = lazy_module("ssl")

HostName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9._-]{1,253}\Z")]


class WebConfig(Table):
    """Where the dashboard listens. With a certificate, it uses TLS and asks for a login."""

    enabled: bool = True
    """Whether the station serves the dashboard."""
    host: Text = "127.0.0.1"
    """The IP address on which the dashboard listens. Any address other than loopback needs a
    certificate and a user."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """The dashboard's TCP port. By default it is the station's `port` plus 3. While another
    program uses it, the `web` alarm is active and the station keeps trying."""
    certificate: Text | None = None
    """The dashboard's certificate, as a PEM file. It turns on TLS and the login, on any address.
    A renewed file is used for new connections without a restart."""
    key: Text | None = None
    """The certificate's private key, as a PEM file without a passphrase."""
    names: list[HostName] = field(default_factory=list)
    """The DNS names by which browsers reach the dashboard, besides `localhost` and this
    computer's host name. Requests for other names are refused."""

    def __post_init__(self) -> None:
        if not is_ip_address(self.host):
            raise ValueError(
                "host must be an IP address, such as 127.0.0.1 or 0.0.0.0; DNS names go in names"
            )
        if self.key and not self.certificate:
            raise ValueError("key needs a certificate")

    def anchor(self, anchored: Anchor) -> None:
        """Make the table's paths absolute."""
        self.certificate = self.certificate and anchored(self.certificate)
        self.key = self.key and anchored(self.key)

    def url(self, default_port: int) -> str:
        """The address at which a browser finds the dashboard."""
        address = ip_address(self.host)
        if self.names:
            host = self.names[0]
        elif address.is_unspecified:
            host = "localhost"
        elif address.version == 6:
            host = f"[{address}]"
        else:
            host = self.host
        scheme = "https" if self.certificate else "http"
        return f"{scheme}://{host}:{self.port or default_port}/"

    def check(self, data: Path) -> None:
        """Raise StationError if the dashboard could not work, or would be open to anyone."""
        if self.certificate:
            self.tls()
            if not Users(data).all():
                raise StationError("web: nobody could log in: run `surfgrade users add NAME`")
        elif self.names or not is_loopback(self.host):
            name = self.names[0] if self.names else self.host
            raise StationError(
                f"web: to be reached as {name}, the dashboard needs TLS and a login: "
                "set web.certificate and web.key, and run `surfgrade users add`"
            )

    def tls(self) -> ssl.SSLContext:
        """Load the certificate and its key. Raises StationError if they cannot be used."""
        assert self.certificate
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            cause = error.strerror
            if isinstance(error, ssl.SSLError):
                cause = "not a PEM certificate with its own key, or the key has a passphrase"
            raise StationError(f"web.certificate, web.key: {files}: {cause}") from error
        return context
