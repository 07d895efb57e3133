"""Charts of individuals and their moving ranges (I-MR), with Nelson's rules.

The limits follow the NIST/SEMATECH e-Handbook, 6.3.2.2. The rules are those of L. S. Nelson,
Journal of Quality Technology 16:237 (1984). A rule marks the point that completes its pattern, and
each point that continues it. This module loads no numerical library.
"""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from operator import gt, lt
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct

from surfgrade.analysis.errors import InputError

Signal = Literal[
    "beyond",
    "run",
    "trend",
    "alternation",
    "two_of_three",
    "four_of_five",
    "too_steady",
    "mixture",
    "jump",
]
LEAST_POINTS = 10
RUN = 9  # points on one side of the centre line
ALL_RULES = (1, 2, 3, 4, 5, 6, 7, 8)
# The handbook's constants for ranges of two values.
_D2 = 1.128
_D4 = 3.267


class ControlLimits(Struct, frozen=True):
    """The control limits of the values, and of the differences between neighbours."""

    centre: float
    lower: float
    upper: float
    mean_range: float
    upper_range: float

    @property
    def sigma(self) -> float:
        """The short-term standard deviation."""
        return self.mean_range / _D2


class Rule(NamedTuple):
    """A test on the last few points. It gets their distances from the centre, and the limits."""

    number: int | None  # Nelson's
    points: int
    is_broken: Callable[[Sequence[float], ControlLimits], bool]
    description: str


def _beyond(count: int, sigmas: int) -> Callable[[Sequence[float], ControlLimits], bool]:
    """So many points lie beyond so many sigma on one side, and the last point is one of them."""

    def is_broken(offsets: Sequence[float], limits: ControlLimits) -> bool:
        distance = sigmas * limits.sigma
        if abs(offsets[-1]) <= distance:
            return False
        side = math.copysign(1, offsets[-1])
        return len([offset for offset in offsets if side * offset > distance]) >= count

    return is_broken


def _is_trend(offsets: Sequence[float], limits: ControlLimits) -> bool:
    later = offsets[1:]
    return all(map(lt, offsets, later)) or all(map(gt, offsets, later))


def _alternates(offsets: Sequence[float], limits: ControlLimits) -> bool:
    threes = zip(offsets, offsets[1:], offsets[2:], strict=False)
    return all(a < b > c or a > b < c for a, b, c in threes)


def _is_too_steady(offsets: Sequence[float], limits: ControlLimits) -> bool:
    return max(map(abs, offsets)) < limits.sigma


def _is_mixture(offsets: Sequence[float], limits: ControlLimits) -> bool:
    return min(map(abs, offsets)) > limits.sigma and min(offsets) < 0 < max(offsets)


def _jumps(offsets: Sequence[float], limits: ControlLimits) -> bool:
    return abs(offsets[1] - offsets[0]) > limits.upper_range


RULES: dict[Signal, Rule] = {
    "beyond": Rule(1, 1, _beyond(1, 3), "beyond a control limit"),
    "run": Rule(2, RUN, _beyond(RUN, 0), f"{RUN} in a row on one side of the mean"),
    "trend": Rule(3, 6, _is_trend, "6 in a row that rise, or that fall"),
    "alternation": Rule(4, 14, _alternates, "14 in a row that go up and down in turn"),
    "two_of_three": Rule(5, 3, _beyond(2, 2), "2 of 3 beyond 2σ on one side"),
    "four_of_five": Rule(6, 5, _beyond(4, 1), "4 of 5 beyond 1σ on one side"),
    "too_steady": Rule(7, 15, _is_too_steady, "15 in a row within 1σ"),
    "mixture": Rule(8, 8, _is_mixture, "8 in a row beyond 1σ, on both sides"),
    "jump": Rule(None, 2, _jumps, "a jump from the sample before"),
}
USUAL_SIGNALS: tuple[Signal, ...] = ("beyond", "run", "jump")
"""For a chart that is watched all the time, where all the rules would give many false signals."""


class ControlChart(Struct, frozen=True, kw_only=True):
    """An I-MR chart. Points are numbered from 1."""

    limits: ControlLimits
    sigma: float
    baseline_points: int  # from which the limits were found; 0 if they were given
    rules: dict[int, list[int]]  # for each of Nelson's rules that was tried, the points it marks
    jumps: list[int]  # the points whose moving range is above its limit
    in_control: bool
    values: list[float]


def limits_of(values: Sequence[float]) -> ControlLimits | None:
    """The limits of values in the order of sampling. None if there are too few."""
    if len(values) < LEAST_POINTS:
        return None
    # Rounding must not put the mean of equal values beside them.
    centre = min(max(fmean(values), min(values)), max(values))
    return _limits(centre, moving_range_sigma(values))


def stated_limits(centre: float, sigma: float) -> ControlLimits:
    """The limits of a process whose mean and standard deviation are known."""
    if not math.isfinite(centre) or not 0 < sigma < math.inf:
        raise InputError("the centre must be a finite number, and sigma must be above zero")
    return _limits(centre, sigma)


def moving_range_sigma(values: Sequence[float]) -> float:
    """The short-term standard deviation, from the differences between neighbours."""
    return fmean(abs(after - before) for before, after in pairwise(values)) / _D2


def signals_of(
    values: Sequence[float], limits: ControlLimits, tried: Collection[Signal] = USUAL_SIGNALS
) -> list[list[Signal]]:
    """For each value, those of the `tried` rules that it breaks."""
    offsets = [value - limits.centre for value in values]
    signals: list[list[Signal]] = [[] for _ in values]
    for signal in tried:
        rule = RULES[signal]
        for end in range(rule.points, len(offsets) + 1):
            if rule.is_broken(offsets[end - rule.points : end], limits):
                signals[end - 1].append(signal)
    return signals


def control_chart(
    values: Sequence[float],
    baseline: Sequence[float] | ControlLimits | None = None,
    rule_numbers: Collection[int] = ALL_RULES,
) -> ControlChart:
    """Chart values against stated limits, or the limits of a baseline: by default, of them all."""
    if not set(rule_numbers) <= set(ALL_RULES):
        raise InputError("Nelson's rules have the numbers 1 to 8")
    if isinstance(baseline, ControlLimits):
        limits = baseline
        baseline_points = 0
    else:
        baseline = values if baseline is None else baseline
        limits = _limits_of_baseline(baseline)
        baseline_points = len(baseline)
    numbers = {
        signal: rule.number
        for signal, rule in RULES.items()
        if rule.number and rule.number in rule_numbers
    }
    signals = signals_of(values, limits, [*numbers, "jump"])

    def marked_by(signal: Signal) -> list[int]:
        return [point for point, broken in enumerate(signals, 1) if signal in broken]

    return ControlChart(
        limits=limits,
        sigma=limits.sigma,
        baseline_points=baseline_points,
        rules={number: marked_by(signal) for signal, number in numbers.items()},
        jumps=marked_by("jump"),
        in_control=not any(signals),
        values=list(values),
    )


def _limits_of_baseline(values: Sequence[float]) -> ControlLimits:
    limits = limits_of(values)
    if limits is None:
        raise InputError(
            f"control limits need at least {LEAST_POINTS} values, and there are {len(values)}: "
            "add more, or give --centre and --sigma"
        )
    return limits


def _limits(centre: float, sigma: float) -> ControlLimits:
    return ControlLimits(
        centre=centre,
        lower=centre - 3 * sigma,
        upper=centre + 3 * sigma,
        mean_range=_D2 * sigma,
        upper_range=_D4 * _D2 * sigma,
    )
