"""The checks that every request must pass: its Host, its origin, and who sent it."""

import base64
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from litestar import Request

from surfgrade.daemon.config.addresses import is_ip_address, is_loopback
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.web.logins import Logins, Visitor
from surfgrade.daemon.web.problems import Problem

AnyRequest = Request[Any, Any, Any]
LOCAL_VISITOR = Visitor(name=None, role="operate")  # everyone, on a dashboard without a login
_LONGEST_NAME = 200


class Guard:
    """Decides whether a request is served. Its checks raise Problem if it is not."""

    def __init__(self, config: Config) -> None:
        web = config.web
        self.logins = Logins(Path(config.data)) if web.certificate else None
        # Browsers share cookies between the ports of a host, so the name includes the port.
        self.cookie_name = f"__Host-surfgrade-{web.port or config.endpoints.web_port}"
        names = list(web.names)
        if self.logins:
            own_name = socket.gethostname()
            names += [own_name, f"{own_name}.local"]
        self._names = {name.lower().rstrip(".") for name in names}

    def check_source(self, request: AnyRequest) -> None:
        """Another site may link to a page. It may not make a browser do anything else here."""
        headers = request.headers
        host = headers.get("host", "")
        if not self._is_own_host(host):
            raise Problem(421, "this dashboard does not answer to that name: add it to web.names")
        if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
            return
        own_origin = f"{request.scope['scheme']}://{host}".lower()
        is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        is_own_origin = headers.get("origin", own_origin).lower() == own_origin
        if not (is_own_site and is_own_origin):
            raise Problem(403, "requests from other sites are refused")

    def identify(self, request: AnyRequest) -> Visitor:
        """Find the user by password or session cookie. It may be slow, so call it in a thread."""
        if not self.logins:
            return LOCAL_VISITOR
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            visitor = _by_basic_credentials(self.logins, credentials, address_of(request))
        else:
            visitor = self.logins.by_token(request.cookies.get(self.cookie_name, ""))
        if visitor:
            return visitor
        if "sec-fetch-site" in request.headers:
            # A browser gets no challenge, or it would open a dialog of its own over our page.
            raise Problem(401, "log in first")
        challenge = {"WWW-Authenticate": 'Basic realm="surfgrade", charset="UTF-8"'}
        raise Problem(401, "log in first", challenge)

    def _is_own_host(self, host: str) -> bool:
        """Anyone can point a DNS name at this computer, so only known names are accepted."""
        try:
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        except ValueError:
            return False
        if name in self._names or is_loopback(name):
            return True
        return self.logins is not None and is_ip_address(name)


def address_of(request: AnyRequest) -> str:
    """The IP address from which a request came."""
    return request.client.host if request.client else ""


def _by_basic_credentials(logins: Logins, credentials: str, address: str) -> Visitor | None:
    try:
        name, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return None
    return logins.by_password(name[:_LONGEST_NAME], password, address)
