"""What every request passes first: its Host, its origin, and who sent it."""

import base64
import socket
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.web.logins import Logins, Visitor
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.users import Role

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, config: Config) -> None:
        web, own = config.web, socket.gethostname()
        self.logins = Logins(Path(config.data)) if web.certificate else None
        # Browsers share cookies between the ports of a host.
        self.cookie = f"__Host-surfgrade-{web.port or config.endpoints.web_port}"
        names = ["localhost", *web.names, *([own, f"{own}.local"] if self.logins else [])]
        self._names = {name.lower().rstrip(".") for name in names}

    def check_source(self, request: Request) -> None:
        """Another site may link to a page, and can make a browser do nothing else here."""
        headers = request.headers
        if not self._is_ours(host := headers.get("host", "")):
            raise Problem(421, "this dashboard does not go by that name: see web.names")
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        own = f"{request.scope['scheme']}://{host}"
        if not is_link and (
            headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
            or headers.get("origin", own).lower() != own.lower()
        ):
            raise Problem(403, "requests from other sites are refused")

    async def admit(self, request: Request, needs: Role | None) -> Visitor | None:
        if not self.logins:
            return Visitor(None, "operate")
        if not needs:
            return None
        visitor = await run_in_threadpool(self._identify, self.logins, request)
        if not visitor:
            # On this challenge, a browser would open a dialog of its own over our page.
            challenge = {"WWW-Authenticate": 'Basic realm="surfgrade", charset="UTF-8"'}
            is_browser = "sec-fetch-site" in request.headers
            raise Problem(401, "log in first", None if is_browser else challenge)
        if needs == "operate" != visitor.role:
            raise Problem(403, f"{visitor.name} may only watch")
        return visitor

    def _identify(self, logins: Logins, request: Request) -> Visitor | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            return logins.by_token(request.cookies.get(self.cookie, ""))
        try:
            name, _, password = base64.b64decode(given).decode().partition(":")
        except ValueError:
            return None
        return logins.by_password(name[:200], password, address_of(request))

    def _is_ours(self, host: str) -> bool:
        """A name could be anyone's, pointed at us. An address cannot."""
        try:
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
            return name in self._names or ip_address(name).is_loopback or bool(self.logins)
        except ValueError:
            return False


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""
