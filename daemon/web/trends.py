"""The score or one feature over the samples of one line and product, in the order of sampling."""

import operator
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, stdev
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from surfgrade.analysis.grading.versions import by_same_recipe
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality.control_charts import ControlLimits, Signal, limits_of, signals_of
from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import MeasuredSample, SampleFilter, Series
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.results import Outcome
from surfgrade.daemon.web.parameters import TrendQuery
from surfgrade.daemon.web.search import Indexed, range_filter

LATEST = 8  # how many of the newest samples must have been judged for a process to be in control
_PREFERRED_QUANTITIES = ("score", "normals.angle_p75", "WB.Sq", "R.Ra")
State = Literal["in_control", "signals", "unjudged", "no_limits"]
SameScores = Callable[[str | None, str | None], bool]  # of two models, by their digests


class Point(Struct):
    """One sample in a trend."""

    acquisition: int
    time: Annotated[str, Meta(description="Of the sample's first event")]
    sampled: Annotated[str, Meta(description="When the sample was taken")]
    sample_id: str
    lot: str | None
    grade: str | None
    outcome: Outcome
    value: float
    signals: list[Signal] = msgspec.field(default_factory=list)


class Stage(Struct, frozen=True):
    """Successive samples whose values can be compared, and which share control limits."""

    model: Annotated[str | None, Meta(description="Of its first sample, in a trend of the score")]
    recipe: str
    simulated: bool
    limits: ControlLimits | None
    points: list[Point]


class Spread(Struct, frozen=True):
    """The statistics of one lot within one stage."""

    lot: str | None
    stage: int
    samples: int
    mean: float
    deviation: float | None
    least: float
    most: float
    signals: int


class Trend(Struct, frozen=True, kw_only=True):
    """All that a control chart shows."""

    series: Annotated[Series | None, Meta(description="By default that of the latest sample")]
    choices: list[Series]
    quantity: str | None = None
    unit: str = ""
    quantities: list[str] = []
    stages: list[Stage] = []
    lots: list[Spread] = []
    without_value: Annotated[int, Meta(description="Measured samples that have no point")] = 0
    latest_unjudged: Annotated[
        int, Meta(description=f"How many of the last {LATEST} samples have no point or no score")
    ] = 0
    state: Annotated[State, Meta(description="Only `in_control` means all is well")] = "no_limits"
    indexed: Indexed


def trend(
    index: SampleIndex,
    asked: TrendQuery,
    *,
    choices: list[Series] | None = None,
    same_scores: SameScores = operator.eq,
) -> Trend:
    """The trend of the first of `choices` that fits the query. By default all series are tried."""
    share = index.share
    choices = choices or index_queries.all_series(index, asked.lot)
    series = chosen_series(choices, asked.line, asked.product, no_product=asked.no_product)
    if not series:
        return Trend(series=None, choices=choices, indexed=share)

    only = replace(range_filter(asked), line=None, product=None)  # the series decides these
    samples = index_queries.last_measured(index, only, series, asked.last)
    quantities = _quantities(samples)
    quantity = asked.quantity or default_quantity(quantities)
    with_value = [sample for sample in samples if _value(sample, quantity) is not None]
    groups = _comparable_runs(with_value, same_scores if quantity == "score" else None)
    stages = [_stage(group, quantity) for group in groups]
    unjudged = _count_latest_unjudged(index, only, series, samples, quantity)
    return Trend(
        series=series,
        choices=choices,
        quantity=quantity,
        unit="" if quantity == "score" else unit_of(quantity),
        quantities=quantities,
        stages=stages,
        lots=_spreads(stages),
        without_value=len(samples) - len(with_value),
        latest_unjudged=unjudged,
        state=_state(stages, unjudged),
        indexed=share,
    )


def chosen_series(
    choices: list[Series], line: str | None, product: str | None, *, no_product: bool
) -> Series | None:
    """The first series of that line and product. What is not named does not narrow the choice."""
    for series in choices:
        is_any_product = not (no_product or product)
        is_product = is_any_product or folded(series.product) == folded(product)
        if is_product and line in (None, series.line):
            return series
    return None


def _value(sample: MeasuredSample, quantity: str) -> float | None:
    return sample.result.score if quantity == "score" else sample.feature(quantity)


def _quantities(samples: list[MeasuredSample]) -> list[str]:
    """What can be charted: the score, and the features of the newest sample of each layout."""
    names = []
    if any(sample.result.score is not None for sample in samples):
        names.append("score")
    for sample in {sample.layout: sample for sample in samples}.values():
        names += [name for name in sample.offsets if sample.feature(name) is not None]
    return list(dict.fromkeys(names))


def default_quantity(quantities: list[str]) -> str:
    """The one of them that says most about a product."""
    preferred = [name for name in _PREFERRED_QUANTITIES if name in quantities]
    return next(iter(preferred + quantities), "score")


def _comparable_runs(
    samples: list[MeasuredSample], same_scores: SameScores | None
) -> list[list[MeasuredSample]]:
    """Split the samples where the recipe changes. With `same_scores`, the model counts too."""
    runs: list[list[MeasuredSample]] = []
    for sample in samples:
        if runs and _are_comparable(runs[-1][-1], sample, same_scores):
            runs[-1].append(sample)
        else:
            runs.append([sample])
    return runs


def _are_comparable(a: MeasuredSample, b: MeasuredSample, same_scores: SameScores | None) -> bool:
    if a.result.simulated != b.result.simulated or not by_same_recipe(a, b):
        return False
    return same_scores is None or same_scores(a.result.model, b.result.model)


def _stage(samples: list[MeasuredSample], quantity: str) -> Stage:
    points = [_point(sample, quantity) for sample in samples]
    values = [point.value for point in points]
    limits = limits_of(values)
    if limits:
        for point, signals in zip(points, signals_of(values, limits), strict=True):
            point.signals = signals
    first = samples[0]
    return Stage(
        model=first.result.model if quantity == "score" else None,
        recipe=first.recipe,
        simulated=first.result.simulated,
        limits=limits,
        points=points,
    )


def _point(sample: MeasuredSample, quantity: str) -> Point:
    result = sample.result
    value = _value(sample, quantity)
    assert value is not None
    return Point(
        acquisition=result.acquisition,
        time=result.time,
        sampled=result.sampled,
        sample_id=result.sample_id,
        lot=result.lot,
        grade=result.grade,
        outcome=result.outcome,
        value=value,
    )


def _count_latest_unjudged(
    index: SampleIndex,
    only: SampleFilter,
    series: Series,
    samples: list[MeasuredSample],
    quantity: str,
) -> int:
    """Count the latest samples that failed, lack the quantity, or that a model could not judge."""
    is_judged = {}
    for sample in samples[-LATEST:]:
        result = sample.result
        was_refused = result.model is not None and (
            result.outcome == "ungraded" or (result.grade is None and result.score is None)
        )
        has_point = _value(sample, quantity) is not None
        is_judged[result.sampling_order] = has_point and not was_refused
    oldest = min(is_judged, default=0)
    for order in index_queries.last_unmeasured(index, only, series, after=oldest, limit=LATEST):
        is_judged[order] = False
    return len([order for order in sorted(is_judged)[-LATEST:] if not is_judged[order]])


def _state(stages: list[Stage], latest_unjudged: int) -> State:
    if any(point.signals for stage in stages for point in stage.points):
        return "signals"
    if latest_unjudged:
        return "unjudged"
    if stages and stages[-1].limits:
        return "in_control"
    return "no_limits"


def _spreads(stages: list[Stage]) -> list[Spread]:
    groups: dict[tuple[str | None, int], list[Point]] = {}
    for number, stage in enumerate(stages):
        for point in stage.points:
            groups.setdefault((point.lot, number), []).append(point)
    spreads = []
    for (lot, number), points in reversed(groups.items()):
        values = [point.value for point in points]
        spread = Spread(
            lot=lot,
            stage=number,
            samples=len(values),
            mean=fmean(values),
            deviation=stdev(values) if len(values) > 1 else None,
            least=min(values),
            most=max(values),
            signals=len([point for point in points if point.signals]),
        )
        spreads.append(spread)
    return spreads
