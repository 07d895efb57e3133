"""Panel grading. Nothing that these pages send shows the machine's result or another's grade."""

from dataclasses import dataclass
from typing import Annotated

from litestar import MediaType, Response, Router, get
from litestar.di import NamedDependency
from litestar.params import QueryParameter
from msgspec import structs

from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.results import Result
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.detail import detail_of, record_of
from surfgrade.daemon.web.panel_grades import known_grades
from surfgrade.daemon.web.panel_queue import MOST_OFFERED, queue_for
from surfgrade.daemon.web.parameters import (
    LARGEST_NUMBER,
    Acquisition,
    Query,
    Text,
    query_of,
)
from surfgrade.daemon.web.pictures import Kind
from surfgrade.daemon.web.rendering import Page, render
from surfgrade.daemon.web.sample_pictures import files_to_draw, pictures_of
from surfgrade.daemon.web.trends import chosen_series

_MOST_LISTED = 12


class PanelQuery(Query, frozen=True, kw_only=True):
    """Says who grades, and which samples."""

    line: Text = None
    product: Text = None
    no_product: bool = False
    lot: Text = None
    panellist: Text = None
    start_at: Annotated[int | None, QueryParameter(ge=0, le=LARGEST_NUMBER)] = None


@dataclass(frozen=True, slots=True)
class _Names:
    """All that a panellist may know of a sample."""

    acquisition: int
    sample_id: str
    lot: str | None
    sampled: str
    simulated: bool


@get("/panel", dependencies=query_of(PanelQuery), sync_to_thread=True)
def panel(request: DashboardRequest, asked: NamedDependency[PanelQuery]) -> Page:
    """The next sample for one panellist. After `start_at`, it goes on from that sample."""
    dashboard = request.dashboard
    choices = index_queries.all_series(dashboard.index, None)
    series = chosen_series(choices, asked.line, asked.product, no_product=asked.no_product)
    panellist = (asked.panellist or "").strip()
    shown = {"asked": asked, "choices": choices, "series": series, "panellist": panellist}
    if not series or not panellist:
        return render(request, "panel.html", **shown)
    queue = queue_for(dashboard.index, series, asked.lot, panellist)
    numbers = [result.acquisition for result in queue.waiting]
    start = numbers.index(asked.start_at) if asked.start_at in numbers else 0
    waiting = queue.waiting[start:] + queue.waiting[:start]
    return render(
        request,
        "panel.html",
        **shown,
        waiting=[_names(result) for result in waiting[:_MOST_LISTED]],
        left=len(waiting),
        done=queue.done,
        most=MOST_OFFERED,
        last=queue.last and (_names(queue.last[0]), queue.last[1]),
        grades=known_grades(dashboard, series.line, series.product, queue.model).grades,
    )


@get("/parts/panel/{acquisition:str}", sync_to_thread=True)
def plain_pictures(request: DashboardRequest, acquisition: Acquisition) -> Page:
    """A sample's photos, or else its surface, without the marks on lumps and defects."""
    record = record_of(request.dashboard.data, acquisition)
    kind: Kind = "photos" if "photos" in files_to_draw(record, detail_of(record)) else "surface"
    drawn = pictures_of(request.dashboard, record, kind)
    if not drawn.is_ready:
        return Response(b"", status_code=202, media_type=MediaType.HTML)
    plain = [
        structs.replace(picture, lumps=picture.lumps and [])
        for picture in drawn.pictures
        if picture.name != "Defects"
    ]
    return render(request, "pictures.html", made=structs.replace(drawn, pictures=plain), kind=kind)


def _names(result: Result) -> _Names:
    return _Names(
        result.acquisition, result.sample_id, result.lot, result.sampled, result.simulated
    )


ROUTER = Router("/", route_handlers=[panel, plain_pictures], include_in_schema=False)
