"""The pages. Each shows what the API would answer."""

import re
from dataclasses import dataclass

from litestar import MediaType, Response, Router, get
from litestar.di import NamedDependency
from litestar.params import FromPath
from litestar.response import File

from surfgrade.daemon.products import lots as lots_of_products
from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.chain_check import stored_head
from surfgrade.daemon.store.index_queries import Series
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.results import Result
from surfgrade.daemon.web import search
from surfgrade.daemon.web.dashboard import Dashboard, DashboardRequest
from surfgrade.daemon.web.detail import detail_of, record_of
from surfgrade.daemon.web.parameters import (
    Acquisition,
    LiveQuery,
    LoginQuery,
    LotPageQuery,
    LotQuery,
    SamplePageQuery,
    TrendQuery,
    query_of,
)
from surfgrade.daemon.web.pictures import Kind
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.rendering import STATIC_FILES, Page, redirect, render
from surfgrade.daemon.web.sample_pictures import files_to_draw, is_heap, pictures_of
from surfgrade.daemon.web.trends import Trend, trend
from surfgrade.daemon.web.wording import capitalised, describe_limits

_MOST_IN_REPORT = 500  # samples that a lot's report lists and charts
_OWN_PAGE = re.compile(r"/([a-z][!-~]*)?")


@dataclass(frozen=True, slots=True)
class _ReportSection:
    """The part of a lot's report that is about one line and product."""

    trend: Trend
    grade_counts: dict[str, int]
    pass_limits: list[str]  # of the listed samples: in words, and in the order of their first use


@get("/")
async def live(request: DashboardRequest) -> Page:
    """The live view."""
    return render(request, "live.html")


@get("/parts/live", dependencies=query_of(LiveQuery))
async def live_parts(request: DashboardRequest, asked: NamedDependency[LiveQuery]) -> Page:
    """The parts of a page that follow the station, for live.js."""
    version, view = await request.dashboard.monitor.after(asked.after)
    response = render(request, "live_parts.html", live=view)
    response.headers["X-Version"] = version
    if view.status:
        response.headers["X-Release"] = view.status.version
    return response


@get("/samples", dependencies=query_of(SamplePageQuery), sync_to_thread=True)
def samples(request: DashboardRequest, asked: NamedDependency[SamplePageQuery]) -> Page:
    """The search for samples."""
    dashboard = request.dashboard
    lines = [line for line in (*dashboard.config.lines, asked.line) if line]
    return render(
        request,
        "samples.html",
        asked=asked,
        found=search.find_samples(dashboard.index, asked),
        line_choices=[(line, capitalised(line)) for line in dict.fromkeys(lines)],
        is_narrowed=asked != SamplePageQuery(before=asked.before, limit=asked.limit),
    )


@get("/samples/{acquisition:str}", sync_to_thread=True)
def sample(request: DashboardRequest, acquisition: Acquisition) -> Page:
    """One sample."""
    dashboard = request.dashboard
    record = record_of(dashboard.data, acquisition)
    detail = detail_of(record)
    return render(
        request,
        "sample.html",
        detail=detail,
        event=record.current,
        why=dashboard.models.explain(record.current),
        kinds=files_to_draw(record, detail),
        is_heap=is_heap(record),
    )


@get("/parts/pictures/{acquisition:str}/{kind:str}", sync_to_thread=True)
def picture_parts(
    request: DashboardRequest, acquisition: Acquisition, kind: FromPath[Kind]
) -> Page:
    """A sample's pictures, for pictures.js. The status is 202 while they are being drawn."""
    drawn = pictures_of(request.dashboard, record_of(request.dashboard.data, acquisition), kind)
    if not drawn.is_ready:
        return Response(b"", status_code=202, media_type=MediaType.HTML)
    return render(request, "pictures.html", made=drawn, kind=kind)


@get("/trends", dependencies=query_of(TrendQuery), sync_to_thread=True)
def trends(request: DashboardRequest, asked: NamedDependency[TrendQuery]) -> Page:
    """The control charts."""
    dashboard = request.dashboard
    found = trend(dashboard.index, asked, same_scores=dashboard.models.have_same_scores)
    return render(request, "trends.html", asked=asked, trend=found)


@get("/lots", dependencies=query_of(LotPageQuery), sync_to_thread=True)
def lots(request: DashboardRequest, asked: NamedDependency[LotPageQuery]) -> Page:
    """The list of lots."""
    found = search.find_lots(request.dashboard.index, asked)
    return render(request, "lots.html", asked=asked, found=found)


@get("/lots/report", dependencies=query_of(LotQuery), sync_to_thread=True)
def lot_report(request: DashboardRequest, asked: NamedDependency[LotQuery]) -> Page:
    """One lot's report, for printing."""
    dashboard = request.dashboard
    index = dashboard.index
    with index.complete():
        lot = index_queries.lot_summary(index, asked.lot)
        if not lot:
            raise Problem(404, f"no sample belongs to lot {asked.lot}")
        all_series = index_queries.all_series(index, lot.lot)
        newest = search.find_samples(index, SamplePageQuery(lot=lot.lot, limit=_MOST_IN_REPORT))
        listed = newest.samples[::-1]
        sections = [_report_section(dashboard, lot.lot, series, listed) for series in all_series]
    report = lots_of_products.lot_report(dashboard.data, lot.lot)
    head = stored_head(dashboard.data)  # read last, so that it covers all that is listed
    return render(
        request, "lot.html", lot=lot, sections=sections, listed=listed, report=report, head=head
    )


@get("/login", dependencies=query_of(LoginQuery))
async def login(request: DashboardRequest, asked: NamedDependency[LoginQuery]) -> Page:
    """The login form. Afterwards it leads only to one of the dashboard's own pages."""
    if not request.dashboard.guard.logins:
        return redirect("/")
    then = asked.then if _OWN_PAGE.fullmatch(asked.then) else "/"
    return render(request, "login.html", then=then)


@get("/static/{name:str}")
async def static_file(name: FromPath[str]) -> File:
    """A style sheet, script or icon. Its address changes with its content, so browsers keep it."""
    if name not in STATIC_FILES:
        raise Problem(404, "there is no such page")
    return File(
        STATIC_FILES[name],
        filename=name,
        content_disposition_type="inline",
        headers={"Cache-Control": "max-age=86400, immutable"},
    )


def _report_section(
    dashboard: Dashboard, lot: str, series: Series, listed: list[Result]
) -> _ReportSection:
    charted = trend(
        dashboard.index,
        TrendQuery(lot=lot, last=_MOST_IN_REPORT),
        choices=[series],
        same_scores=dashboard.models.have_same_scores,
    )
    limits = [
        describe_limits(dashboard.models.pass_limits(result))
        for result in listed
        if result.line == series.line and folded(result.product) == folded(series.product)
    ]
    return _ReportSection(
        trend=charted,
        grade_counts=index_queries.grade_counts(dashboard.index, lot, series),
        pass_limits=list(dict.fromkeys(filter(None, limits))),
    )


_PAGES = [live, live_parts, samples, sample, picture_parts, trends, lots, lot_report, login]
HANDLERS = [Router("/", route_handlers=[*_PAGES, static_file], include_in_schema=False)]
