"""Cross-validation by whole specimens, and the choice between methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.grading.classifiers import DecisionTree, Labels, Leaf, Matrix
from surfgrade.analysis.grading.confidence import leads_of
from surfgrade.analysis.grading.dataset import Dataset, Fold
from surfgrade.analysis.grading.findings import CurvePoint
from surfgrade.analysis.grading.methods import (
    AUTO,
    METHODS,
    NO_EVIDENCE,
    PAPER_METHODS,
    Classifier,
    methods_to_try,
)
from surfgrade.analysis.surfaces import Mask

_LEAST_GAIN_SE = 1.0  # standard errors by which a method must beat one that is preferred to it
_LEAST_CORRELATION = 0.5  # of the grades given with the true ones, if they lie along one line
_MOST_ROWS_FOR_TEN_FOLDS = 400
_MOST_ROWS_FOR_FIVE_FOLDS = 3000
_ROWS_FOR_TYPICAL_LEAD = 300
_CURVE_SHARES = (1 / 3, 2 / 3)

# The papers' methods take time that grows faster than the table does.
_MOST_ROWS_TO_COMPARE = 1000
_MOST_COLUMNS_TO_COMPARE = 300


@dataclass(frozen=True, slots=True, eq=False)
class Answers:
    """The label and evidence of each row, from a classifier that had not seen its specimen.

    The size of the evidence can differ a hundredfold between classifiers that were fitted to a
    few specimens more or less. So it is kept in units of each classifier's `typical_lead`.
    """

    labels: Labels
    evidence: Matrix

    @classmethod
    def blank(cls, row_count: int, grade_count: int) -> "Answers":
        """Make answers to be filled in fold by fold."""
        return cls(np.zeros(row_count, np.intp), np.full((row_count, grade_count), NO_EVIDENCE))

    def fill_in(self, fold: Fold, classifier: Classifier) -> None:
        """Store the classifier's answers for the rows that this fold holds out."""
        values = fold.held_out.columns(classifier.features)
        labels, evidence = classifier.labels_and_evidence(values)
        self.labels[fold.held_out_rows] = labels
        evidence = evidence / typical_lead(classifier, fold.training)
        self.evidence[np.ix_(fold.held_out_rows, np.array(classifier.labels))] = evidence

    def evidence_as_of(self, classifier: Classifier, training: Dataset) -> Matrix:
        """The evidence, in the size that it has for this classifier of all the data."""
        scaled = self.evidence * typical_lead(classifier, training)
        return np.where(self.evidence == NO_EVIDENCE, NO_EVIDENCE, scaled)


class CrossValidation(NamedTuple):
    """The result of `cross_validate`."""

    method: str  # the one that is chosen on all the data
    by_method: dict[str, Answers]
    choices: list[tuple[Mask, str]]  # each fold's rows, and the method that the other folds chose
    fit: Callable[[Dataset], Classifier]  # by `method`, with the settings that the folds chose

    def labels(self) -> Labels:
        """The held-out labels of the whole procedure, which includes the choice of a method."""
        labels = self.by_method[self.method].labels.copy()
        for rows, method in self.choices:
            labels[rows] = self.by_method[method].labels[rows]
        return labels


def typical_lead(classifier: Classifier, training: Dataset) -> float:
    """The median lead of the best grade over the next, on the classifier's own training rows."""
    if len(classifier.labels) < 2:
        return 1.0
    rows = np.random.default_rng(0).permutation(len(training.labels))[:_ROWS_FOR_TYPICAL_LEAD]
    evidence = classifier.evidence(training.columns(classifier.features)[rows])
    return float(np.median(leads_of(evidence, evidence.argmax(axis=1)))) or 1.0


def fold_count(data: Dataset) -> int:
    """More folds for a small set, which would look worse than it is without much of its data."""
    wanted = 3
    if len(data.labels) <= _MOST_ROWS_FOR_TEN_FOLDS:
        wanted = 10
    elif len(data.labels) <= _MOST_ROWS_FOR_FIVE_FOLDS:
        wanted = 5
    if data.quantities is not None:
        return min(wanted, len(set(data.specimens)))
    # With more folds, a held-out specimen's own grade would always be rarer in training than most.
    return min(wanted, max(int(data.specimen_counts().max()), 2))


def cross_validate(data: Dataset, method: str, grade_count: int) -> CrossValidation:
    """Validate a method, or `auto`, by holding out whole specimens."""
    candidates = methods_to_try(method, ordered=data.ordered, grade_count=grade_count)
    names = list(candidates)
    is_small = len(data.labels) <= _MOST_ROWS_TO_COMPARE
    if method == AUTO and is_small and len(data.names) <= _MOST_COLUMNS_TO_COMPARE:
        names += PAPER_METHODS

    folds = list(data.folds(fold_count(data)))
    usable = [fold for fold in folds if _has_two_grades(fold.training)]
    fits = {name: METHODS[name].fit_folds(usable) for name in names}
    by_method = {name: Answers.blank(len(data.labels), grade_count) for name in names}
    for name, answers in by_method.items():
        for fold, classifier in zip(usable, fits[name].by_fold, strict=True):
            answers.fill_in(fold, classifier)
        for fold in folds:
            if not _has_two_grades(fold.training):
                answers.fill_in(fold, _of_one_grade(fold.training))

    given = {name: by_method[name].labels for name in candidates}
    held_out = [fold.held_out_rows for fold in folds]
    choices = [(rows, _choose(given, data, counted=~rows)) for rows in held_out]
    chosen = _choose(given, data, counted=np.ones(len(data.labels), bool))
    return CrossValidation(chosen, by_method, choices, fits[chosen].fit)


def learning_curve(data: Dataset, result: CrossValidation) -> list[CurvePoint]:
    """The chosen method's accuracy in the same folds, with fewer specimens of each grade."""
    shares = [*_CURVE_SHARES, 1.0]
    sizes: dict[float, list[int]] = {share: [] for share in shares}
    right: dict[float, list[bool]] = {share: [] for share in shares}
    for number, fold in enumerate(data.enough_folds(fold_count(data))):
        for share in shares:
            training = fold.training.part(share, seed=number)
            if share < 1:
                fit = result.fit if _has_two_grades(training) else _of_one_grade
                classifier = fit(training)
                given = classifier.predict(fold.held_out.columns(classifier.features))
            else:
                given = result.by_method[result.method].labels[fold.held_out_rows]
            sizes[share].append(len(set(training.specimens)))
            right[share] += (given == fold.held_out.labels).tolist()
    accuracies = {round(float(np.mean(sizes[each]))): np.mean(right[each]) for each in shares}
    return [CurvePoint(size, float(accuracy)) for size, accuracy in accuracies.items()]


def _choose(given: dict[str, Labels], data: Dataset, counted: Mask) -> str:
    """The first method, unless a later one does better on the counted rows by more than luck.

    A method that needs the order goes last if its answers do not follow that order.
    """
    truths = data.labels[counted]
    answers = {name: labels[counted] for name, labels in given.items()}

    def misses_order(name: str) -> bool:
        return METHODS[name].needs_order and not _rise_together(answers[name], truths)

    best, *others = sorted(answers, key=misses_order)
    for name in others:
        gains = (answers[name] == truths).astype(float) - (answers[best] == truths)
        gain_by_specimen = np.bincount(data.specimens[counted], gains)
        standard_error = np.sqrt((gain_by_specimen**2).sum())
        if gain_by_specimen.sum() > _LEAST_GAIN_SE * standard_error:
            best = name
    return best


def _rise_together(given: Labels, truths: Labels) -> bool:
    covariance = np.mean((given - given.mean()) * truths)
    return bool(covariance > _LEAST_CORRELATION * given.std() * truths.std())


def _has_two_grades(data: Dataset) -> bool:
    """A fold of a tiny set may have only one."""
    return len(set(data.labels)) > 1


def _of_one_grade(data: Dataset) -> Classifier:
    return DecisionTree([], Leaf(int(data.labels[0])))
