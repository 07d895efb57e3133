"""The order of the grades, and the continuous score along them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.classifiers import Labels, Matrix

_LARGEST_OFFSET = 0.4999  # of a step; keeps a score on its own grade's side of the threshold
_NAME_WITH_NUMBER = re.compile(r"(\D*?)((?:^-)?\d{1,9}(?:[.,]\d+)?)(\D*)")


class Scale(Struct, frozen=True):
    """Turns a classifier's evidence into a score, and a score into a grade."""

    numbers: list[float]  # the score in the middle of each grade
    thresholds: list[float]  # a score above one has the next grade
    end_margins: tuple[float, float]  # the typical lead of the first and the last grade

    @property
    def reach(self) -> tuple[float, float]:
        """The lowest and the highest score: half a step beyond the first and the last grade."""
        numbers = self.numbers
        lowest = numbers[0] - (numbers[1] - numbers[0]) / 2
        highest = numbers[-1] + (numbers[-1] - numbers[-2]) / 2
        return lowest, highest

    def scores(self, evidence: Matrix, labels: Labels) -> Matrix:
        """Place each sample within its grade, by its leads over the two neighbouring grades."""
        rows = np.arange(len(labels))
        last = len(self.numbers) - 1
        own = evidence[rows, labels]
        over_lower = np.maximum(own - evidence[rows, np.maximum(labels - 1, 0)], 0)
        over_upper = np.maximum(own - evidence[rows, np.minimum(labels + 1, last)], 0)
        offset = over_lower / (over_lower + over_upper + 1e-300) - 0.5

        # A grade at an end has one neighbour. A typical lead over that one is its middle.
        offset = np.where(labels == 0, (1 - over_upper / self.end_margins[0]) / 2, offset)
        offset = np.where(labels == last, (over_lower / self.end_margins[1] - 1) / 2, offset)

        places = labels + np.clip(offset, -_LARGEST_OFFSET, _LARGEST_OFFSET)
        numbers = self.numbers
        extended = [2 * numbers[0] - numbers[1], *numbers, 2 * numbers[-1] - numbers[-2]]
        return np.asarray(np.interp(places, range(-1, last + 2), extended))

    def score_per_unit(self, cuts: Sequence[float]) -> float:
        """The mean slope of the score, against a sum that `cuts` divide into the grades."""
        return (self.numbers[-1] - self.numbers[0]) / (cuts[-1] - cuts[0] + sum(self.end_margins))

    def labels(self, scores: Matrix) -> Labels:
        """The grade of each score, by the thresholds."""
        return np.searchsorted(self.thresholds, scores)


def fit_scale(grades: list[str], evidence: Matrix, labels: Labels) -> Scale:
    """Make the scale of ordered grades, from a classifier's evidence on typical samples."""

    def typical_lead(end: int, neighbour: int) -> float:
        leads = np.abs(evidence[:, end] - evidence[:, neighbour])[labels == end]
        return max(float(np.median(leads)), 1e-9) if len(leads) else 1.0

    numbers = numbers_in_names(grades) or [float(place + 1) for place in range(len(grades))]
    last = len(grades) - 1
    return Scale(
        numbers=numbers,
        thresholds=[(low + high) / 2 for low, high in pairwise(numbers)],
        end_margins=(typical_lead(0, 1), typical_lead(last, last - 1)),
    )


def in_order(names: Iterable[str], order: Sequence[str] = ()) -> tuple[list[str], bool]:
    """Sort the grades, and say whether their order has a meaning.

    It has if the user gave it, if the grades are numbered or lettered, or if there are only two.
    """
    grades = sorted(names, key=_with_padded_digits)
    if order:
        wanted = [name.strip().casefold() for name in order]
        if sorted(wanted) != sorted(grade.casefold() for grade in grades):
            raise InputError(f"--order must name each grade once: {', '.join(grades)}")
        return sorted(grades, key=lambda grade: wanted.index(grade.casefold())), True
    by_number = sorted(grades, key=_number_or_zero)
    if numbers_in_names(by_number):
        return by_number, True
    lettered = all(re.fullmatch("[A-Z]", grade) for grade in grades)
    return grades, lettered or len(grades) == 2


def numbers_in_names(grades: list[str]) -> list[float] | None:
    """The grades' own numbers, if their names differ only in a number and that number rises."""
    parsed = [name for name in map(_parse, grades) if name]
    if len(parsed) != len(grades) or len({name.pattern for name in parsed}) != 1:
        return None
    numbers = [name.number for name in parsed]
    return numbers if numbers == sorted(set(numbers)) else None


class _NumberedName(NamedTuple):
    pattern: str  # the name with # in place of its number
    number: float


def _parse(grade: str) -> _NumberedName | None:
    match = _NAME_WITH_NUMBER.fullmatch(grade)
    if not match:
        return None
    before, number, after = match.groups()
    return _NumberedName(f"{before}#{after}".casefold(), float(number.replace(",", ".")))


def _number_or_zero(grade: str) -> float:
    name = _parse(grade)
    return name.number if name else 0


def _with_padded_digits(grade: str) -> str:
    """So that "tile 9" sorts before "tile 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), grade)
