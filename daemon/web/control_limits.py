"""Shewhart's charts of individuals and their moving ranges (NIST/SEMATECH e-Handbook, 6.3.2.2)."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Literal

from msgspec import Struct

Signal = Literal["beyond", "run", "jump"]
LEAST_POINTS = 10
RUN = 8  # points on one side of the mean: the last of the Western Electric rules
# The handbook's constants for ranges of two values.
_D2 = 1.128
_D4 = 3.267


class Limits(Struct, frozen=True):
    """The control limits of the values, and of the differences between neighbours."""

    centre: float
    lower: float
    upper: float
    mean_range: float
    upper_range: float


def limits_of(values: Sequence[float]) -> Limits | None:
    """The limits of values in the order of sampling. None if there are too few."""
    if len(values) < LEAST_POINTS:
        return None
    # Rounding must not put the mean of equal values beside them.
    centre = min(max(fmean(values), min(values)), max(values))
    mean_range = fmean(abs(after - before) for before, after in pairwise(values))
    three_sigma = 3 * mean_range / _D2
    return Limits(
        centre=centre,
        lower=centre - three_sigma,
        upper=centre + three_sigma,
        mean_range=mean_range,
        upper_range=_D4 * mean_range,
    )


def signals_of(values: Sequence[float], limits: Limits) -> list[list[Signal]]:
    """For each value, the rules that it breaks."""
    signals = []
    run_above = 0
    run_below = 0
    for before, value in pairwise([*values[:1], *values]):
        run_above = run_above + 1 if value > limits.centre else 0
        run_below = run_below + 1 if value < limits.centre else 0
        broken: list[Signal] = []
        if not limits.lower <= value <= limits.upper:
            broken.append("beyond")
        if max(run_above, run_below) >= RUN:
            broken.append("run")
        if abs(value - before) > limits.upper_range:
            broken.append("jump")
        signals.append(broken)
    return signals
