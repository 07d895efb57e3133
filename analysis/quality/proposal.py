"""Limits that are proposed from good samples alone.

Each end of a limit is a prediction bound for one more good sample. It uses Student's t, so fewer
samples give wider limits. The rate of false rejects is shared equally among the features and their
ends (Bonferroni), which is valid however the features are correlated.

Sizes are skewed upwards. Their upper bound is therefore also found on their cube roots, as for a
gamma distribution (Krishnamoorthy, Mathew and Mukherjee, Technometrics 50:69, 2008), and on their
logarithms if those fit better. For counts it is found on their square roots, and for a Poisson
distribution. The widest bound is used.

Real surfaces have more outliers than a normal distribution, and a few samples rarely show them. So
the bounds of all features but counts are widened, as for Student's t with 5 degrees of freedom.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Literal

import numpy as np
import scipy  # loads `scipy.stats` on first use, which takes half a second
from msgspec import Struct
from scipy import special

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.limits import GoodSamples, Limit, Spec
from surfgrade.analysis.surfaces import Floats

Ends = Literal["both", "max", "min"]
Sample = Mapping[str, float | None]

LEAST_SAMPLES = 10
_USUAL_FEATURES = (
    *("heap.lump_count", "heap.lumps_over_4mm", "normals.angle_p75"),
    *("WA.Sq", "WB.Sq", "WC.Sq", "defects.pit_count", "defects.bump_count", "R.Ra", "R.Rz"),
)
_WITHOUT_BANDS = ("P.Sq", "P.Pa")
CANDIDATES = (*_USUAL_FEATURES, *_WITHOUT_BANDS)
"""The features among which `propose_limits` chooses if none are named."""

_ANSCOMBE = 3 / 8  # added to a count before its root is taken
_MOST_EXPONENT = 700  # keeps a bound finite
_OUTLIER_CHANCE = 0.01
_TAIL_FREEDOM = 5
_TAIL_SD = math.sqrt(_TAIL_FREEDOM / (_TAIL_FREEDOM - 2))
_SIMULATED_SETS = 4000
_MOST_SIMULATED_SAMPLES = 200


class Proposal(Struct, frozen=True):
    """Proposed limits, with the share of good samples that they will reject."""

    spec: Spec
    false_reject_rate: float  # on average over sets of good samples
    unlucky_rate: float  # only one set of good samples in 20 gives limits that reject more
    notes: list[str]


def propose_limits(
    samples: Sequence[Sample],
    features: Sequence[str] = (),
    *,
    false_reject_rate: float = 0.01,
    ends: Ends = "both",
) -> Proposal:
    """Propose limits from the features of good samples, which must be independent and sound.

    Without `features`, the usual ones are taken. With `ends` "both", a count gets only a max.
    """
    if not 1e-6 <= false_reject_rate <= 0.25:
        raise InputError(
            f"a rate of false rejects of {false_reject_rate:g} cannot be used: "
            "give a share from 0.000001 to 0.25, such as 0.01 for one good sample in 100"
        )
    if ends not in ("both", "max", "min"):
        raise InputError(f"ends is {ends!r}: use both, max or min")
    if len(samples) < LEAST_SAMPLES:
        raise InputError(
            f"limits need at least {LEAST_SAMPLES} good samples, and there are {len(samples)}"
        )
    values = {name: _values(samples, name) for name in features or _usual_features(samples)}
    ends_of = {name: "max" if _is_count(name) and ends == "both" else ends for name in values}
    end_counts = [2 if ends_of[name] == "both" else 1 for name in values]
    rate_per_feature = false_reject_rate / len(values)
    limits = {}
    for (name, its_values), end_count in zip(values.items(), end_counts, strict=True):
        chance = rate_per_feature / end_count
        least, most = _bounds(name, its_values, chance, _widening_for_tails(chance))
        limits[name] = Limit(
            min=None if ends_of[name] == "max" else least,
            max=None if ends_of[name] == "min" else most,
        )
    ranges = {name: (float(each.min()), float(each.max())) for name, each in values.items()}
    notes = (_outlier_note(name, each) for name, each in values.items())
    return Proposal(
        spec=Spec(limits, GoodSamples(len(samples), ranges, false_reject_rate)),
        false_reject_rate=false_reject_rate,
        unlucky_rate=_unlucky_rate(len(samples), end_counts, rate_per_feature),
        notes=[note for note in notes if note],
    )


def _usual_features(samples: Sequence[Sample]) -> list[str]:
    for choice in (_USUAL_FEATURES, _WITHOUT_BANDS):
        names = [name for name in choice if all(each.get(name) is not None for each in samples)]
        if names:
            return names
    raise InputError("none of the usual features is defined on every sample: name the features")


def _is_count(feature: str) -> bool:
    return feature.endswith("_count") or feature.startswith("heap.lumps_over")


def _values(samples: Sequence[Sample], feature: str) -> Floats:
    values = np.array([sample.get(feature) for sample in samples], float)
    undefined = np.count_nonzero(~np.isfinite(values))
    if undefined:
        raise InputError(
            f"{feature} is undefined on {undefined} of the {len(samples)} good samples, "
            "which a limit on it would reject: leave this feature out"
        )
    if _is_count(feature):
        if values.min() < 0:
            raise InputError(f"{feature} is a count, and cannot be {values.min():g}")
    elif 2 * np.count_nonzero(values == np.median(values)) > len(values):
        raise InputError(
            f"{feature} is {np.median(values):g} on most of the good samples, so its scatter is "
            "not known: leave this feature out, and set its limit by hand"
        )
    return values


def _widening_for_tails(chance: float) -> float:
    """How much farther out than a normal value a long-tailed one lies with this chance."""
    long_tailed = special.stdtrit(_TAIL_FREEDOM, chance) / _TAIL_SD
    return max(float(long_tailed / special.ndtri(chance)), 1.0)


def _bounds(feature: str, values: Floats, chance: float, widening: float) -> tuple[float, float]:
    """The values that one more sample falls below, and rises above, each with this chance."""
    count = len(values)
    factor = _prediction_factor(count, chance)
    if _is_count(feature):
        least, most = _normal_bounds(values, factor)
        roots = np.sqrt(values + _ANSCOMBE)
        by_roots = _normal_bounds(roots, factor)[1] ** 2 - _ANSCOMBE
        # Given the total so far, the next Poisson count has a negative binomial distribution.
        shape = (values.sum() + 1, count / (count + 1))
        least = max(min(least, scipy.stats.nbinom.ppf(chance, *shape)), 0)
        most = max(most, by_roots, scipy.stats.nbinom.isf(chance, *shape))
        return float(math.floor(least)), float(round(most))
    factor *= widening
    least, most = _normal_bounds(values, factor)
    if values.min() >= 0:
        most = max(most, _normal_bounds(np.cbrt(values), factor)[1] ** 3)
    if _is_more_like_lognormal(values):
        most = max(most, math.exp(min(_normal_bounds(np.log(values), factor)[1], _MOST_EXPONENT)))
    step = Decimal(10) ** (math.floor(math.log10(values.std(ddof=1))) - 1)
    return _rounded(least, step, math.floor), _rounded(most, step, math.ceil)


def _is_more_like_lognormal(values: Floats) -> bool:
    """Whether a lognormal distribution has a higher likelihood than a normal one."""
    if values.min() <= 0:
        return False
    logarithms = np.log(values)
    return bool(logarithms.std() * np.exp(logarithms.mean()) < values.std())


def _normal_bounds(values: Floats, factor: float) -> tuple[float, float]:
    half_width = factor * values.std(ddof=1)
    return float(values.mean() - half_width), float(values.mean() + half_width)


def _prediction_factor(count: int, chance: float) -> float:
    return -float(special.stdtrit(count - 1, chance)) * math.sqrt(1 + 1 / count)


def _rounded(value: float, step: Decimal, towards: Callable[[Decimal], int]) -> float:
    return float(towards(Decimal(value) / step) * step)


def _unlucky_rate(count: int, end_counts: Sequence[int], rate_per_feature: float) -> float:
    """The 95th percentile of the true rate over sets of independent, long-tailed features."""
    random = np.random.default_rng(0)
    size = min(count, _MOST_SIMULATED_SAMPLES)
    samples = random.standard_t(_TAIL_FREEDOM, (_SIMULATED_SETS, size))
    means = samples.mean(axis=1)
    deviations = samples.std(axis=1, ddof=1)
    passing = np.ones(_SIMULATED_SETS)
    for end_count in end_counts:
        chance = rate_per_feature / end_count
        half_widths = _prediction_factor(size, chance) * _widening_for_tails(chance) * deviations
        below = special.stdtr(_TAIL_FREEDOM, means - half_widths) if end_count == 2 else 0
        passing *= random.permutation(special.stdtr(_TAIL_FREEDOM, means + half_widths) - below)
    return float(np.percentile(1 - passing, 95))


def _outlier_note(feature: str, values: Floats) -> str | None:
    """One bad sample among the good ones would widen the limit without anybody noticing."""
    furthest = int(np.abs(values - np.median(values)).argmax())
    others = np.delete(values, furthest)
    least, most = _bounds(feature, others, _OUTLIER_CHANCE / 2 / len(values), widening=1)
    if least <= values[furthest] <= most:
        return None
    return (
        f"One sample has {feature} {values[furthest]:.4g}, far from the others "
        f"({others.min():.4g} to {others.max():.4g}). It widens the limit: check that it is good."
    )
