"""Turns any exception into an answer: a page for a browser, and `{"reason": …}` for a program."""

from typing import Any
from urllib.parse import urlencode

import structlog
from litestar import MediaType, Response
from litestar.exceptions import HTTPException, InternalServerException

from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store.export_rows import TooManySamples
from surfgrade.daemon.store.index import IndexNotReady
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.guard import AnyRequest
from surfgrade.daemon.web.problems import Problem, Refusal
from surfgrade.daemon.web.rendering import redirect, render

MOST_BODY_BYTES = 1 << 14
_DAY = "give a day such as 2027-03-14, with a year of four digits"
_TEXT = "give 1 to 200 characters on one line"
_ADVICE_FOR_FIELD = {"since": _DAY, "until": _DAY} | dict.fromkeys(
    ("line", "lot", "product", "sample_id", "grade", "panel_grade", "specimen", "q"), _TEXT
)
log = structlog.get_logger()


def respond_to_error(plain_request: AnyRequest, error: Exception) -> Response[Any]:
    """Answer a failed request. Only known visitors get a page, which shows the station's state."""
    request = DashboardRequest(plain_request.scope)
    problem = _as_problem(request, error)
    wants_page = "text/html" in request.headers.get("accept", "")
    if wants_page and problem.status == 401:
        wanted = f"{request.scope['path']}?{request.scope['query_string'].decode()}".rstrip("?")
        login = f"/login?{urlencode({'then': wanted})}"
        return redirect(login)
    response: Response[Any]
    if wants_page and request.visitor:
        response = render(request, "problem.html", problem=problem)
    else:
        response = Response(Refusal(problem.reason), media_type=MediaType.JSON)
    response.status_code = problem.status
    response.headers.update(problem.headers)
    return response


def _as_problem(request: DashboardRequest, error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, TooManySamples):
        return Problem(400, str(error))
    if isinstance(error, IndexNotReady):
        return Problem(503, str(error), {"Retry-After": "5"})
    if isinstance(error, HTTPException) and error.status_code < 500:
        return Problem(error.status_code, _reason_of(error), error.headers)
    if request.method == "POST" and isinstance(error, RecursionError | UnicodeError):
        return Problem(400, "malformed request: the body is not JSON that this address takes")
    if isinstance(error, InternalServerException) and not request.is_connected:
        return Problem(400, "the connection was closed before the request was complete")
    path = request.scope["path"]
    if isinstance(error, StationError):
        log.error("request failed", path=path, reason=str(error))
        return Problem(503, "a file of the station cannot be read: see the station's log")
    log.error("request failed", path=path, exc_info=error)
    return Problem(500, "the dashboard has an internal error: see the station's log")


def _reason_of(error: HTTPException) -> str:
    """Our words for a request that Litestar has refused."""
    if error.status_code == 404:
        return "there is no such page"
    if error.status_code == 413:
        return f"the body of a request may have at most {MOST_BODY_BYTES} bytes"
    if error.status_code != 400:
        return error.detail
    if not isinstance(error.extra, list):
        return f"malformed request: {error.detail}"
    faults = []
    for fault in error.extra:
        name = fault.get("key", "data")
        advice = _ADVICE_FOR_FIELD.get(name, fault["message"])
        faults.append(f"{'the body' if name == 'data' else name}: {advice}")
    return f"malformed request: {'; '.join(faults)}"
