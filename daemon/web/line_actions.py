"""The HTTP API for lines and notices. Each docstring goes into its description."""

from typing import Annotated

from litestar import post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from surfgrade.daemon.config.destinations import DEFAULT_TOPICS, DestinationFile, Topic
from surfgrade.daemon.plant.notices.adding import new_entry
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.product_actions import FOR_ENGINEERS, Done, engineer_client
from surfgrade.protocols.commands import Label, NoteDestination


class LineName(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names a line."""

    line: Label


class NextSamples(LineName, frozen=True, kw_only=True):
    """The lot and product of a line's next samples."""

    lot: Label | None = None
    product: Annotated[Label | None, Meta(description="null is the one in station.toml")] = None


class HoldRequest(LineName, frozen=True, kw_only=True):
    """A line to hold, and why."""

    reason: Label | None = None


class Interval(LineName, frozen=True, kw_only=True):
    """The time between a line's scheduled samples."""

    every_min: Annotated[float | None, Meta(description="null ends the schedule")]


class MatBars(LineName, frozen=True, kw_only=True):
    """The measured lengths of the two bars on a rig's mat."""

    x_mm: float
    y_mm: float


class DestinationName(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names a destination of notices."""

    name: Label


class NewDestination(DestinationName, frozen=True, kw_only=True):
    """A destination of notices."""

    url: Annotated[str, Meta(max_length=2000, description="An Apprise URL, or a webhook")]
    topics: tuple[Topic, ...] = DEFAULT_TOPICS


@post("/api/lines/changeover", **FOR_ENGINEERS)
def change_over(request: DashboardRequest, data: JSONBody[NextSamples]) -> Done:
    """Sets a line's current lot and product. It needs the role `engineer`."""
    with engineer_client(request) as client:
        client.changeover(data.line, data.lot, data.product)
    return Done()


@post("/api/lines/hold", **FOR_ENGINEERS)
def hold(request: DashboardRequest, data: JSONBody[HoldRequest]) -> Done:
    """Has a line refuse triggers until it is released. It needs the role `engineer`."""
    with engineer_client(request) as client:
        return Done(samples=client.hold(data.line, data.reason))


@post("/api/lines/release", **FOR_ENGINEERS)
def release(request: DashboardRequest, data: JSONBody[LineName]) -> Done:
    """Ends a line's hold. It needs the role `engineer`."""
    with engineer_client(request) as client:
        client.release(data.line)
    return Done()


@post("/api/lines/cancel", **FOR_ENGINEERS)
def cancel(request: DashboardRequest, data: JSONBody[LineName]) -> Done:
    """Ends a line's capture and its waiting triggers. It needs the role `engineer`."""
    with engineer_client(request) as client:
        count = client.cancel(data.line)
    if not count:
        raise Problem(409, "no sample is waiting or being captured, so nothing was cancelled")
    return Done(samples=count)


@post("/api/lines/retry", **FOR_ENGINEERS)
def retry(request: DashboardRequest, data: JSONBody[LineName]) -> Done:
    """Measures the samples that failed through no fault of theirs. It needs the role `engineer`."""
    with engineer_client(request) as client:
        count = client.retry(data.line)
    if not count:
        raise Problem(409, "no sample has failed in a way that another try could fix")
    return Done(samples=count)


@post("/api/lines/schedule", **FOR_ENGINEERS)
def set_schedule(request: DashboardRequest, data: JSONBody[Interval]) -> Done:
    """Sets a line's `every_min`, unless station.toml does. It needs the role `engineer`."""
    with engineer_client(request) as client:
        client.set_schedule(data.line, data.every_min)
    return Done()


@post("/api/lines/mat", **FOR_ENGINEERS)
def set_mat_bars(request: DashboardRequest, data: JSONBody[MatBars]) -> Done:
    """Sets a rig's `mat_bars_mm`, unless station.toml does. It needs the role `engineer`."""
    with engineer_client(request) as client:
        client.set_mat_bars(data.line, (data.x_mm, data.y_mm))
    return Done()


@post("/api/notices", **FOR_ENGINEERS)
def add_destination(request: DashboardRequest, data: JSONBody[NewDestination]) -> Done:
    """Adds a destination of notices. It needs the role `engineer`."""
    destinations = DestinationFile(request.dashboard.data)
    with engineer_client(request) as client:
        entry = new_entry(data.name, data.url, topics=data.topics)
        name = entry.destination.name
        if any(each.destination.name == name for each in destinations.entries()):
            raise Problem(409, f"there is already a destination {name}: remove it first")
        client.send_for_dashboard(NoteDestination(name, "added", by=client.by))
        destinations.add(entry)
    return Done()


@post("/api/notices/remove", **FOR_ENGINEERS)
def remove_destination(request: DashboardRequest, data: JSONBody[DestinationName]) -> Done:
    """Removes a destination of notices. It needs the role `engineer`."""
    destinations = DestinationFile(request.dashboard.data)
    with engineer_client(request) as client:
        (entry,) = destinations.named(data.name)
        client.send_for_dashboard(NoteDestination(entry.destination.name, "removed", by=client.by))
        destinations.remove(data.name)
    return Done()


@post("/api/notices/test", **FOR_ENGINEERS)
def send_test_notice(request: DashboardRequest, data: JSONBody[DestinationName]) -> Done:
    """Has the station send a test to a destination. It needs the role `engineer`."""
    with engineer_client(request) as client:
        client.test_notices(data.name)
    return Done()


HANDLERS = [
    *(change_over, hold, release, cancel, retry, set_schedule, set_mat_bars),
    *(add_destination, remove_destination, send_test_notice),
]
