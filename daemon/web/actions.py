"""What the HTTP API does. Each docstring goes into the OpenAPI description."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct, structs
from starlette.responses import Response

from surfgrade.daemon.client.client import Client
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.web.detail import Detail, detail_of
from surfgrade.daemon.web.guard import address_of
from surfgrade.daemon.web.logins import Logins
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.routing import Routes, Visit, as_json
from surfgrade.daemon.web.search import Asked, Number
from surfgrade.daemon.web.users import MOST_PASSWORD
from surfgrade.protocols.commands import Label
from surfgrade.protocols.events import Line

_COOKIE_S = 400 * 86400  # the longest that browsers allow; it is we who end a session
routes = Routes()


class Capture(Asked, frozen=True, kw_only=True):
    line: Line
    sample_id: Label | None = None
    lot: Label | None = None
    product: Label | None = None
    reference: Annotated[bool, Meta(description="The reference artefact is in place")] = False


class Started(Struct, frozen=True):
    acquisition: int
    sample_id: str


class PanelGrade(Asked, frozen=True, kw_only=True):
    acquisition: Number
    grade: Annotated[Label | None, Meta(description="null withdraws it")]
    specimen: Label | None = None


class Credentials(Asked, frozen=True, kw_only=True):
    name: Label
    password: Annotated[str, Meta(max_length=MOST_PASSWORD)]


@routes.add("POST", "/api/captures", "operate")
def start_capture(visit: Visit, asked: Capture) -> Started:
    """Triggers a line.

    The sample can be asked for by its `acquisition` once it has a result. A refusal is a 409.
    """
    with _station(visit) as client:
        ticket = client.trigger(**structs.asdict(asked))
    visit.at.watcher.look_again()
    return Started(ticket.acquisition, ticket.sample_id)


@routes.add("POST", "/api/labels", "operate")
def enter_label(visit: Visit, asked: PanelGrade) -> Detail:
    """Enters the panel's grade for a sample."""
    name = detail_of(visit.at.data, asked.acquisition).result.sample_id
    with _station(visit) as client:
        client.label(name, (asked.grade or "").strip() or None, asked.specimen, asked.acquisition)
    return detail_of(visit.at.data, asked.acquisition)


@routes.add("POST", "/api/session", None)
def log_in(visit: Visit, asked: Credentials) -> Response:
    """Sets a session's cookie. A program can send its password with each request instead."""
    logins, address = _logins(visit), address_of(visit.request)
    response = as_json(visitor := logins.by_password(asked.name, asked.password, address))
    token = logins.open(str(visitor.name))
    response.set_cookie(visit.at.guard.cookie, token, _COOKIE_S, secure=True, httponly=True)
    return response


@routes.add("DELETE", "/api/session", None)
def log_out(visit: Visit) -> Response:
    """Ends the session."""
    _logins(visit).close(visit.request.cookies.get(visit.at.guard.cookie, ""))
    (response := as_json({})).delete_cookie(visit.at.guard.cookie, secure=True, httponly=True)
    return response


def _logins(visit: Visit) -> Logins:
    if not visit.at.guard.logins:
        raise Problem(404, "this dashboard has no login")
    return visit.at.guard.logins


@contextmanager
def _station(visit: Visit) -> Iterator[Client]:
    name = visit.visitor and visit.visitor.name
    try:
        with Client(visit.at.config, by=f"dashboard: {name or 'local user'}") as client:
            yield client
    except NoAnswer as error:
        reason = "the station did not answer: see whether it acted, before you try again"
        raise Problem(503, reason) from error
    except StationError as error:
        raise Problem(409, str(error)) from error
