"""The registry of grading methods.

To add a method, write one module with a function `fit(data: Dataset)`, and name it in `METHODS`.
The function returns a classifier as plain data. If none of the kinds in `classifiers.py` suits,
define a subclass of `StoredClassifier` in the same module, and add it to `Classifier` below.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.blend import Blend
from surfgrade.analysis.grading.classifiers import (
    CubicSvm,
    DecisionTree,
    Discriminants,
    Matrix,
    OrderedIndex,
)

if TYPE_CHECKING:
    from surfgrade.analysis.grading.dataset import Dataset, Fold

Classifier = DecisionTree | CubicSvm | OrderedIndex | Discriminants | Blend
"""Every kind of classifier that a model's file may hold."""


class FoldFits(NamedTuple):
    """A classifier for each fold of a validation, and how to fit further ones."""

    by_fold: Sequence[Classifier]
    fit: Callable[["Dataset"], Classifier]  # with any settings that the folds have chosen


@dataclass(frozen=True, slots=True)
class Method:
    """A way to fit a classifier."""

    # As "module:function". It is imported on first use, so grading never loads scikit-learn.
    function: str
    needs_order: bool = False
    memorises: bool = False  # it has more evidence for a training sample than for a new one
    # The function behind `fit_folds`, if the method chooses settings by held-out samples.
    function_for_folds: str | None = None

    def fit(self, data: "Dataset") -> Classifier:
        """Fit a classifier to data that have no gaps and at least two grades."""
        classifier: Classifier = resolve_name(self.function)(data)
        return classifier

    def fit_folds(self, folds: Sequence["Fold"]) -> FoldFits:
        """Fit a classifier to the training part of each fold."""
        if not self.function_for_folds:
            return FoldFits([self.fit(fold.training) for fold in folds], self.fit)
        fits: FoldFits = resolve_name(self.function_for_folds)(folds)
        return fits


NO_EVIDENCE = -1e6  # for a grade that a classifier never gives
AUTO = "auto"
METHODS = {
    "ordinal": Method("surfgrade.analysis.grading.linear:fit_ordinal", needs_order=True),
    "blend": Method(
        "surfgrade.analysis.grading.blend_fit:fit",
        memorises=True,
        function_for_folds="surfgrade.analysis.grading.blend_weights:fit_folds",
    ),
    "linear": Method("surfgrade.analysis.grading.linear:fit_linear"),
    "squid": Method("surfgrade.analysis.grading.squid:fit"),
    "svm": Method("surfgrade.analysis.grading.svm:fit"),
}
PAPER_METHODS = ("squid", "svm")


def methods_to_try(method: str, *, ordered: bool, grade_count: int) -> list[str]:
    """The names of the methods that `--method` stands for, the preferred one first."""
    if method == AUTO:
        # The order of only two grades tells a classifier nothing.
        return ["ordinal", "blend"] if ordered and grade_count > 2 else ["blend"]
    if METHODS[method].needs_order and not ordered:
        raise InputError(f"the method {method} needs the order of the grades: give it with --order")
    return [method]


def evidence_for(classifier: Classifier, values: Matrix, grade_count: int) -> Matrix:
    """A classifier's evidence, with a column also for each grade that it never gives."""
    return for_all_grades(classifier.evidence(values), classifier, grade_count)


def for_all_grades(evidence: Matrix, classifier: Classifier, grade_count: int) -> Matrix:
    """Add a column to this classifier's evidence for each grade that it never gives."""
    widened = np.full((len(evidence), grade_count), NO_EVIDENCE)
    widened[:, classifier.labels] = evidence
    return widened
