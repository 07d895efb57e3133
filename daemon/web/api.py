"""What the HTTP API tells. Each docstring goes into the OpenAPI description."""

import itertools
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import FileResponse, Response, StreamingResponse

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.report.explanation import Explanation
from surfgrade.daemon.maintenance.export import Selection, csv_lines
from surfgrade.daemon.web import search, trends
from surfgrade.daemon.web.commissions import commission
from surfgrade.daemon.web.detail import Detail, detail_of, explanation_of, folder_of
from surfgrade.daemon.web.gallery import Kind, Pictures
from surfgrade.daemon.web.live import Live
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.routing import Routes, Visit
from surfgrade.daemon.web.search import Asked, Number

routes = Routes()


class Since(Asked, frozen=True, kw_only=True):
    after: Annotated[str | None, Meta(description="A `version`, to wait for the next")] = None


class News(Struct, frozen=True):
    version: str
    live: Live


class Export(search.Query, frozen=True, kw_only=True):
    decimal_comma: Annotated[bool, Meta(description="With ; between the cells")] = False


class OfSample(Asked, frozen=True, kw_only=True):
    acquisition: Number


class OfPictures(OfSample, frozen=True, kw_only=True):
    kind: Kind


class OfFile(OfSample, frozen=True, kw_only=True):
    name: str


@routes.add("GET", "/api/live")
async def get_live(visit: Visit, asked: Since) -> News:
    """Each line's latest results and progress, the alarms, and the station's status.

    With `after`, the answer comes as soon as anything changes, or else after 2 s.
    """
    return News(*await visit.at.watcher.after(asked.after))


@routes.add("GET", "/api/samples")
def search_samples(visit: Visit, asked: search.Search) -> search.Found:
    """Samples, each with the result of its last regrade."""
    return search.search(visit.at.index, asked)


@routes.add("GET", "/api/samples.csv", media_type="text/csv")
def export_samples(visit: Visit, asked: Export) -> Response:
    """The samples that a search finds, with all their features."""
    chosen = None
    if any(value is not None for value in asked.conditions().values()):
        with visit.at.index.whole():
            chosen = search.acquisitions(visit.at.index, asked)
    lines = csv_lines(visit.at.data, Selection(acquisitions=chosen), asked.decimal_comma)

    def blocks() -> Iterator[str]:
        while block := "".join(itertools.islice(lines, 200)):
            yield block

    saved = {"Content-Disposition": f'attachment; filename="samples-{datetime.now():%F-%H%M}.csv"'}
    return StreamingResponse(blocks(), headers=saved, media_type="text/csv")


@routes.add("GET", "/api/samples/{acquisition}")
def get_sample(visit: Visit, asked: OfSample) -> Detail:
    """A sample's events, panel grades and raw files."""
    return detail_of(visit.at.data, asked.acquisition)


@routes.add("GET", "/api/samples/{acquisition}/explanation")
def explain_sample(visit: Visit, asked: OfSample) -> Explanation:
    """The rule that gave a sample its grade, and its features among the model's grades."""
    if not (found := explanation_of(visit.at.config, get_sample(visit, asked).current)):
        raise Problem(404, "no model judged this sample, or that model is no longer here")
    return found


@routes.add("GET", "/api/samples/{acquisition}/pictures/{kind}")
def draw_sample(visit: Visit, asked: OfPictures) -> Pictures:
    """A sample's photos, or its surface: a heap's relief, or a tile's bands.

    The first request starts the drawing. Ask again until `is_ready`.
    """
    detail = get_sample(visit, asked)
    try:
        wanted = commission(visit.at.config, detail, asked.kind)
    except InputError as error:
        return Pictures(True, [], [error.cause])
    if not wanted:
        return Pictures(True, [], [detail.files_missing or f"this sample has no {asked.kind}"])
    return visit.at.gallery.pictures(wanted)


@routes.add("GET", "/api/samples/{acquisition}/files/{name:path}", media_type="*/*")
def get_raw_file(visit: Visit, asked: OfFile) -> Response:
    """One of a sample's raw files, byte for byte."""
    detail = get_sample(visit, asked)
    folder = folder_of(visit.at.data, detail.current)
    if not folder or asked.name not in (file.name for file in detail.files):
        raise Problem(404, detail.files_missing or "the sample has no such file")
    path = folder / asked.name
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@routes.add("GET", "/api/trend")
def get_trend(visit: Visit, asked: trends.TrendQuery) -> trends.Trend:
    """The score or a feature of one line and product, with the limits of an individuals chart."""
    return trends.trend(visit.at.index, asked)


@routes.add("GET", "/api/lots")
def search_lots(visit: Visit, asked: search.LotSearch) -> search.Lots:
    """Lots, each with a count of its outcomes."""
    return search.lots(visit.at.index, asked)
