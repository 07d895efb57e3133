"""The part of the HTTP API that changes something. Each docstring goes into its description."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from litestar import Response, delete, post
from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import JSONBody
from msgspec import Meta, Struct

from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.users import LONGEST_PASSWORD
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.web.captures import Capture, Started
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.detail import Detail, detail_of, record_of
from surfgrade.daemon.web.guard import address_of
from surfgrade.daemon.web.logins import Logins, Visitor
from surfgrade.daemon.web.panel_grades import known_grades
from surfgrade.daemon.web.parameters import LARGEST_NUMBER
from surfgrade.daemon.web.problems import Problem
from surfgrade.protocols.commands import Label

Connection = ASGIConnection[Any, Any, Any, Any]
_COOKIE_S = 400 * 86400  # the longest that browsers allow; the dashboard ends a session itself
_ENTRIES_SEEN = "How many `labels` the sample had when you read it. If that has changed: 409"
_PANELLIST = "Whose own grade this is. It is combined with those of the other panellists"
_one_label_at_a_time = threading.Lock()


class PanelGrade(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The panel's grade for one sample."""

    acquisition: Annotated[int, Meta(ge=0, le=LARGEST_NUMBER)]
    grade: Annotated[Label | None, Meta(description="null withdraws it")]
    specimen: Label | None = None
    entries_seen: Annotated[int | None, Meta(description=_ENTRIES_SEEN)] = None
    panellist: Annotated[Label | None, Meta(description=_PANELLIST)] = None
    is_new_grade: Annotated[bool, Meta(description="The product is to get a further grade")] = False


class Credentials(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A user's name and password."""

    name: Label
    password: Annotated[str, Meta(max_length=LONGEST_PASSWORD)]


async def needs_operator(connection: Connection, _: BaseRouteHandler) -> None:
    """Refuses a visitor who may only watch."""
    visitor = DashboardRequest(connection.scope).visitor
    assert visitor
    if not visitor.may_operate:
        raise Problem(403, f"{visitor.name} may only watch")


async def needs_engineer(connection: Connection, _: BaseRouteHandler) -> None:
    """The dashboard sends commands with the station's own key, so it must check the role itself."""
    request = DashboardRequest(connection.scope)
    assert request.visitor
    if not await sync_to_thread(request.may_configure):
        who = request.visitor.name or "this account of the station's computer"
        raise Problem(403, f"this needs the role engineer, which {who} does not have")


async def needs_json(connection: Connection, _: BaseRouteHandler) -> None:
    """An HTML form cannot send this media type. That stops other sites even in an old browser."""
    media_type, _parameters = DashboardRequest(connection.scope).content_type
    if media_type.lower() != "application/json":
        raise Problem(415, "send the body as application/json")


@post("/api/captures", guards=[needs_operator, needs_json], status_code=200, sync_to_thread=True)
def start_capture(request: DashboardRequest, data: JSONBody[Capture]) -> Started:
    """Triggers a line. It needs the role `operate`.

    Once the sample has a result, ask for it by its `acquisition`. A refusal has the status 409.
    """
    dashboard = request.dashboard
    if unknown := dashboard.config.unknown_line(data.line):
        raise Problem(400, unknown)

    def trigger() -> Started:
        with station_client(request) as client:
            ticket = client.trigger(
                data.line,
                sample_id=data.sample_id,
                lot=data.lot,
                product=data.product,
                reference=data.reference,
            )
        return Started(ticket.acquisition, ticket.sample_id)

    started = dashboard.captures.start_once(data, trigger)
    dashboard.monitor.poll_soon()
    return started


@post("/api/labels", guards=[needs_operator, needs_json], status_code=200, sync_to_thread=True)
def enter_label(request: DashboardRequest, data: JSONBody[PanelGrade]) -> Detail:
    """Enters the panel's grade for a sample. It needs the role `operate`."""
    dashboard = request.dashboard
    with _one_label_at_a_time:
        record = record_of(dashboard.data, data.acquisition)
        result = record.result
        if data.entries_seen not in (None, len(record.labels)):
            now = result.panel_grade or "withdrawn"
            reason = f"someone has changed this grade meanwhile (now: {now}): reload the page"
            raise Problem(409, reason)
        grade = (data.grade or "").strip() or None
        if grade:
            known = known_grades(dashboard, result.line, result.product, result.model)
            grade = known.spelling_of(grade, is_new=data.is_new_grade)
        with station_client(request) as client:
            client.label(result.sample_id, grade, data.specimen, data.acquisition, data.panellist)
    return detail_of(record_of(dashboard.data, data.acquisition))


@post("/api/session", guards=[needs_json], status_code=200, security=[{}], sync_to_thread=True)
def log_in(request: DashboardRequest, data: JSONBody[Credentials]) -> Response[Visitor]:
    """Sets a session's cookie. A program can send its password with each request instead."""
    logins = _logins(request)
    visitor = logins.by_password(data.name, data.password, address_of(request))
    response = Response(visitor)
    token = logins.open(str(visitor.name))
    cookie_name = request.dashboard.guard.cookie_name
    response.set_cookie(cookie_name, token, max_age=_COOKIE_S, secure=True, httponly=True)
    return response


@delete("/api/session", status_code=200, security=[{}], sync_to_thread=True)
def log_out(request: DashboardRequest) -> Response[dict[str, str]]:
    """Ends the session."""
    cookie_name = request.dashboard.guard.cookie_name
    _logins(request).close(request.cookies.get(cookie_name, ""))
    response: Response[dict[str, str]] = Response({})
    response.set_cookie(cookie_name, "", max_age=0, secure=True, httponly=True)
    return response


def _logins(request: DashboardRequest) -> Logins:
    logins = request.dashboard.guard.logins
    if not logins:
        raise Problem(404, "this dashboard has no login")
    return logins


def sender_of(request: DashboardRequest) -> str:
    """The name under which the visitor's changes are recorded."""
    name = request.visitor.name if request.visitor else None
    return f"dashboard: {name or 'local user'}"


@contextmanager
def station_client(request: DashboardRequest) -> Iterator[Client]:
    """A client that sends commands in the visitor's name, and turns refusals into Problems."""
    try:
        with Client(request.dashboard.config, by=sender_of(request)) as client:
            yield client
    except NoAnswer as error:
        reason = "the station did not answer: check whether it has acted before you try again"
        raise Problem(503, reason) from error
    except StationError as error:
        raise Problem(409, str(error)) from error


HANDLERS = [start_capture, enter_label, log_in, log_out]
