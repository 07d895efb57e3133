"""A product as its page shows it: its versions, and its limits over its recent samples."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.versions import would_measure_alike
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality.feature_names import features_of
from surfgrade.analysis.quality.limits import SCORE, Limit
from surfgrade.analysis.quality.wording import describe_limit
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import Selection, latest_events
from surfgrade.daemon.store.index_queries import MeasuredSample, SampleFilter, Series, last_measured
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.web.charts import Axis
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import FailedEvent, decode_event
from surfgrade.protocols.products import Product

if TYPE_CHECKING:
    from surfgrade.analysis.quality import proposal as proposals
else:
    proposals = lazy_module("surfgrade.analysis.quality.proposal")

RECENT = 200  # samples in a distribution, and at most in a proposal
_BINS = 24


@dataclass(frozen=True, slots=True)
class Bar:
    """One bar of a histogram, in percent of the chart."""

    left: float
    width: float
    height: float
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Distribution:
    """The recent values of one feature, or of the score, and the limit on it."""

    feature: str
    unit: str
    limit: Limit | None
    values: list[float | None]  # None where the feature is undefined
    axis: Axis | None  # None if there is nothing to draw
    bars: list[Bar]


class _ModelRecipe(msgspec.Struct):
    recipe: Recipe | None


def configured_names(line: LineConfig) -> list[str]:
    """The products that station.toml names for a line."""
    return list(dict.fromkeys(filter(None, (line.product, *line.models))))


def model_file(dashboard: Dashboard, line: str, name: str, product: Product | None) -> Path | None:
    """The file of the product's own model, or else of the one that station.toml gives it."""
    if product and product.model:
        return dashboard.data / "models" / f"{product.model}.json"
    settings = dashboard.config.lines[line]
    files = {folded(each): file for each, file in settings.models.items()}
    is_default = not files or folded(name) == folded(settings.product)
    file = files.get(folded(name)) or (settings.model if is_default else None)
    return Path(file) if file and Path(file).is_file() else None


def recipe_of(line: LineConfig, product: Product | None) -> Recipe:
    """The recipe by which the product's next samples are measured."""
    if product and product.recipe:
        return msgspec.json.decode(msgspec.json.encode(product.recipe), type=Recipe)
    return load_recipe(line.recipe)


def as_measured(recipe: Recipe, product: Product | None, model: Path | None) -> Recipe:
    """A product without a recipe of its own is measured at the version of its model's."""
    if not model or (product and product.recipe):
        return recipe
    try:
        of_model = load_json(model, _ModelRecipe).recipe
    except InputError:  # the station has an alarm for that
        return recipe
    return recipe.version_with_digest(of_model.digest if of_model else None) or recipe


def limits_of(product: Product | None) -> dict[str, Limit]:
    """The product's own limits."""
    limits = product.limits if product else {}
    return {name: Limit(each.min, each.max) for name, each in limits.items()}


def limits_in_words(product: Product) -> list[str]:
    """Such as "WB.Sq at most 0.1 µm", for each limit."""
    return [f"{name} {describe_limit(name, each)}" for name, each in limits_of(product).items()]


def recent_samples(
    dashboard: Dashboard, line: str, name: str, recipe: Recipe
) -> list[MeasuredSample]:
    """Those that were measured by today's recipe. Simulated and real ones are never mixed."""
    found = last_measured(dashboard.index, SampleFilter(), Series(line, name, 0), RECENT)
    return [
        each
        for each in found
        if would_measure_alike(recipe, each.recipe_digest, each.feature)
        and each.result.simulated == found[-1].result.simulated
    ]


def features_to_offer(recipe: Recipe, *, has_model: bool) -> list[str]:
    """All that can be given a limit."""
    return [SCORE, *features_of(recipe)] if has_model else features_of(recipe)


def scores_of(
    dashboard: Dashboard, samples: list[MeasuredSample], model: str | None
) -> list[float]:
    """The scores that this model has given. Those of other models may mean something else."""
    digests = {each.result.model for each in samples}
    alike = {each for each in digests if dashboard.models.have_same_scores(each, model)}
    results = [each.result for each in samples if each.result.model in alike]
    return [each.score for each in results if each.score is not None]


def distribution(feature: str, values: list[float | None], limit: Limit | None) -> Distribution:
    """A histogram whose axis also holds the ends of the limit."""
    defined = [value for value in values if value is not None]
    ends = [end for end in (limit.min, limit.max) if end is not None] if limit else []
    axis = Axis.over([*defined, *ends]) if defined else None
    return Distribution(
        feature=feature,
        unit=unit_of(feature),
        limit=limit,
        values=values,
        axis=axis,
        bars=_bars(defined, axis) if axis else [],
    )


def proposal_from_lot(data: Path, only: Selection, recipe: Recipe) -> "proposals.Proposal":
    """Limits from the last sound samples of a lot that people have accepted."""
    with reading(data) as database:
        bodies = list(islice(latest_events(database, only, newest_first=True), RECENT))
    events = [each for each in map(decode_event, bodies) if not isinstance(each, FailedEvent)]
    sound = [
        each
        for each in events
        if would_measure_alike(recipe, each.recipe_digest, each.features.get)
        and not each.unsound
        and not each.reference
    ]
    if len({each.simulated for each in sound}) > 1:
        raise InputError("this lot has both simulated and real samples: choose another")
    return proposals.propose_limits([each.features for each in sound])


def _bars(values: list[float], axis: Axis) -> list[Bar]:
    width = 100 / _BINS
    counts = Counter(min(math.floor(axis.across(value) / width), _BINS - 1) for value in values)
    most = max(counts.values())
    return [
        Bar(round(place * width, 2), round(width, 2), round(100 * count / most, 1), count)
        for place, count in sorted(counts.items())
    ]
