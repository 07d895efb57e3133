"""Runs the guard before any routing, so that it also covers addresses that do not exist."""

from urllib.parse import parse_qsl, urlencode

from litestar import Litestar
from litestar.concurrency import sync_to_thread
from litestar.datastructures import MutableScopeHeaders
from litestar.enums import ScopeType
from litestar.types import Message, Receive, Scope, Send

from surfgrade.daemon.web.dashboard import Dashboard, DashboardRequest
from surfgrade.daemon.web.error_responses import respond_to_error
from surfgrade.daemon.web.guard import LOCAL_VISITOR

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class GuardMiddleware:
    """Wraps the application. It checks each request, and adds the security headers to each answer.

    Where there is a login, every address needs it, except those that a browser uses to log in.
    """

    def __init__(self, app: Litestar, dashboard: Dashboard) -> None:
        self._app = app
        self._dashboard = dashboard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        scope = _normalised(scope)
        scope["state"] = {"dashboard": self._dashboard}
        request = DashboardRequest(scope)
        try:
            await self._admit(request)
        except Exception as error:
            response = respond_to_error(request, error).to_asgi_response(None, request)
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    async def _admit(self, request: DashboardRequest) -> None:
        guard = self._dashboard.guard
        guard.check_source(request)
        if not guard.logins:
            request.scope["state"]["visitor"] = LOCAL_VISITOR
        elif not _is_needed_to_log_in(request.scope["path"]):
            request.scope["state"]["visitor"] = await sync_to_thread(guard.identify, request)


def _is_needed_to_log_in(path: str) -> bool:
    return path in ("/login", "/api/session") or path.startswith("/static/")


def _normalised(scope: Scope) -> Scope:
    """A copy in which HEAD is GET, and a form's empty fields are left out of the query."""
    copy = scope.copy()
    if copy["type"] == ScopeType.HTTP and copy["method"] == "HEAD":
        copy["method"] = "GET"  # the server knows the real method, and leaves the body out
    copy["query_string"] = urlencode(parse_qsl(scope["query_string"].decode("latin-1"))).encode()
    return copy
