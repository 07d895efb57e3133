"""Small models on weighted sums of the dozen features that separate the grades best.

A tree decides on one feature at a time, and so takes on all of its scatter. A sum averages the
scatter of several away. Texture parameters scatter by a share of their value, hence logarithms.
"""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from surfgrade.analysis.grading.classifiers import (
    Discriminants,
    Labels,
    Matrix,
    OrderedIndex,
    Scaling,
)
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import (
    GradeClassifier,
    logarithms_of,
    scatter_within,
    spread,
)
from surfgrade.analysis.grading.methods import Classifier

MOST_FEATURES = 12
_PENALTY = 5.0
_CUT_SCALE = 100.0  # large inputs need small weights, so the penalty spares the cuts
_SHRINKAGE = 0.25


def fit_ordinal(data: Dataset) -> Classifier:
    """The method `ordinal`."""
    return OrdinalClassifier().fit_dataset(data)


def fit_linear(data: Dataset) -> Classifier:
    """The method `linear`."""
    return LinearClassifier().fit_dataset(data)


def scaling_of(values: Matrix, logarithms: bool = True) -> Scaling:
    """The scaling that standardises these columns, as logarithms where they are all positive."""
    floors: list[float | None] = [None] * values.shape[1]
    logged = values
    if logarithms:
        floors, logged = logarithms_of(values)
    return Scaling(floors, logged.mean(axis=0).tolist(), spread(logged).tolist())


class _OnBestFeatures(GradeClassifier):
    def _select(self, values: Matrix, labels: Labels) -> Matrix:
        """Choose the features that scatter least within a grade, and scale them by that scatter."""
        _, logged = logarithms_of(values)
        scatter = scatter_within(logged, labels) / spread(logged)
        scatter[np.ptp(values, axis=0) == 0] = 1
        self.selected_ = np.argsort(scatter, kind="stable")[:MOST_FEATURES]
        values = values[:, self.selected_]
        overall = scaling_of(values)
        scale = overall.scale * scatter[self.selected_]
        self.scaling_ = Scaling(overall.floors, overall.mean, scale.tolist())
        return self.scaling_(values)


class OrdinalClassifier(_OnBestFeatures):
    """Logistic regressions between neighbouring classes, which share their weights.

    So every sample helps to find the one direction in which the grade rises, and only the cuts
    along it belong to a pair of classes. The classes must sort in the order of the grades.
    """

    def _fit(self, values: Matrix, labels: Labels) -> None:
        standard = self._select(values, labels)
        class_count = len(self.classes_)
        # A sample is used twice: it lies below the cut over its class, and above the cut under it.
        below = np.flatnonzero(labels < class_count - 1)
        above = np.flatnonzero(labels > 0)
        rows = np.concatenate([below, above])
        cuts = np.concatenate([labels[below], labels[above] - 1])
        is_above = np.arange(len(rows)) >= len(below)
        # Each class weighs alike, so that a rare grade is not squeezed out.
        weights = (len(labels) / class_count / np.bincount(labels))[labels[rows]]
        self.estimator_ = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
        # The penalty is in the weights, since scikit-learn 1.10 renames its own parameter for it.
        self.estimator_.fit(self._with_cuts(standard[rows], cuts), is_above, weights / _PENALTY)

    def _predict(self, selected: Matrix) -> Labels:
        """The number of cuts that a sample lies above."""
        cut_count = len(self.classes_) - 1
        rows = self.scaling_(selected).repeat(cut_count, axis=0)
        cuts = np.tile(range(cut_count), len(selected))
        is_above = self.estimator_.predict(self._with_cuts(rows, cuts)).reshape(-1, cut_count)
        return np.asarray(np.count_nonzero(is_above, axis=1))

    def _with_cuts(self, standard: Matrix, cuts: Labels) -> Matrix:
        """Add columns that say with which cut each row is compared."""
        return np.column_stack([standard, -_CUT_SCALE * np.eye(len(self.classes_) - 1)[cuts]])

    def as_data(self, names: list[str]) -> OrderedIndex:
        weights, cuts = np.split(self.estimator_.coef_[0], [len(self.selected_)])
        return OrderedIndex(
            features=[names[place] for place in self.selected_],
            scaling=self.scaling_,
            weights=weights.tolist(),
            intercept=0.0,
            labels=self.classes_.tolist(),
            cuts=np.sort(_CUT_SCALE * cuts).tolist(),
        )


class LinearClassifier(_OnBestFeatures):
    """Linear discriminants with shrunken correlations, for classes that lie along no one line."""

    def _fit(self, values: Matrix, labels: Labels) -> None:
        count = len(self.classes_)
        standard = self._select(values, labels)
        # Using each row twice changes no estimate, and makes a class of one row acceptable.
        self.estimator_ = LinearDiscriminantAnalysis(
            solver="lsqr", shrinkage=_SHRINKAGE, priors=np.full(count, 1 / count)
        )
        self.estimator_.fit(standard.repeat(2, axis=0), labels.repeat(2))

    def _predict(self, selected: Matrix) -> Labels:
        return np.asarray(self.estimator_.predict(self.scaling_(selected)))

    def as_data(self, names: list[str]) -> Discriminants:
        weights = self.estimator_.coef_
        intercepts = self.estimator_.intercept_
        if len(self.classes_) == 2:  # scikit-learn keeps only the difference
            weights = np.vstack([-weights, weights]) / 2
            intercepts = intercepts * [-0.5, 0.5]
        return Discriminants(
            features=[names[place] for place in self.selected_],
            scaling=self.scaling_,
            labels=self.classes_.tolist(),
            weights=weights.tolist(),
            intercepts=intercepts.tolist(),
        )
