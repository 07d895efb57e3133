"""The parts of a sample's page and of a lot's report that show why it failed."""

from litestar import MediaType, Response, Router, get
from litestar.di import NamedDependency

from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.index_queries import SampleFilter
from surfgrade.daemon.web import comparison
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.detail import record_of
from surfgrade.daemon.web.parameters import Acquisition, LotQuery, query_of
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.rendering import Page, render
from surfgrade.protocols.events import FailedEvent

_MOST_FAILS_NAMED = 10


@get("/parts/why/{acquisition:str}", sync_to_thread=True)
def why_sample(request: DashboardRequest, acquisition: Acquisition) -> Page:
    """What decided a sample's verdict, beside a typical good sample."""
    record = record_of(request.dashboard.data, acquisition)
    event = record.current
    if isinstance(event, FailedEvent):
        raise Problem(404, f"sample {event.sample_id} was not measured")
    good = comparison.typical_good(request.dashboard, event)
    rows = comparison.differences(event, good)
    return render(request, "why.html", result=record.result, event=event, good=good, rows=rows)


@get("/parts/why/{acquisition:str}/beside/{other:str}", sync_to_thread=True)
def why_pictures(request: DashboardRequest, acquisition: Acquisition, other: Acquisition) -> Page:
    """The pictures of both samples. The status is 202 while they are being drawn."""
    dashboard = request.dashboard
    records = [record_of(dashboard.data, each) for each in dict.fromkeys((acquisition, other))]
    if isinstance(records[0].current, FailedEvent):
        raise Problem(404, f"sample {records[0].result.sample_id} was not measured")
    drawn = comparison.side_by_side(dashboard, records)
    if drawn is None:
        return Response(b"", status_code=202, media_type=MediaType.HTML)
    sides = [(record.result, pictures) for record, pictures in zip(records, drawn, strict=True)]
    return render(request, "why_pictures.html", sides=sides)


@get("/parts/why-lot", dependencies=query_of(LotQuery), sync_to_thread=True)
def why_lot(request: DashboardRequest, asked: NamedDependency[LotQuery]) -> Page:
    """A lot's last fails with their reasons, and the very last beside a typical good sample."""
    index = request.dashboard.index
    only = SampleFilter(lot=asked.lot, outcome="fail")
    fails = index_queries.newest_results(index, only, _MOST_FAILS_NAMED)
    count = index_queries.count_samples(index, only)
    return render(request, "why_lot.html", fails=fails, count=count)


ROUTER = Router("/", route_handlers=[why_sample, why_pictures, why_lot], include_in_schema=False)
