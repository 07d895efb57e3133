"""The part of the HTTP API that only reads. Each docstring goes into the OpenAPI description."""

import re
from datetime import datetime

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery
from litestar.response import File, Stream
from msgspec import Struct

from surfgrade.analysis.report.explanation import Explanation
from surfgrade.daemon.maintenance.export import Selection, csv_blocks
from surfgrade.daemon.products.lots import LotReport, lot_report
from surfgrade.daemon.store import index_queries
from surfgrade.daemon.web import search
from surfgrade.daemon.web.dashboard import Dashboard, DashboardRequest
from surfgrade.daemon.web.detail import Detail, detail_of, record_of
from surfgrade.daemon.web.live import Live
from surfgrade.daemon.web.parameters import (
    Acquisition,
    ExportQuery,
    LiveQuery,
    LotPageQuery,
    SamplePageQuery,
    TrendQuery,
    query_of,
)
from surfgrade.daemon.web.pictures import Kind, Pictures
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.sample_pictures import pictures_of
from surfgrade.daemon.web.search import Found, Lots
from surfgrade.daemon.web.trends import Trend, trend

_SAMPLE = "/api/samples/{acquisition:str}"  # as text, so that a bad number is a 400 and no 404


class News(Struct, frozen=True):
    """The live view, and a version by which to wait for its next change."""

    version: str
    live: Live


@get("/api/live", dependencies=query_of(LiveQuery))
async def get_live(request: DashboardRequest, asked: NamedDependency[LiveQuery]) -> News:
    """Each line's latest results and progress, the alarms, and the station's status.

    With `after`, the answer comes as soon as anything changes, or else after 2 s.
    """
    version, live = await request.dashboard.monitor.after(asked.after)
    return News(version, live)


@get("/api/samples", dependencies=query_of(SamplePageQuery), sync_to_thread=True)
def search_samples(request: DashboardRequest, asked: NamedDependency[SamplePageQuery]) -> Found:
    """Samples in the order of sampling, each with the result of its last regrade."""
    request.dashboard.check_line(asked.line)
    return search.find_samples(request.dashboard.index, asked)


@get(
    "/api/samples.csv",
    dependencies=query_of(ExportQuery),
    media_type="text/csv",
    sync_to_thread=True,
)
def export_samples(request: DashboardRequest, asked: NamedDependency[ExportQuery]) -> Stream:
    """The samples that a search finds, with all their features."""
    dashboard = request.dashboard
    dashboard.check_line(asked.line)
    blocks = csv_blocks(dashboard.data, _selection(dashboard, asked), asked.decimal_comma)
    disposition = f'attachment; filename="{_csv_name(asked.lot)}"'
    return Stream(blocks, media_type="text/csv", headers={"Content-Disposition": disposition})


@get(_SAMPLE, sync_to_thread=True)
def get_sample(request: DashboardRequest, acquisition: Acquisition) -> Detail:
    """A sample's events, panel grades and raw files."""
    return detail_of(record_of(request.dashboard.data, acquisition))


@get(f"{_SAMPLE}/explanation", sync_to_thread=True)
def explain_sample(request: DashboardRequest, acquisition: Acquisition) -> Explanation:
    """The rule that gave a sample its grade, and its features among the model's grades."""
    dashboard = request.dashboard
    explanation = dashboard.models.explain(record_of(dashboard.data, acquisition).current)
    if not explanation:
        raise Problem(404, "no model judged this sample, or that model is no longer here")
    return explanation


@get(f"{_SAMPLE}/pictures/{{kind:str}}", sync_to_thread=True)
def draw_sample(
    request: DashboardRequest, acquisition: Acquisition, kind: FromPath[Kind]
) -> Pictures:
    """A sample's photos, or its surface: a heap's relief, or a tile's bands.

    `solid` gives a coarse grid of heights, and `faults` a refused photo with marks.
    The first request starts the drawing. Ask again until `is_ready` is true.
    """
    return pictures_of(request.dashboard, record_of(request.dashboard.data, acquisition), kind)


@get(f"{_SAMPLE}/files/{{name:path}}", media_type="application/octet-stream", sync_to_thread=True)
def get_raw_file(request: DashboardRequest, acquisition: Acquisition, name: FromPath[str]) -> File:
    """One of a sample's raw files, byte for byte."""
    record = record_of(request.dashboard.data, acquisition)
    detail = detail_of(record)
    name = name.removeprefix("/")
    if not record.folder or name not in (file.name for file in detail.files):
        raise Problem(404, detail.files_missing or "the sample has no such file")
    path = record.folder / name
    return File(path, filename=path.name, media_type="application/octet-stream")


@get("/api/trend", dependencies=query_of(TrendQuery), sync_to_thread=True)
def get_trend(request: DashboardRequest, asked: NamedDependency[TrendQuery]) -> Trend:
    """The score or a feature of one line and product, with the limits of an individuals chart."""
    dashboard = request.dashboard
    dashboard.check_line(asked.line)
    return trend(dashboard.index, asked, same_scores=dashboard.models.have_same_scores)


@get("/api/lots", dependencies=query_of(LotPageQuery), sync_to_thread=True)
def search_lots(request: DashboardRequest, asked: NamedDependency[LotPageQuery]) -> Lots:
    """Lots, each with a count of its outcomes."""
    return search.find_lots(request.dashboard.index, asked)


@get("/api/lots/report", sync_to_thread=True)
def get_lot_report(request: DashboardRequest, lot: FromQuery[str]) -> LotReport:
    """A lot's verdict, the limits that gave it, and what was changed afterwards."""
    report = lot_report(request.dashboard.data, lot)
    if not report:
        raise Problem(404, f"no sample belongs to lot {lot}")
    return report


def _selection(dashboard: Dashboard, asked: ExportQuery) -> Selection:
    only = search.sample_filter(dashboard.index, asked)
    if only == search.range_filter(asked):  # as `surfgrade export` chooses, without the index
        return Selection(asked.line, asked.lot, asked.product, asked.since, asked.until)
    with dashboard.index.complete():
        return Selection(acquisitions=index_queries.acquisitions(dashboard.index, only))


def _csv_name(lot: str | None) -> str:
    subject = f"lot-{re.sub(r'[^A-Za-z0-9._-]+', '_', lot.strip())[:80]}" if lot else "samples"
    return f"{subject}-{datetime.now():%F-%H%M}.csv"


HANDLERS = [
    get_live,
    search_samples,
    export_samples,
    get_sample,
    explain_sample,
    draw_sample,
    get_raw_file,
    get_trend,
    search_lots,
    get_lot_report,
]
