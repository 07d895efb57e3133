"""The score or one feature over the samples of one line and product."""

import math
import struct
from itertools import groupby
from statistics import fmean, stdev
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from surfgrade.daemon.store.queries import where
from surfgrade.daemon.web.control import Limits, Signal, limits_of, signals_of
from surfgrade.daemon.web.index import Index
from surfgrade.daemon.web.results import Outcome
from surfgrade.daemon.web.search import Filter, Indexed, table
from surfgrade.protocols.commands import Label
from surfgrade.protocols.events import Line

_IS_MEASURED = "outcome NOT IN ('reference', 'unmeasured')"
_FAVOURITES = ("score", "normals.angle_p75", "WB.Sq")


class TrendQuery(Filter, frozen=True, kw_only=True):
    no_product: Annotated[bool, Meta(description="Only samples that name no product")] = False
    quantity: Annotated[Label | None, Meta(description="`score`, or a feature")] = None
    last: Annotated[int, Meta(ge=1, le=2000, description="How many samples")] = 100


class Series(Struct, frozen=True):
    line: Line
    product: str | None
    samples: int


class Point(Struct):
    acquisition: int
    time: str
    sample_id: str
    lot: str | None
    grade: str | None
    outcome: Outcome
    value: float
    signals: list[Signal] = msgspec.field(default_factory=list)


class Stage(Struct, frozen=True):
    """Successive samples whose values can be compared. A score belongs to its model."""

    model: str | None
    recipe: str
    simulated: bool
    limits: Limits | None
    points: list[Point]


class Spread(Struct, frozen=True):
    lot: str | None
    stage: int
    samples: int
    mean: float
    deviation: float | None
    least: float
    most: float
    signals: int


class Trend(Struct, frozen=True):
    series: Annotated[Series | None, Meta(description="By default that of the latest sample")]
    choices: list[Series]
    quantity: str | None
    unit: str
    quantities: list[str]
    stages: list[Stage]
    lots: list[Spread]
    without_value: Annotated[int, Meta(description="Samples among the last that have no point")]
    indexed: Indexed


def series_of(index: Index, lot: str | None) -> list[Series]:
    sql, values = where({"lot = ?": lot}, _IS_MEASURED)
    sql = f"SELECT line, product, count(*) FROM results WHERE {sql} GROUP BY line, product"
    return [Series(*row) for row in index.ask(f"{sql} ORDER BY max(seq) DESC", *values)]


def grades_of(index: Index, lot: str, series: Series) -> dict[str, int]:
    """How many samples have each, in the order of their scores."""
    sql = (
        "SELECT grade, count(*) FROM results WHERE lot = ? AND line = ? AND product IS ? "
        "AND grade IS NOT NULL GROUP BY grade ORDER BY avg(score), grade"
    )
    return dict(index.ask(sql, lot, series.line, series.product))


def trend(index: Index, asked: TrendQuery, choices: list[Series] | None = None) -> Trend:
    share, choices = index.share, choices or series_of(index, asked.lot)
    if not (series := next((each for each in choices if _is_asked(each, asked)), None)):
        return Trend(None, choices, None, "", [], [], [], 0, share)
    sql, values = where(asked.conditions() | {"line = ?": series.line, "product = ?": None})
    rows = index.ask(
        "SELECT model, recipe, simulated, layout, features, score, "
        "acquisition, time, sample_id, lot, grade, outcome "
        f"FROM {table(asked.conditions())} CROSS JOIN measured USING (seq) "
        f"WHERE {sql} AND product IS ? AND {_IS_MEASURED} ORDER BY seq DESC LIMIT ?",
        *(*values, series.product, asked.last),
    )[::-1]
    places = {
        layout: {name: 4 * n for n, name in enumerate(msgspec.json.decode(names))}
        for layout, names in index.ask("SELECT * FROM layouts")
    }

    def value(row: tuple[object, ...], name: str) -> float | None:
        layout, features, score = row[3:6]
        if (place := places.get(layout, {}).get(name)) is not None and isinstance(features, bytes):
            (number,) = struct.unpack_from("f", features, place)
            return float(f"{number:.7g}") if math.isfinite(number) else None
        return score if name == "score" and isinstance(score, float) else None

    latest = list({row[3]: row for row in rows}.values())
    names = ["score"] * any(row[5] is not None for row in rows)
    names += dict.fromkeys(
        n for row in latest for n in places.get(row[3], ()) if value(row, n) is not None
    )
    quantity = asked.quantity or next((n for n in (*_FAVOURITES, *names) if n in names), "score")
    valued = [(row, its) for row in rows if (its := value(row, quantity)) is not None]
    stages = []
    for (model, recipe, simulated), group in groupby(
        valued, lambda pair: (pair[0][0] if quantity == "score" else None, pair[0][1], pair[0][2])
    ):
        points = [Point(*row[6:], value=its) for row, its in group]  # type: ignore[misc]
        if limits := limits_of(numbers := [point.value for point in points]):
            for point, signals in zip(points, signals_of(numbers, limits), strict=True):
                point.signals = signals
        stages.append(Stage(model, recipe, bool(simulated), limits, points))
    what, lots = (quantity, _unit(quantity), names), _by_lot(stages)
    return Trend(series, choices, *what, stages, lots, len(rows) - len(valued), share)


def _unit(quantity: str) -> str:
    if quantity == "score":
        return ""
    from surfgrade.analysis.grading.wording import unit_of  # which loads numpy

    return unit_of(quantity)


def _is_asked(series: Series, asked: TrendQuery) -> bool:
    if asked.line not in (None, series.line):
        return False
    if asked.no_product or asked.product:
        return (series.product or "").casefold() == (asked.product or "").casefold()
    return True


def _by_lot(stages: list[Stage]) -> list[Spread]:
    groups: dict[tuple[str | None, int], list[Point]] = {}
    for number, stage in enumerate(stages):
        for point in stage.points:
            groups.setdefault((point.lot, number), []).append(point)
    spreads = []
    for (lot, number), points in reversed(groups.items()):
        values, signals = [p.value for p in points], sum(bool(p.signals) for p in points)
        middle = fmean(values), stdev(values) if values[1:] else None
        spreads.append(Spread(lot, number, len(values), *middle, min(values), max(values), signals))
    return spreads
