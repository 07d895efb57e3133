"""The few features that decided a sample's grade or estimate, in units and in a sentence.

It works in the same way for every method. Each feature in turn is given the typical value of the
next best grade, and the features that then cost the grade most of its lead are the deciding ones.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surfgrade.analysis.grading.classifiers import Matrix, WeightedSum
from surfgrade.analysis.grading.methods import Classifier, evidence_for
from surfgrade.analysis.grading.wording import listed, with_unit
from surfgrade.analysis.surfaces import Mask

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_MOST_NAMED = 3
_MOST_TRIED = 12
_DIGITS = 3


class Reasons(NamedTuple):
    """The deciding features, the strongest first, and a sentence that gives their values."""

    features: list[str]
    sentence: str


class Answer(NamedTuple):
    """What a classifier was given for one sample, and what it made of it."""

    row: Matrix
    is_measured: Mask  # False where the row has a gap, or a value that stands in for one
    evidence: Matrix
    label: int


def reasons_for_grade(model: "Model", classifier: Classifier, answer: Answer) -> Reasons:
    """Say why a sample has its label, and not the next best one."""
    row, is_measured, evidence, label = answer
    rival = int(np.where(np.arange(len(evidence)) == label, -np.inf, evidence).argmax())
    typical, widths = model.profiles
    # A feature that speaks for the rival by itself would explain nothing to the reader.
    nearer = np.abs(row - typical[rival]) - np.abs(row - typical[label])
    favour = np.where(is_measured, nearer / widths, 0)
    tried = np.argsort(-favour, kind="stable")[:_MOST_TRIED]
    tried = tried[favour[tried] > 0]
    grade = model.grades[label]
    other = model.grades[rival]
    if not len(tried):
        return Reasons([], f"Grade {grade} and not {other}, by no single feature but by all.")

    changed = np.tile(row, (len(tried), 1))
    changed[np.arange(len(tried)), tried] = typical[rival, tried]
    after = evidence_for(classifier, changed, len(evidence))
    lost = evidence[label] - evidence[rival] - (after[:, label] - after[:, rival])
    count = np.clip(np.count_nonzero(lost > 0), 1, _MOST_NAMED)
    names = []
    clauses = []
    for column in tried[np.argsort(-lost, kind="stable")[:count]]:
        name = classifier.features[column]
        value, usual, contrast = _distinct(name, row[column], *typical[[label, rival], column])
        names.append(name)
        clauses.append(f"{name} is {value} (typically {usual} in {grade}, {contrast} in {other})")
    return Reasons(names, f"Grade {grade} and not {other}, mainly because {listed(clauses)}.")


def reasons_for_estimate(estimator: WeightedSum, row: Matrix) -> Reasons:
    """Say which features move the estimate most, from its mean in training."""
    terms = np.nan_to_num(estimator.scaling(row) * estimator.weights)
    names = []
    clauses = []
    for column in np.argsort(-np.abs(terms), kind="stable")[:_MOST_NAMED]:
        name = estimator.features[column]
        names.append(name)
        clauses.append(f"{name} = {with_unit(row[column], name, _DIGITS)} ({terms[column]:+.2g})")
    mean = f"{estimator.intercept:.{_DIGITS}g}"
    return Reasons(names, f"The estimate is moved from the mean of {mean} by {listed(clauses)}.")


def _distinct(feature: str, value: float, usual: float, contrast: float) -> list[str]:
    """The three values with their unit, and with enough digits to tell the two grades apart."""
    size = max(abs(usual), abs(contrast)) / abs(usual - contrast)
    digits = max(_DIGITS, int(np.log10(size)) + 2)
    return [with_unit(each, feature, digits) for each in (value, usual, contrast)]
