"""Process capability: Cp and Cpk from the short-term scatter, Pp and Ppk from all of it."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev
from typing import Literal

import numpy as np
import scipy  # loads `scipy.stats` on first use, which takes half a second
from msgspec import Struct
from scipy import special

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.control_charts import (
    LEAST_POINTS,
    limits_of,
    moving_range_sigma,
    signals_of,
)
from surfgrade.analysis.quality.limits import Limit

Within = Literal["range", "sd", "moving-range"]

_Z = 1.959964  # for 95%
_MOST_FOR_NORMALITY = 5000  # Shapiro and Wilk's p is not known to be right beyond this


class Capability(Struct, frozen=True, kw_only=True):
    """How well a process fits its limits. Cp and Pp need both a lower and an upper limit."""

    cp: float | None
    cpk: float
    pp: float | None
    ppk: float
    ppk_interval: tuple[float, float]  # 95%, by Bissell's formula
    mean: float
    sd_within: float
    sd_overall: float
    within: Within  # how `sd_within` was found
    limit: Limit
    outside: int  # the number of values beyond the limits
    expected_outside_ppm: float  # for a normal distribution with the overall scatter
    normality_p: float  # by Shapiro and Wilk
    beyond_control: int  # the number of values beyond the limits of their I-MR chart
    values: list[float]


def capability_of(
    values: Sequence[float],
    limit: Limit,
    *,
    subgroups: Sequence[str] | None = None,
    within: Within | None = None,
) -> Capability:
    """Evaluate values in the order of sampling. `subgroups` names each value's subgroup.

    By default, the short-term scatter comes from the ranges of subgroups, if there are any, and
    otherwise from the moving range.
    """
    control_limits = limits_of(values)
    if control_limits is None:
        raise InputError(
            f"capability needs at least {LEAST_POINTS} values, and there are {len(values)}"
        )
    within = within or ("moving-range" if subgroups is None else "range")
    mean = fmean(values)
    sd_within = _sd_within(values, subgroups, within)
    sd_overall = stdev(values)
    if not sd_within:
        raise InputError(
            "the values show no short-term scatter, so capability is undefined: record more digits"
        )
    margins = []
    if limit.min is not None:
        margins.append(mean - limit.min)
    if limit.max is not None:
        margins.append(limit.max - mean)
    has_both = len(margins) == 2
    ppk = min(margins) / (3 * sd_overall)
    half_width = _Z * math.sqrt(1 / (9 * len(values)) + ppk**2 / (2 * len(values) - 2))
    return Capability(
        cp=sum(margins) / (6 * sd_within) if has_both else None,
        cpk=min(margins) / (3 * sd_within),
        pp=sum(margins) / (6 * sd_overall) if has_both else None,
        ppk=ppk,
        ppk_interval=(ppk - half_width, ppk + half_width),
        mean=mean,
        sd_within=sd_within,
        sd_overall=sd_overall,
        within=within,
        limit=limit,
        outside=len([value for value in values if not limit.allows(value)]),
        expected_outside_ppm=1e6 * sum(float(special.ndtr(-m / sd_overall)) for m in margins),
        normality_p=_normality_p(values),
        beyond_control=sum(map(len, signals_of(values, control_limits, ["beyond"]))),
        values=list(values),
    )


def _normality_p(values: Sequence[float]) -> float:
    """A long series is tested on evenly spaced ranks, with its least and its highest value."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_FOR_NORMALITY))
    chosen = np.sort(values)[ranks.round().astype(int)]
    return float(scipy.stats.shapiro((chosen - chosen.mean()) / chosen.std()).pvalue)


def _sd_within(values: Sequence[float], subgroups: Sequence[str] | None, within: Within) -> float:
    """Subgroups may differ in size. Each gives an unbiased estimate, and these are averaged."""
    if within == "moving-range":
        return moving_range_sigma(values)
    if within not in ("range", "sd"):
        raise InputError(f"within is {within!r}: use range, sd or moving-range")
    if subgroups is None:
        raise InputError(f"--within {within} needs subgroups: name their column with --subgroup")
    by_name: dict[str, list[float]] = {}
    for name, value in zip(subgroups, values, strict=True):
        by_name.setdefault(name, []).append(value)
    groups = [group for group in by_name.values() if len(group) > 1]
    if not groups:
        raise InputError("no subgroup has two values: leave out --subgroup")
    if within == "range":
        return fmean((max(group) - min(group)) / _d2(len(group)) for group in groups)
    return fmean(stdev(group) / _c4(len(group)) for group in groups)


@cache
def _d2(count: int) -> float:
    """The mean range of so many standard normal values, to the three decimals of the tables."""
    x = np.linspace(-10, 10, 2001)
    below = special.ndtr(x)
    return round(float(np.trapezoid(1 - below**count - (1 - below) ** count, x)), 3)


def _c4(count: int) -> float:
    """The mean standard deviation of so many standard normal values."""
    ratio = math.exp(math.lgamma(count / 2) - math.lgamma((count - 1) / 2))
    return math.sqrt(2 / (count - 1)) * ratio
