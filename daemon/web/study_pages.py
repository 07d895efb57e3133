"""The page of studies. Its form comes at once, and its result when that has been worked out."""

from typing import TYPE_CHECKING

from litestar import Router, get
from litestar.di import NamedDependency

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.index_queries import Series
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.parameters import query_of
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.rendering import Page, render
from surfgrade.daemon.web.study_data import StudyQuery, study_data
from surfgrade.daemon.web.trends import chosen_series
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.web import studies
else:
    studies = lazy_module("surfgrade.daemon.web.studies")


@get("/studies", dependencies=query_of(StudyQuery), sync_to_thread=True)
def study_page(request: DashboardRequest, asked: NamedDependency[StudyQuery]) -> Page:
    """The form of one study."""
    dashboard = request.dashboard
    choices = index_queries.all_series(dashboard.index, None)
    series = chosen_series(choices, asked.line, asked.product, no_product=asked.no_product)
    if asked.study == "repeatability" and not series:  # a new line may have only its checks
        choices = choices or [Series(line, None, 0) for line in dashboard.config.lines]
        series = chosen_series(choices, asked.line, None, no_product=False)
    return render(
        request,
        "studies.html",
        asked=asked,
        choices=choices,
        series=series,
        data=series and study_data(dashboard, series, asked),
        indexed=dashboard.index.share,
    )


@get("/parts/study", dependencies=query_of(StudyQuery), sync_to_thread=True)
def study_result(request: DashboardRequest, asked: NamedDependency[StudyQuery]) -> Page:
    """The result of the study, or what it lacks."""
    dashboard = request.dashboard
    if not asked.line:
        raise Problem(400, "malformed request: give the `line`")
    data = study_data(dashboard, Series(asked.line, asked.product, 0), asked)
    try:
        study = studies.make_study(dashboard, asked, data)
    except InputError as error:
        return render(request, "study.html", study=None, lack=error.cause)
    return render(request, "study.html", study=study)


ROUTER = Router("/", route_handlers=[study_page, study_result], include_in_schema=False)
