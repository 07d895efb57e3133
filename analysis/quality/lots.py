"""The verdict on a lot, and how a lot compares with the good lots of its product."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, variance

from msgspec import Struct
from scipy import special

from surfgrade.analysis.grading.wording import with_unit

Lot = Sequence[Mapping[str, float | None]]  # the features of each sample; `score` may be one

LEAST_GOOD_LOTS = 3
_FALSE_ALARM_RATE = 0.05  # for a good lot, over all features together


class LotVerdict(Struct, frozen=True, kw_only=True):
    """Whether a lot passes. `passed` is None while that cannot be said."""

    passed: bool | None
    passing: int
    failing: int
    unjudged: int
    why: str


class Comparison(Struct, frozen=True, kw_only=True):
    """One feature's mean in a lot, beside its means in good lots."""

    feature: str
    mean: float
    good_lots: int
    good_mean: float
    good_range: tuple[float, float]  # of the good lots' means
    expected: tuple[float, float] | None  # for one more good lot; None with too few good lots
    unusual: bool | None
    sentence: str


def lot_verdict(passes: Sequence[bool | None]) -> LotVerdict:
    """Judge a lot by the `passed` of its samples. It passes only if every one of them does."""
    passing = passes.count(True)
    failing = passes.count(False)
    unjudged = passes.count(None)
    passed = None
    if failing:
        passed = False
        why = f"{failing} of {len(passes)} samples failed"
    elif unjudged:
        why = f"{unjudged} of {len(passes)} samples had no verdict"
    elif passing:
        passed = True
        why = f"all {passing} samples passed"
    else:
        why = "the lot has no samples"
    if len(passes) == 1:
        outcome = {True: "passed", False: "failed", None: "had no verdict"}[passed]
        why = f"its only sample {outcome}"
    return LotVerdict(passed=passed, passing=passing, failing=failing, unjudged=unjudged, why=why)


def compare_with_good_lots(
    lot: Lot, good_lots: Sequence[Lot], features: Sequence[str]
) -> list[Comparison]:
    """Compare a lot with other, good lots that were measured in the same way.

    Lots differ by more than their samples' scatter explains, so the means of lots are compared.
    A feature is left out if the lot, or every good lot, has no value of it.
    """
    comparisons = []
    for feature in features:
        values = _values(lot, feature)
        good = [each for each in (_values(other, feature) for other in good_lots) if each]
        if values and good:
            comparisons.append(_compare(feature, values, good, _FALSE_ALARM_RATE / len(features)))
    return comparisons


def _values(lot: Lot, feature: str) -> list[float]:
    values = (sample.get(feature) for sample in lot)
    return [value for value in values if value is not None and math.isfinite(value)]


def _compare(
    feature: str, values: list[float], good: list[list[float]], chance: float
) -> Comparison:
    mean = fmean(values)
    good_means = [fmean(each) for each in good]
    least = min(good_means)
    most = max(good_means)
    sentence = (
        f"{feature} averages {with_unit(mean, feature)}; "
        f"good lots averaged {least:.5g} to {with_unit(most, feature)}"
    )
    expected = None
    unusual = None
    if len(good) >= LEAST_GOOD_LOTS:
        expected = _expected_mean(good, len(values), chance)
        unusual = not min(expected[0], least) <= mean <= max(expected[1], most)
    if unusual:
        sentence += f", so this lot is unusually {'high' if mean > most else 'low'}"
    return Comparison(
        feature=feature,
        mean=mean,
        good_lots=len(good),
        good_mean=fmean(good_means),
        good_range=(least, most),
        expected=expected,
        unusual=unusual,
        sentence=sentence,
    )


def _expected_mean(good: list[list[float]], samples: int, chance: float) -> tuple[float, float]:
    """Student's prediction interval, widened if the lot has fewer samples than good lots had."""
    means = [fmean(each) for each in good]
    spread = variance(means) * (1 + 1 / len(means))
    within = [variance(each) for each in good if len(each) > 1]
    if within:
        spread += fmean(within) * max(1 / samples - fmean(1 / len(each) for each in good), 0)
    half_width = float(special.stdtrit(len(means) - 1, 1 - chance / 2)) * math.sqrt(spread)
    return fmean(means) - half_width, fmean(means) + half_width
