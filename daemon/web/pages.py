"""The pages. Each shows what the API would answer."""

import re

from starlette.responses import RedirectResponse, Response

from surfgrade.daemon.web import api, search, trends
from surfgrade.daemon.web.commissions import drawable
from surfgrade.daemon.web.detail import explanation_of
from surfgrade.daemon.web.rendering import render
from surfgrade.daemon.web.routing import Routes, Visit
from surfgrade.protocols.commands import Label

_MOST_LISTED = 500
routes = Routes()


class OfLot(search.Asked, frozen=True, kw_only=True):
    lot: Label


class Return(search.Asked, frozen=True, kw_only=True):
    then: str = "/"


@routes.add("GET", "/")
async def live(visit: Visit) -> Response:
    config = visit.at.config
    references = {name: line.reference for name, line in config.lines.items()}
    return render(visit, "live.html", references=references)


@routes.add("GET", "/parts/live")
async def live_parts(visit: Visit, asked: api.Since) -> Response:
    news = await api.get_live(visit, asked)
    response = render(visit, "live_parts.html", live=news.live)
    response.headers["X-Version"] = news.version
    if news.live.status:
        response.headers["X-Release"] = news.live.status.version
    return response


@routes.add("GET", "/samples")
def samples(visit: Visit, asked: search.Search) -> Response:
    return render(visit, "samples.html", asked=asked, found=api.search_samples(visit, asked))


@routes.add("GET", "/samples/{acquisition}")
def sample(visit: Visit, asked: api.OfSample) -> Response:
    detail = api.get_sample(visit, asked)
    why = explanation_of(visit.at.config, detail.current)
    return render(visit, "sample.html", detail=detail, why=why, kinds=drawable(detail))


@routes.add("GET", "/parts/pictures/{acquisition}/{kind}")
def picture_parts(visit: Visit, asked: api.OfPictures) -> Response:
    if not (made := api.draw_sample(visit, asked)).is_ready:
        return Response(status_code=202)
    return render(visit, "pictures.html", made=made, kind=asked.kind)


@routes.add("GET", "/trends")
def trend_charts(visit: Visit, asked: trends.TrendQuery) -> Response:
    return render(visit, "trends.html", asked=asked, trend=api.get_trend(visit, asked))


@routes.add("GET", "/lots")
def lots(visit: Visit, asked: search.LotSearch) -> Response:
    return render(visit, "lots.html", asked=asked, found=api.search_lots(visit, asked))


@routes.add("GET", "/lots/report")
def lot_report(visit: Visit, asked: OfLot) -> Response:
    latest = trends.TrendQuery(lot=asked.lot, last=_MOST_LISTED)
    with (index := visit.at.index).whole():
        lot, sections = search.lot(index, asked.lot), []
        for series in trends.series_of(index, asked.lot):
            trend = trends.trend(index, latest, [series])
            sections.append((trend, trends.grades_of(index, asked.lot, series)))
        listed = search.search(index, search.Search(lot=asked.lot, limit=_MOST_LISTED)).samples
    products = [each for each in reversed(listed) if each.outcome != "reference"]
    return render(visit, "lot.html", lot=lot, sections=sections, listed=products)


@routes.add("GET", "/login", None)
async def login(visit: Visit, asked: Return) -> Response:
    if not visit.at.guard.logins:
        return RedirectResponse("/", 303)
    is_ours = re.fullmatch(r"/([a-z][!-~]*)?", asked.then)
    return render(visit, "login.html", then=asked.then if is_ours else "/")
