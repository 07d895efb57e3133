"""The order of the grades, and the continuous score along them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.classifiers import Labels, Matrix

_WITHIN = 0.4999  # of a step; keeps a score on its own grade's side of the threshold


class Scale(Struct, frozen=True):
    numbers: list[float]  # the score in the middle of each grade
    thresholds: list[float]  # a score above one has the next grade
    end_margins: tuple[float, float]  # the typical lead of the first and the last grade

    def scores(self, evidence: Matrix, labels: Labels) -> Matrix:
        """Between its borders, a sample lies where its leads over the two neighbours put it."""
        rows, last = np.arange(len(labels)), len(self.numbers) - 1
        down, up = (
            np.maximum(evidence[rows, labels] - evidence[rows, np.clip(labels + step, 0, last)], 0)
            for step in (-1, 1)
        )
        offset = down / (down + up + 1e-300) - 0.5
        offset = np.where(labels == 0, (1 - up / self.end_margins[0]) / 2, offset)
        offset = np.where(labels == last, (down / self.end_margins[1] - 1) / 2, offset)
        n = self.numbers
        places = labels + np.clip(offset, -_WITHIN, _WITHIN)
        beyond = [2 * n[0] - n[1], *n, 2 * n[-1] - n[-2]]
        return np.asarray(np.interp(places, range(-1, last + 2), beyond))

    def labels(self, scores: Matrix) -> Labels:
        return np.searchsorted(self.thresholds, scores)


def fit_scale(grades: list[str], evidence: Matrix, labels: Labels) -> Scale:
    numbers = _numbers_in(grades) or [float(place + 1) for place in range(len(grades))]
    first, last = (
        max(float(np.median(leads)), 1e-9) if len(leads) else 1.0
        for end, near in ((0, 1), (len(grades) - 1, len(grades) - 2))
        for leads in [np.abs(evidence[:, end] - evidence[:, near])[labels == end]]
    )
    return Scale(numbers, [(a + b) / 2 for a, b in pairwise(numbers)], (first, last))


def in_order(names: Iterable[str], order: Sequence[str] = ()) -> tuple[list[str], bool]:
    """The grades, and whether their order means anything: as given, numbered, lettered, or two."""
    grades = sorted(names, key=lambda grade: re.sub(r"\d+", lambda n: n[0].zfill(20), grade))
    if order:
        wanted = [name.strip().casefold() for name in order]
        if sorted(wanted) != sorted(grade.casefold() for grade in grades):
            raise InputError(f"--order must name each grade once: {', '.join(grades)}")
        return sorted(grades, key=lambda grade: wanted.index(grade.casefold())), True
    numbers = {grade: _number_in(grade) for grade in grades}
    if _numbers_in(numbered := sorted(grades, key=lambda grade: (numbers[grade] or ("", 0))[1])):
        return numbered, True
    return grades, len(grades) == 2 or all(re.fullmatch("[A-Z]", grade) for grade in grades)


def _numbers_in(grades: list[str]) -> list[float] | None:
    """If the names differ only in a number, which rises."""
    found = [each for each in map(_number_in, grades) if each]
    numbers = [number for _, number in found]
    alike = len(found) == len(grades) and len({rest for rest, _ in found}) == 1
    return numbers if alike and numbers == sorted(set(numbers)) else None


def _number_in(grade: str) -> tuple[str, float] | None:
    found = re.fullmatch(r"(\D*?)((?:^-)?\d{1,9}(?:[.,]\d+)?)(\D*)", grade)
    return found and (f"{found[1]}#{found[3]}".casefold(), float(found[2].replace(",", ".")))
