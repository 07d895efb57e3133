"""Whether a pass or a fail lies so near to a limit that the true value may be on its other side."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.quality.limits import SCORE, Limit
from surfgrade.analysis.quality.wording import describe_nearness


class NearLimits(NamedTuple):
    """The limits that could turn a verdict, and a sentence about them."""

    names: list[str]
    caution: str | None


def near_limits(
    verdict: Verdict, limits: Mapping[str, Limit], missed: Collection[str]
) -> NearLimits:
    """A pass is in doubt if any limit is near. A fail is in doubt only if all `missed` ones are."""
    near = {}
    for name, limit in limits.items():
        ends = _true_range(verdict, name)
        if ends and _has_both_outcomes(limit, *ends):
            near[name] = ends
    if verdict.passed is False and missed and near.keys() >= set(missed):
        near = {name: near[name] for name in missed}
    elif not verdict.passed or not near:
        return NearLimits([], None)
    causes = [describe_nearness(name, ends, limits[name]) for name, ends in near.items()]
    outcome = "pass" if verdict.passed else "fail"
    return NearLimits(list(near), f"this {outcome} is not certain: {'; '.join(causes)}")


def _true_range(verdict: Verdict, name: str) -> tuple[float, float] | None:
    if name == SCORE:
        return verdict.score_range
    value = verdict.features.get(name)
    width = verdict.uncertainty.get(name)
    if value is None or not width:
        return None
    return value - width, value + width


def _has_both_outcomes(limit: Limit, low: float, high: float) -> bool:
    if limit.allows(low) and limit.allows(high):
        return False
    is_below = limit.min is not None and high < limit.min
    is_above = limit.max is not None and low > limit.max
    return not is_below and not is_above
