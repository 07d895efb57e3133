"""Nested cross-validation: each fold also chooses its method without the specimens held out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.grading.classifiers import DecisionTree, Labels, Leaf, Matrix
from surfgrade.analysis.grading.dataset import Dataset, Fold
from surfgrade.analysis.grading.methods import METHODS, Classifier, evidence_for, methods_to_try
from surfgrade.analysis.surfaces import Mask

_INNER_FOLDS = 4
_LEAST_GAIN_SE = 1.0  # standard errors by which a method must beat one that is preferred to it
_MOST_ROWS_FOR_TEN_FOLDS = 400


@dataclass(frozen=True, slots=True, eq=False)
class Answers:
    """The label and evidence of each row, from a classifier that had not seen its specimen."""

    labels: Labels
    evidence: Matrix

    @classmethod
    def blank(cls, row_count: int, grade_count: int) -> "Answers":
        """Make answers to be filled in fold by fold."""
        return cls(np.zeros(row_count, np.intp), np.zeros((row_count, grade_count)))

    def fill_in(self, fold: Fold, classifier: Classifier) -> None:
        """Store the classifier's answers for the rows that this fold holds out."""
        values = fold.held_out.columns(classifier.features)
        self.labels[fold.held_out_rows] = classifier.predict(values)
        self.evidence[fold.held_out_rows] = evidence_for(classifier, values, self.evidence.shape[1])


class FoldResult(NamedTuple):
    """What is needed to make one fold's own scale."""

    held_out_rows: Mask
    training_labels: Labels
    training_evidence: Matrix


class CrossValidation(NamedTuple):
    """The result of `cross_validate`."""

    method: str  # the one that is chosen on all the data
    nested: Answers  # of the whole procedure, which includes the choice of a method
    by_method: dict[str, Answers]
    folds: list[FoldResult]


def fold_count(data: Dataset) -> int:
    """Ten folds for a small set, which would look worse than it is without a fifth of its data."""
    wanted = 10 if len(data.labels) <= _MOST_ROWS_FOR_TEN_FOLDS else 5
    return min(wanted, len(set(data.specimens)))


def cross_validate(data: Dataset, method: str, grade_count: int) -> CrossValidation:
    """Validate a method, or `auto`, by holding out whole specimens."""
    names = methods_to_try(method, data.ordered)
    nested = Answers.blank(len(data.labels), grade_count)
    by_method = {name: Answers.blank(len(data.labels), grade_count) for name in names}
    folds = []
    for fold in data.folds(fold_count(data)):
        classifiers = {name: _fit(name, fold.training) for name in names}
        for name, classifier in classifiers.items():
            by_method[name].fill_in(fold, classifier)
        best = classifiers[_choose(names, fold.training)]
        nested.fill_in(fold, best)
        evidence = evidence_for(best, fold.training.columns(best.features), grade_count)
        folds.append(FoldResult(fold.held_out_rows, fold.training.labels, evidence))
    return CrossValidation(_choose(names, data), nested, by_method, folds)


def _choose(names: list[str], data: Dataset) -> str:
    """The first method, unless a later one does better on held-out specimens by more than luck."""
    if len(names) == 1 or len(set(data.specimens)) < 2:
        return names[0]
    right = {name: np.zeros(len(data.labels)) for name in names}
    for fold in data.folds(_INNER_FOLDS):
        for name in names:
            classifier = _fit(name, fold.training)
            given = classifier.predict(fold.held_out.columns(classifier.features))
            right[name][fold.held_out_rows] = given == fold.held_out.labels
    best = names[0]
    for name in names[1:]:
        gain_by_specimen = np.bincount(data.specimens, right[name] - right[best])
        standard_error = np.sqrt((gain_by_specimen**2).sum())
        if gain_by_specimen.sum() > _LEAST_GAIN_SE * standard_error:
            best = name
    return best


def _fit(method: str, data: Dataset) -> Classifier:
    if len(set(data.labels)) < 2:  # a fold of a tiny set
        return DecisionTree([], Leaf(int(data.labels[0])))
    return METHODS[method].fit(data)
