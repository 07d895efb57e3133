"""The [web] table of station.toml."""

from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, field

from surfgrade.daemon.config.values import Anchor, Table, Text
from surfgrade.daemon.process.link import StationError

if TYPE_CHECKING:
    import ssl

HostName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9._-]{1,253}\Z")]


class WebConfig(Table):
    """With a certificate it speaks TLS and asks for a login, on any address."""

    enabled: bool = True
    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    certificate: Text | None = None
    key: Text | None = None
    names: list[HostName] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            ip_address(self.host)
        except ValueError:
            raise ValueError(
                "host must be an IP address, such as 127.0.0.1 or 0.0.0.0; DNS names go in names"
            ) from None
        if self.key and not self.certificate:
            raise ValueError("key needs a certificate")

    def anchor(self, anchored: Anchor) -> None:
        self.certificate = self.certificate and anchored(self.certificate)
        self.key = self.key and anchored(self.key)

    def url(self, default_port: int) -> str:
        """At which a browser finds it."""
        address = ip_address(self.host)
        host = f"[{address}]" if address.version == 6 else self.host
        host = next(iter(self.names), "localhost" if address.is_unspecified else host)
        return f"http{'s' * bool(self.certificate)}://{host}:{self.port or default_port}/"

    def check(self, data: Path) -> None:
        """Raises StationError if the service could not work."""
        from surfgrade.daemon.web.users import Users

        if not self.certificate:
            if self.names or not ip_address(self.host).is_loopback:
                raise StationError(
                    f"web: to be reached as {(self.names or [self.host])[0]}, the dashboard needs "
                    "TLS and a login: set web.certificate and web.key, and run "
                    "`surfgrade users add`"
                )
            return
        self.tls()
        if not Users(data).all():
            raise StationError("web: nobody could log in: run `surfgrade users add NAME`")

    def tls(self) -> "ssl.SSLContext":
        import ssl

        assert self.certificate
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            cause = (
                "not a PEM certificate with its own key, free of a passphrase"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise StationError(f"web.certificate, web.key: {files}: {cause}") from error
        return context
