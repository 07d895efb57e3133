"""How well raters agree on grades: with themselves, with each other, and with a reference.

A rater is a person or the machine. Kappa is unweighted. It is None where every rating is the
same, since agreement then cannot be told from chance.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct
from scipy import special

from surfgrade.analysis.errors import InputError

_MOST_CATEGORIES = 30
_MOST_RATERS = 50


class Rating(NamedTuple):
    """One rater's grade for one part. A rater's ratings of a part come in the order of trials."""

    part: str
    rater: str
    grade: str


class Matches(Struct, frozen=True):
    """The parts on which all the ratings in question are the same."""

    parts: int
    share: float
    interval: tuple[float, float]  # 95%, exact (Clopper and Pearson)


class Rater(Struct, frozen=True, kw_only=True):
    """Agreement with oneself needs two trials. Agreement with the reference pools all trials."""

    trials: int
    fleiss_within: float | None
    matches_self: Matches | None
    cohen_vs_reference: float | None
    matches_reference: Matches | None


class Pair(Struct, frozen=True):
    """Two raters, compared trial by trial."""

    raters: tuple[str, str]
    cohen: float | None
    counts: list[list[int]]  # [first rater's category][second rater's category]


class Agreement(Struct, frozen=True, kw_only=True):
    """An attribute agreement study. In `fleiss`, each trial of each rater counts as one rater."""

    fleiss: float | None
    all_agree: Matches
    all_match_reference: Matches | None
    parts: int
    categories: list[str]
    raters: dict[str, Rater]
    pairs: list[Pair]


def agreement_of(
    ratings: Sequence[Rating], references: Mapping[str, str] | None = None
) -> Agreement:
    """Evaluate a study in which each rater graded every part. `references` are by part."""
    parts = list(dict.fromkeys(rating.part for rating in ratings))
    if len(parts) < 2:
        raise InputError(f"agreement needs at least two rated parts, and there are {len(parts)}")
    truths = [references[part] for part in parts] if references else None
    categories = sorted({each.grade for each in ratings} | set(truths or ()), key=_natural_order)
    if len(categories) > _MOST_CATEGORIES:
        raise InputError(
            f"there are {len(categories)} different ratings, and at most {_MOST_CATEGORIES} "
            "grades can be compared: for measured values, use `gauge`"
        )
    by_rater = _by_rater(ratings, parts)
    of_all = [
        [grade for trials in of_part for grade in trials]
        for of_part in zip(*by_rater.values(), strict=True)
    ]
    if len(of_all[0]) < 2 and not truths:
        raise InputError("each part has one rating: add a second rater, a trial or a reference")
    return Agreement(
        fleiss=fleiss_kappa(of_all),
        all_agree=_matches(of_all),
        all_match_reference=_matches(of_all, truths) if truths else None,
        parts=len(parts),
        categories=categories,
        raters={name: _rater(grades, truths) for name, grades in by_rater.items()},
        pairs=[_pair(names, by_rater, categories) for names in combinations(by_rater, 2)],
    )


def cohen_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's kappa of two raters' grades for the same things."""
    first = Counter(grade for grade, _ in pairs)
    second = Counter(grade for _, grade in pairs)
    observed = len([pair for pair in pairs if pair[0] == pair[1]]) / len(pairs)
    by_chance = sum(first[grade] * second[grade] for grade in first) / len(pairs) ** 2
    return _kappa(observed, by_chance)


def fleiss_kappa(grades_by_part: Sequence[Sequence[str]]) -> float | None:
    """Fleiss's kappa, where every part has equally many ratings. None if that number is one."""
    per_part = len(grades_by_part[0])
    if per_part < 2:
        return None
    total = per_part * len(grades_by_part)
    counts = (count for grades in grades_by_part for count in Counter(grades).values())
    observed = sum(count * (count - 1) for count in counts) / (total * (per_part - 1))
    overall = Counter(grade for grades in grades_by_part for grade in grades)
    return _kappa(observed, sum(count**2 for count in overall.values()) / total**2)


def _kappa(observed: float, by_chance: float) -> float | None:
    return None if by_chance == 1 else (observed - by_chance) / (1 - by_chance)


def _natural_order(grade: str) -> tuple[int, str]:
    return (len(grade) if grade.isdecimal() else 0, grade)


def _by_rater(ratings: Sequence[Rating], parts: list[str]) -> dict[str, list[list[str]]]:
    """Each rater's grades, by part and trial."""
    found: dict[str, dict[str, list[str]]] = {}
    for rating in ratings:
        found.setdefault(rating.rater, {}).setdefault(rating.part, []).append(rating.grade)
    if len(found) > _MOST_RATERS:
        raise InputError(f"there are {len(found)} raters, and at most {_MOST_RATERS} are compared")
    for rater, by_part in found.items():
        usual = Counter(map(len, by_part.values())).most_common(1)[0][0]
        for part in parts:
            count = len(by_part.get(part, []))
            if count != usual:
                raise InputError(
                    f"the study is incomplete: the number of ratings of part {part} by {rater} is "
                    f"{count}, and of other parts {usual}. Add what is missing, or remove that part"
                )
    return {rater: [by_part[part] for part in parts] for rater, by_part in found.items()}


def _rater(grades: list[list[str]], truths: list[str] | None) -> Rater:
    trials = len(grades[0])
    with_reference = None
    if truths:
        of_parts = zip(grades, truths, strict=True)
        with_reference = cohen_kappa([(each, truth) for own, truth in of_parts for each in own])
    return Rater(
        trials=trials,
        fleiss_within=fleiss_kappa(grades),
        matches_self=_matches(grades) if trials > 1 else None,
        cohen_vs_reference=with_reference,
        matches_reference=_matches(grades, truths) if truths else None,
    )


def _pair(
    names: tuple[str, str], by_rater: dict[str, list[list[str]]], categories: list[str]
) -> Pair:
    """If one rater made more trials than the other, only those that both made are compared."""
    of_parts = zip(by_rater[names[0]], by_rater[names[1]], strict=True)
    pairs = [pair for first, second in of_parts for pair in zip(first, second, strict=False)]
    tally = Counter(pairs)
    counts = [[tally[first, second] for second in categories] for first in categories]
    return Pair(names, cohen_kappa(pairs), counts)


def _matches(grades_by_part: list[list[str]], truths: list[str] | None = None) -> Matches:
    wanted = truths or [grades[0] for grades in grades_by_part]
    of_parts = zip(grades_by_part, wanted, strict=True)
    count = len([grade for grades, grade in of_parts if set(grades) == {grade}])
    others = len(grades_by_part) - count
    low = float(special.betaincinv(count, others + 1, 0.025)) if count else 0.0
    high = float(special.betaincinv(count + 1, others, 0.975)) if others else 1.0
    return Matches(count, count / len(grades_by_part), (low, high))
