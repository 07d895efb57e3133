"""A route is a function of a visit and a typed request. Its types both check and describe it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.web.gallery import Gallery
from surfgrade.daemon.web.guard import Guard
from surfgrade.daemon.web.index import Index
from surfgrade.daemon.web.logins import Visitor
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.users import Role
from surfgrade.daemon.web.watcher import Watcher

JSON = "application/json"
_MOST_BODY_BYTES = 1 << 14
F = TypeVar("F", bound=Callable[..., object])


class Dashboard:
    def __init__(self, config: Config) -> None:
        self.config, self.data = config, Path(config.data)
        self.guard, self.gallery, self.index = Guard(config), Gallery(), Index(self.data)
        self.watcher = Watcher(config, self.index)


@dataclass(frozen=True, slots=True)
class Visit:
    at: Dashboard
    request: Request
    visitor: Visitor | None


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Any]
    needs: Role | None
    media_type: str

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler)

    async def answer(self, visit: Visit) -> Response:
        arguments = [visit, *([await self._asked(visit.request)] if "asked" in self.types else [])]
        if inspect.iscoroutinefunction(self.handler):
            made = await self.handler(*arguments)
        else:
            made = await run_in_threadpool(self.handler, *arguments)
        return made if isinstance(made, Response) else as_json(made)

    async def _asked(self, request: Request) -> object:
        try:
            if self.method == "POST":
                return msgspec.json.decode(await _body(request), type=self.types["asked"])
            given = {name: value for name, value in request.query_params.items() if value}
            return msgspec.convert(given | request.path_params, self.types["asked"], strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Problem(400, f"malformed request: {error}") from error


class Routes(list[Route]):
    def add(
        self, method: str, path: str, needs: Role | None = "watch", media_type: str = JSON
    ) -> Callable[[F], F]:
        def register(handler: F) -> F:
            self.append(Route(method, path, handler, needs, media_type))
            return handler

        return register


def as_json(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, media_type=JSON)


async def _body(request: Request) -> bytes:
    """No form can send JSON's media type, which stops other sites even in an old browser."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise Problem(415, f"send {JSON}")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_BODY_BYTES:
            raise Problem(413, f"a request may have {_MOST_BODY_BYTES} bytes")
    return body
