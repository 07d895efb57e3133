"""Gauge repeatability and reproducibility by ANOVA, as in AIAG's MSA manual, 4th edition.

The study is crossed: every operator measures every part equally often. Parts and operators are
random effects. A variance that comes out negative is set to zero. With only one operator, the
analysis is one-way, and parts may have different numbers of readings.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy import special

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.type1 import check_positive
from surfgrade.analysis.surfaces import Floats

_NDC_FACTOR = 1.41
_ROUNDING = 1e-14  # of the largest reading; a smaller scatter comes from arithmetic


class Reading(NamedTuple):
    """One measurement in a gauge study."""

    part: str
    operator: str
    value: float


class AnovaRow(Struct, frozen=True):
    """One source of variation. F and p are None where there is nothing to test against."""

    degrees_of_freedom: int
    sum_of_squares: float
    mean_square: float
    f: float | None = None
    p: float | None = None


class Component(Struct, frozen=True, kw_only=True):
    """One source's share. Contribution compares variances, and study standard deviations."""

    variance: float
    sd: float
    contribution_pct: float
    study_pct: float
    tolerance_pct: float | None


class GaugeStudy(Struct, frozen=True, kw_only=True):
    """The first five fields are standard deviations, in the unit of the readings."""

    repeatability: float
    reproducibility: float  # operators, and their interaction with parts
    gauge: float
    part: float
    total: float
    ndc: int | None  # the number of distinct categories; None if the gauge shows no scatter
    ndc_unrounded: float | None
    parts: int
    operators: int
    readings: int
    interaction_pooled: bool
    tolerance: float | None
    components: dict[str, Component]
    anova: dict[str, AnovaRow]  # of the full model, before any pooling


class _Variances(NamedTuple):
    repeatability: float
    part: float
    operator: float = 0.0
    interaction: float = 0.0


def gauge_study(
    readings: Sequence[Reading],
    *,
    tolerance: float | None = None,
    sigmas: float = 6,
    pool_above_p: float = 0.05,
) -> GaugeStudy:
    """Split the readings' variance. An interaction whose p exceeds `pool_above_p` is pooled."""
    check_positive(tolerance=tolerance, sigmas=sigmas)
    if not 0 <= pool_above_p <= 1:
        raise InputError(f"--pool-above-p is {pool_above_p:g}, and must be from 0 to 1")
    cells: dict[tuple[str, str], list[float]] = {}
    for reading in readings:
        cells.setdefault((reading.part, reading.operator), []).append(reading.value)
    parts = list(dict.fromkeys(part for part, _ in cells))
    operators = list(dict.fromkeys(operator for _, operator in cells))
    if len(parts) < 2:
        raise InputError("a gauge study needs at least two parts: for one part, use `type1`")
    if len(cells) == len(readings):
        raise InputError(
            "no operator measured a part twice, so repeatability cannot be found: "
            "each operator must measure each part at least twice"
        )
    is_pooled = False
    if len(operators) == 1:
        anova, variances = _one_way([np.array(values) for values in cells.values()])
    else:
        values = _balanced(cells, parts, operators)
        anova = _two_way(values)
        is_pooled = _p_of(anova["interaction"]) > pool_above_p
        variances = _crossed_variances(anova, values.shape, is_pooled)
    components = _components(variances, tolerance, sigmas)
    gauge = components["gauge"].sd
    categories = _NDC_FACTOR * components["part"].sd / gauge if gauge else None
    return GaugeStudy(
        repeatability=components["repeatability"].sd,
        reproducibility=components["reproducibility"].sd,
        gauge=gauge,
        part=components["part"].sd,
        total=components["total"].sd,
        ndc=None if categories is None else math.floor(categories),
        ndc_unrounded=categories,
        parts=len(parts),
        operators=len(operators),
        readings=len(readings),
        interaction_pooled=is_pooled,
        tolerance=tolerance,
        components=components,
        anova=anova,
    )


def _balanced(
    cells: dict[tuple[str, str], list[float]], parts: list[str], operators: list[str]
) -> Floats:
    """The readings by part, operator and trial."""
    if len(cells) == len(parts):
        raise InputError(
            "each part was measured by only one operator, so parts and operators cannot be told "
            "apart: every operator must measure every part"
        )
    usual = Counter(map(len, cells.values())).most_common(1)[0][0]
    for part in parts:
        for operator in operators:
            count = len(cells.get((part, operator), []))
            if count != usual:
                raise InputError(
                    f"the study is unbalanced: the number of readings of part {part} by operator "
                    f"{operator} is {count}, and most have {usual}. Every operator must measure "
                    "every part equally often: add what is missing, or remove that part"
                )
    return np.array([[cells[part, operator] for operator in operators] for part in parts])


def _two_way(values: Floats) -> dict[str, AnovaRow]:
    parts, operators, trials = values.shape
    offsets = values - values.mean()
    of_cell = offsets.mean(axis=2, keepdims=True)
    of_part = of_cell.mean(axis=1, keepdims=True)
    of_operator = of_cell.mean(axis=0, keepdims=True)
    error = _row(offsets - of_cell, values, parts * operators * (trials - 1))
    interaction = _row(
        of_cell - of_part - of_operator, values, (parts - 1) * (operators - 1), against=error
    )
    return {
        "part": _row(of_part, values, parts - 1, against=interaction),
        "operator": _row(of_operator, values, operators - 1, against=interaction),
        "interaction": interaction,
        "repeatability": error,
    }


def _crossed_variances(
    anova: dict[str, AnovaRow], shape: tuple[int, ...], is_pooled: bool
) -> _Variances:
    parts, operators, trials = shape
    error = anova["repeatability"].mean_square
    interaction = anova["interaction"].mean_square
    if is_pooled:
        rows = (anova["repeatability"], anova["interaction"])
        freedom = sum(row.degrees_of_freedom for row in rows)
        error = sum(row.sum_of_squares for row in rows) / freedom
        interaction = error
    return _Variances(
        repeatability=error,
        part=(anova["part"].mean_square - interaction) / (operators * trials),
        operator=(anova["operator"].mean_square - interaction) / (parts * trials),
        interaction=(interaction - error) / trials,
    )


def _one_way(groups: list[Floats]) -> tuple[dict[str, AnovaRow], _Variances]:
    counts = np.array([len(group) for group in groups])
    values = np.concatenate(groups)
    means = np.repeat([group.mean() for group in groups], counts)
    error = _row(values - means, values, len(values) - len(groups))
    part = _row(means - values.mean(), values, len(groups) - 1, against=error)
    # If all parts have equally many readings, this is their number.
    trials = float(len(values) - (counts**2).sum() / len(values)) / (len(groups) - 1)
    variances = _Variances(error.mean_square, (part.mean_square - error.mean_square) / trials)
    return {"part": part, "repeatability": error}, variances


def _row(
    effects: Floats, values: Floats, freedom: int, against: AnovaRow | None = None
) -> AnovaRow:
    """`effects` holds each reading's effect, or one for each group of equally many readings."""
    mean_effect_squared = float(np.mean(effects**2))
    if math.sqrt(mean_effect_squared) <= _ROUNDING * np.abs(values).max():
        mean_effect_squared = 0.0
    squares = mean_effect_squared * values.size
    if against is None or not against.mean_square:
        return AnovaRow(freedom, squares, squares / freedom)
    f = squares / freedom / against.mean_square
    p = float(special.fdtrc(freedom, against.degrees_of_freedom, f))
    return AnovaRow(freedom, squares, squares / freedom, f, p)


def _p_of(interaction: AnovaRow) -> float:
    """If repeated readings are all equal, then any interaction at all is real."""
    if interaction.p is not None:
        return interaction.p
    return 0.0 if interaction.mean_square else 1.0


def _components(found: _Variances, tolerance: float | None, sigmas: float) -> dict[str, Component]:
    repeatability, part, operator, interaction = (max(variance, 0.0) for variance in found)
    gauge = repeatability + operator + interaction
    total = gauge + part
    if not total:
        raise InputError("all readings are equal, so there is no variation to study")
    variances = {
        "gauge": gauge,
        "repeatability": repeatability,
        "reproducibility": operator + interaction,
        "operator": operator,
        "interaction": interaction,
        "part": part,
        "total": total,
    }
    return {
        name: Component(
            variance=variance,
            sd=math.sqrt(variance),
            contribution_pct=100 * variance / total,
            study_pct=100 * math.sqrt(variance / total),
            tolerance_pct=tolerance and 100 * sigmas * math.sqrt(variance) / tolerance,
        )
        for name, variance in variances.items()
    }
