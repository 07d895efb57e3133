"""Compares groups of measurements: each feature's mean and spread, and how surely they differ.

Each measurement counts as one independent sample of its group.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, structs
from scipy import special

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.versions import MIXED_METHODS
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import is_direction, unit_of

Certainty = Literal["sure", "possible", "not shown", "untested"]

MOST_GROUPS = 20
_LEVEL = 0.05
_PITCH_TOLERANCE = 0.02
_SIDE_TOLERANCE = 0.1


class Spread(Struct, frozen=True):
    """One feature in one group. `count` samples have a value, and one sample has no `sd`."""

    count: int
    mean: float
    sd: float | None


class Difference(Struct, frozen=True, kw_only=True):
    """How one feature of a group differs from that of a reference group."""

    feature: str
    unit: str
    group: str
    reference: str
    in_group: Spread
    in_reference: Spread
    difference: float  # the group's mean less the reference's
    difference_pct: float | None  # of the size of the reference's mean
    interval: tuple[float, float] | None = None  # holds the true difference 19 times in 20
    d_prime: float | None = None  # the size of the difference in standard deviations
    p_value: float | None = None  # of this test alone
    p_adjusted: float | None = None  # by Holm's method, for all tests of the comparison
    certainty: Certainty = "untested"


class Comparison(Struct, frozen=True, kw_only=True):
    """The result of comparing groups."""

    counts: dict[str, int]  # of the samples in each group; a master comes first
    spreads: dict[str, dict[str, Spread]]  # by feature, and then by each group that has values
    differences: list[Difference]  # the largest first
    notes: list[str]  # what was left out, and what else could explain a difference
    simulated: bool


class _Test(NamedTuple):
    p_value: float
    interval: tuple[float, float] | None = None
    d_prime: float | None = None


def compare_groups(
    groups: Mapping[str, Sequence[Measurement]], master: str | None = None
) -> Comparison:
    """Compare each group with the one named `master`, or else with each other group."""
    check_group_count(len(groups))
    sound = {name: _sound(name, samples) for name, samples in groups.items()}
    everything = [sample for samples in sound.values() for sample in samples]
    if len({bool(sample.resolution_um) for sample in everything}) > 1:
        raise InputError(f"{MIXED_METHODS}: measure all of them from their photos")
    if len({sample.recipe_digest for sample in everything} - {None}) > 1:
        recipes = ", ".join(dict.fromkeys(sample.recipe for sample in everything))
        raise InputError(
            f"the samples were measured with different recipes ({recipes}), so their features "
            "cannot be compared: measure all of them with one recipe"
        )
    spreads = _spreads(sound)
    pairs = list(combinations(sound, 2))
    if master is not None:
        pairs = [(master, name) for name in sound if name != master]
    differences = [
        _difference(feature, group, reference, by_group)
        for feature, by_group in spreads.items()
        for reference, group in pairs
        if reference in by_group and group in by_group
    ]
    if not differences:
        raise InputError("the groups have no feature in common that has values")
    left_out = [
        f"{sample.file} is left out: {sample.reason}"
        for samples in groups.values()
        for sample in samples
        if sample.reason
    ]
    return Comparison(
        counts={name: len(samples) for name, samples in sound.items()},
        spreads=spreads,
        differences=sorted(_with_certainty(differences), key=_size, reverse=True),
        notes=[*left_out, *_unlike_sampling(everything)],
        simulated=any(sample.simulated for sample in everything),
    )


def check_group_count(count: int) -> None:
    """Refuse too few groups, and more than a table or a plot can tell apart."""
    if not 2 <= count <= MOST_GROUPS:
        raise InputError(
            f"a comparison needs 2 to {MOST_GROUPS} groups, and got {count}: give a folder, "
            "a file or a table for each group"
        )


def _sound(name: str, samples: Sequence[Measurement]) -> list[Measurement]:
    sound = [sample for sample in samples if not sample.reason]
    if not sound:
        cause = f": {samples[0].file}: {samples[0].reason}" if samples else ""
        raise InputError(f"group {name} has no sample that can be compared{cause}")
    return sound


def _spreads(groups: Mapping[str, Sequence[Measurement]]) -> dict[str, dict[str, Spread]]:
    names = (name for samples in groups.values() for each in samples for name in each.features)
    spreads: dict[str, dict[str, Spread]] = {}
    for name in dict.fromkeys(names):
        if is_direction(name):
            continue
        for group, samples in groups.items():
            values = np.array([each.features.get(name) for each in samples], float)
            values = values[np.isfinite(values)]
            if len(values):
                spreads.setdefault(name, {})[group] = _spread(values)
    return spreads


def _spread(values: np.ndarray) -> Spread:
    offsets = values - values[0]  # so that equal values have a spread of exactly 0
    sd = float(offsets.std(ddof=1)) if len(values) > 1 else None
    return Spread(len(values), float(values[0] + offsets.mean()), sd)


def _difference(
    feature: str, group: str, reference: str, by_group: Mapping[str, Spread]
) -> Difference:
    ours = by_group[group]
    theirs = by_group[reference]
    difference = ours.mean - theirs.mean
    test = _test(ours, theirs)
    return Difference(
        feature=feature,
        unit=unit_of(feature),
        group=group,
        reference=reference,
        in_group=ours,
        in_reference=theirs,
        difference=difference,
        difference_pct=100 * difference / abs(theirs.mean) if theirs.mean else None,
        **(test._asdict() if test else {}),
    )


def _test(first: Spread, second: Spread) -> _Test | None:
    """Welch's t test. A single sample is taken to have the spread of the other group."""
    if first.sd is None:
        return None if second.sd is None else _t_test(first, second, second.sd, second.sd)
    return _t_test(first, second, first.sd, first.sd if second.sd is None else second.sd)


def _t_test(first: Spread, second: Spread, first_sd: float, second_sd: float) -> _Test:
    difference = first.mean - second.mean
    first_variance = first_sd**2 / first.count  # of the mean
    second_variance = second_sd**2 / second.count
    variance = first_variance + second_variance
    if variance == 0:
        return _without_spread(first, second)
    if min(first.count, second.count) == 1:
        freedom = float(max(first.count, second.count) - 1)
    else:
        share = first_variance / variance
        freedom = 1 / (share**2 / (first.count - 1) + (1 - share) ** 2 / (second.count - 1))
    error = math.sqrt(variance)
    half_width = error * float(special.stdtrit(freedom, 1 - _LEVEL / 2))
    return _Test(
        p_value=2 * float(special.stdtr(freedom, -abs(difference) / error)),
        interval=(difference - half_width, difference + half_width),
        d_prime=abs(difference) / math.sqrt((first_sd**2 + second_sd**2) / 2),
    )


def _without_spread(first: Spread, second: Spread) -> _Test:
    """Counts may be constant in both groups. Then p is the chance of so clean a split."""
    if first.mean == second.mean:
        return _Test(p_value=1.0, d_prime=0.0)
    clean_splits = 2 if first.count == second.count else 1
    return _Test(p_value=clean_splits / math.comb(first.count + second.count, first.count))


def _with_certainty(differences: Sequence[Difference]) -> list[Difference]:
    """Among a hundred features, five differ by chance at p < 0.05. Holm's method allows for it."""
    tested = [(each.p_value, each) for each in differences if each.p_value is not None]
    tested.sort(key=lambda pair: pair[0])
    results = [each for each in differences if each.p_value is None]
    adjusted = 0.0
    for rank, (p_value, each) in enumerate(tested):
        adjusted = max(adjusted, min(1.0, (len(tested) - rank) * p_value))
        certainty = "not shown"
        if adjusted < _LEVEL:
            certainty = "sure"
        elif p_value < _LEVEL:
            certainty = "possible"
        results.append(structs.replace(each, p_adjusted=adjusted, certainty=certainty))
    return results


def _size(each: Difference) -> tuple[float, float]:
    """d′ decides. Untested differences come last, in the order of their relative size."""
    relative = 0.0
    if each.difference:
        relative = abs(each.difference) / max(abs(each.in_group.mean), abs(each.in_reference.mean))
    if each.p_value is None:
        return -1.0, relative
    return math.inf if each.d_prime is None else each.d_prime, relative


def _unlike_sampling(samples: Sequence[Measurement]) -> list[str]:
    pitches_um = [max(each.sampling_um) for each in samples if each.sampling_um]
    sides_mm = [each.side_mm for each in samples if each.side_mm]
    notes = []
    if pitches_um and max(pitches_um) > (1 + _PITCH_TOLERANCE) * min(pitches_um):
        notes.append(
            f"The pitches range from {min(pitches_um):.4g} to {max(pitches_um):.4g} µm. "
            "That alone changes slopes, curvatures and the shortest bands."
        )
    if sides_mm and max(sides_mm) > (1 + _SIDE_TOLERANCE) * min(sides_mm):
        notes.append(
            f"The sides of the maps range from {min(sides_mm):.4g} to {max(sides_mm):.4g} mm. "
            "That alone changes extreme heights, counts and the longest bands."
        )
    return notes
