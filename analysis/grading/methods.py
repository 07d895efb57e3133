"""The registry of grading methods.

To add a method, write one module with a function `fit(data: Dataset)`, and name it in `METHODS`.
The function returns a classifier as plain data. If none of the kinds in `classifiers.py` suits,
define a subclass of `StoredClassifier` in the same module, and add it to `Classifier` below.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.classifiers import (
    CubicSvm,
    DecisionTree,
    Discriminants,
    Matrix,
    OrderedIndex,
)

if TYPE_CHECKING:
    from surfgrade.analysis.grading.dataset import Dataset

Classifier = DecisionTree | CubicSvm | OrderedIndex | Discriminants
"""Every kind of classifier that a model's file may hold."""


@dataclass(frozen=True, slots=True)
class Method:
    """A way to fit a classifier."""

    # As "module:function". It is imported on first use, so grading never loads scikit-learn.
    function: str
    needs_order: bool = False

    def fit(self, data: "Dataset") -> Classifier:
        """Fit a classifier to data that have no gaps and at least two grades."""
        classifier: Classifier = resolve_name(self.function)(data)
        return classifier


AUTO = "auto"
METHODS = {
    "ordinal": Method("surfgrade.analysis.grading.linear:fit_ordinal", needs_order=True),
    "linear": Method("surfgrade.analysis.grading.linear:fit_linear"),
    "squid": Method("surfgrade.analysis.grading.squid:fit"),
    "svm": Method("surfgrade.analysis.grading.svm:fit"),
}
"""In the order in which `auto` prefers them."""


def methods_to_try(method: str, ordered: bool) -> list[str]:
    """The names of the methods that `--method` stands for, on grades with or without an order."""
    if method == AUTO:
        return [name for name, each in METHODS.items() if ordered or not each.needs_order]
    if METHODS[method].needs_order and not ordered:
        raise InputError(f"the method {method} needs the order of the grades: give it with --order")
    return [method]


def evidence_for(classifier: Classifier, values: Matrix, grade_count: int) -> Matrix:
    """A classifier's evidence, with a column also for each grade that it never gives."""
    evidence = np.full((len(values), grade_count), -1e6)
    evidence[:, classifier.labels] = classifier.evidence(values)
    return evidence
