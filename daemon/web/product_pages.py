"""The pages Products: each line's products and controls, and one product's limits and model."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from litestar import MediaType, Response, Router, get
from litestar.di import NamedDependency
from litestar.params import QueryParameter

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.limits import SCORE, Limit
from surfgrade.analysis.recipes import Recipe
from surfgrade.daemon.config.destinations import DEFAULT_TOPICS, DestinationFile
from surfgrade.daemon.store import products as stored
from surfgrade.daemon.store.export_rows import Selection
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.web import product_view
from surfgrade.daemon.web.actions import station_client
from surfgrade.daemon.web.dashboard import Dashboard, DashboardRequest
from surfgrade.daemon.web.models import PassLimits
from surfgrade.daemon.web.parameters import Query, query_of
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.rendering import Page, render
from surfgrade.daemon.web.trainings import Candidate
from surfgrade.protocols.commands import LineStatus
from surfgrade.protocols.products import Product

Name = Annotated[str, QueryParameter(max_length=200)]
OptionalName = Annotated[str | None, QueryParameter(max_length=200)]
_MOST_VERSIONS = 50  # on the page


class ProductsQuery(Query, frozen=True, kw_only=True):
    """Says what has just been done, if the page itself would not show it."""

    done: Literal["cancel", "retry", "test"] | None = None


class ProductQuery(Query, frozen=True, kw_only=True):
    """Names a product. It may add a feature that has no limit yet, or a lot to propose limits."""

    line: Name
    name: Name
    feature: OptionalName = None
    good_lot: OptionalName = None


@get("/products", dependencies=query_of(ProductsQuery), sync_to_thread=True)
def products(request: DashboardRequest, asked: NamedDependency[ProductsQuery]) -> Page:
    """Each line with its products, and the destinations of notices."""
    dashboard = request.dashboard
    in_force = stored.read_all_in_force(dashboard.data)
    only_configured = {}
    for line, settings in dashboard.config.lines.items():
        known = {folded(each.name) for each in in_force if each.line == line}
        names = product_view.configured_names(settings)
        only_configured[line] = [name for name in names if folded(name) not in known]
    destinations = []
    notices_fault = None
    try:
        destinations = [entry.destination for entry in DestinationFile(dashboard.data).entries()]
    except InputError as error:
        notices_fault = str(error)
    return render(
        request,
        "products.html",
        may_configure=request.may_configure(),
        asked=asked,
        in_force=in_force,
        statuses=line_statuses(request),
        only_configured=only_configured,
        limits_in_words=product_view.limits_in_words,
        destinations=destinations,
        notices_fault=notices_fault,
        default_topics=DEFAULT_TOPICS,
    )


@get("/products/product", dependencies=query_of(ProductQuery), sync_to_thread=True)
def product(request: DashboardRequest, asked: NamedDependency[ProductQuery]) -> Page:
    """One product."""
    dashboard = request.dashboard
    history = history_of(dashboard, asked.line, asked.name)
    last = history[-1] if history else None
    recipe = product_view.recipe_of(dashboard.config.lines[asked.line], last)
    model_file = product_view.model_file(dashboard, asked.line, asked.name, last)
    recipe = product_view.as_measured(recipe, last, model_file)
    # In this order, a training that ends meanwhile is seen in one of the two.
    progress = dashboard.trainings.progress(asked.line, asked.name)
    candidate = dashboard.trainings.candidate(asked.line, asked.name)
    return render(
        request,
        "product.html",
        may_configure=request.may_configure(),
        asked=asked,
        name=last.name if last else asked.name,
        last=last,
        version=len(history),
        history=history[::-1][:_MOST_VERSIONS],
        recipe=recipe,
        model_file=model_file,
        limits_in_words=product_view.limits_in_words,
        progress=progress,
        candidate=candidate,
        scores_to_keep=_scores_to_keep(last, candidate),
        **_about_limits(dashboard, asked, last, recipe, model_file),
    )


@get("/parts/training", dependencies=query_of(ProductQuery), sync_to_thread=True)
def training_part(request: DashboardRequest, asked: NamedDependency[ProductQuery]) -> Page:
    """How far a training has come, for products.js. The status is 204 once it is over."""
    progress = request.dashboard.trainings.progress(asked.line, asked.name)
    if not progress or progress.is_over:
        return Response(b"", status_code=204, media_type=MediaType.HTML)
    return render(request, "training_progress.html", progress=progress)


def line_statuses(request: DashboardRequest) -> dict[str, LineStatus]:
    """Asks the station, since the live view may not yet show a change that was just made."""
    if not request.dashboard.monitor.now().lost:
        with contextlib.suppress(Problem), station_client(request) as client:
            return client.status().lines
    return {}


def history_of(dashboard: Dashboard, line: str, name: str) -> list[Product]:
    """A product's versions, oldest first. There are none if only station.toml names it."""
    if unknown := dashboard.config.unknown_line(line):
        raise Problem(404, unknown)
    history = stored.read_versions(dashboard.data, line, name)
    configured = product_view.configured_names(dashboard.config.lines[line])
    if not history and folded(name) not in map(folded, configured):
        raise Problem(404, f"the line {line} has no product {name}")
    return history


def _about_limits(
    dashboard: Dashboard,
    asked: ProductQuery,
    last: Product | None,
    recipe: Recipe,
    model_file: Path | None,
) -> dict[str, Any]:
    offered = product_view.features_to_offer(recipe, has_model=model_file is not None)
    if asked.feature not in (None, *offered):
        raise Problem(404, f"this product has no feature {asked.feature}")
    limits: dict[str, Limit | None] = {SCORE: None} if model_file else {}
    limits |= product_view.limits_of(last)
    proposal = None
    proposal_fault = None
    if asked.good_lot:
        only = Selection(line=asked.line, product=asked.name, lot=asked.good_lot)
        try:
            proposal = product_view.proposal_from_lot(dashboard.data, only, recipe)
            limits |= proposal.spec.limits
        except InputError as error:
            proposal_fault = str(error)
    if asked.feature:
        limits.setdefault(asked.feature, None)

    samples = product_view.recent_samples(dashboard, asked.line, asked.name, recipe)
    model = last.model if last else None
    if not model and samples:  # station.toml gives the model, and only its results name it
        model = samples[-1].result.model
    distributions = []
    for feature, limit in limits.items():
        values: list[float | None] = [each.feature(feature) for each in samples]
        if feature == SCORE:
            values = list(product_view.scores_of(dashboard, samples, model))
        distributions.append(product_view.distribution(feature, values, limit))
    lots = dict.fromkeys(each.result.lot for each in reversed(samples) if each.result.lot)
    return {
        "samples": samples,
        "lots": list(lots),
        "distributions": distributions,
        "offered": [name for name in offered if name not in limits],
        "proposal": proposal,
        "proposal_fault": proposal_fault,
        "good": msgspec.to_builtins(proposal.spec.good) if proposal else None,
        "own_limits": _own_limits(model_file),
    }


def _scores_to_keep(last: Product | None, candidate: Candidate | None) -> PassLimits:
    """The scores that pass now, if they mean the same under the new model."""
    if not candidate or not candidate.keeps_scale:
        return None, None
    pairs = [candidate.own_limits]
    if limit := product_view.limits_of(last).get(SCORE):
        pairs.append((limit.min, limit.max))
    least = max((end for end, _ in pairs if end is not None), default=None)
    most = min((end for _, end in pairs if end is not None), default=None)
    return least, most


def _own_limits(model_file: Path | None) -> PassLimits:
    """The limits on the score that `surfgrade adjust` has written into a model."""
    if model_file:
        with contextlib.suppress(InputError):
            return load_json(model_file, _ModelLimits).limits
    return None, None


class _ModelLimits(msgspec.Struct):
    limits: PassLimits = (None, None)


HANDLERS = [Router("/", route_handlers=[products, product, training_part], include_in_schema=False)]
