"""The ASGI application: every route behind the guard, and every failure as a plain answer."""

from urllib.parse import urlencode

import structlog
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, RedirectResponse, Response

from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.web import actions, api, metrics, pages
from surfgrade.daemon.web.guard import HEADERS
from surfgrade.daemon.web.openapi import description
from surfgrade.daemon.web.problems import Problem, Refusal
from surfgrade.daemon.web.rendering import STATIC, render
from surfgrade.daemon.web.routing import Dashboard, Route, Routes, Visit, as_json
from surfgrade.daemon.web.search import Asked

_DESCRIBED = [*api.routes, *actions.routes, *metrics.routes]
_own = Routes()
log = structlog.get_logger()


class _Named(Asked, frozen=True, kw_only=True):
    name: str
    v: str = ""  # changes with the files, so that a browser may keep them


@_own.add("GET", "/api/openapi.json")
def _openapi(visit: Visit) -> object:
    guard = visit.at.guard
    return description(_DESCRIBED, guard.cookie if guard.logins else None)


@_own.add("GET", "/static/{name}", None)
async def _static(visit: Visit, asked: _Named) -> Response:
    if asked.name not in STATIC:
        raise Problem(404, "there is no such page")
    return FileResponse(STATIC[asked.name], headers={"Cache-Control": "max-age=86400, immutable"})


def application(dashboard: Dashboard) -> Starlette:
    async def unrouted(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)

        async def refuse(visit: Visit) -> Response:
            reason = "there is no such page" if error.status_code == 404 else error.detail
            raise Problem(error.status_code, reason, error.headers)

        return await _serve(dashboard, request, Route("GET", "", refuse, "watch", ""))

    def served(route: Route) -> routing.Route:
        async def serve(request: Request) -> Response:
            return await _serve(dashboard, request, route)

        return routing.Route(route.path, serve, methods=[route.method])

    routes = [served(route) for route in (*pages.routes, *_DESCRIBED, *_own)]
    app = Starlette(routes=routes, exception_handlers={HTTPException: unrouted})
    app.router.redirect_slashes = False
    return app


async def _serve(dashboard: Dashboard, request: Request, route: Route) -> Response:
    visit = Visit(dashboard, request, None)
    try:
        dashboard.guard.check_source(request)
        visit = Visit(dashboard, request, await dashboard.guard.admit(request, route.needs))
        response = await route.answer(visit)
    except Problem as problem:
        response = _refusal(visit, problem)
    except ClientDisconnect:
        response = Response(status_code=400)
    except StationError as error:
        log.error("request failed", path=request.scope["path"], reason=str(error))
        response = _refusal(
            visit, Problem(503, "a file of the station cannot be read: see its log")
        )
    except Exception:
        log.exception("request failed", path=request.scope["path"])
        response = _refusal(visit, Problem(500, "the dashboard met a fault: see the station's log"))
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refusal(visit: Visit, problem: Problem) -> Response:
    """A stranger gets no page, since a page tells how the station is."""
    request = visit.request
    wants_page = "text/html" in request.headers.get("accept", "")
    if wants_page and problem.status == 401:
        then = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(f"/login?{urlencode({'then': then})}", 303)
    if wants_page and visit.visitor:
        response: Response = render(visit, "problem.html", problem.status, problem=problem)
    else:
        response = as_json(Refusal(problem.reason), problem.status)
    response.headers.update(problem.headers or {})
    return response
