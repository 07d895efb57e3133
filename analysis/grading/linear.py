"""Small models on weighted sums of the dozen features that part the grades best.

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
from surfgrade.analysis.grading.estimator import GradeClassifier, scatter_within, spread

MOST_FEATURES = 12
_PENALTY = 5.0
_CUT_SCALE = 100.0  # large inputs need small weights, so the penalty spares the cuts
_SHRINKAGE = 0.25


def scaling_of(values: Matrix, logarithms: bool = True) -> Scaling:
    floors = [
        float(least) / 2 if logarithms and least > 0 else None for least in values.min(axis=0)
    ]
    logged = Scaling(floors, [0.0] * len(floors), [1.0] * len(floors))(values)
    return Scaling(floors, logged.mean(axis=0).tolist(), spread(logged).tolist())


class _OnBestFeatures(GradeClassifier):
    def _select(self, values: Matrix, labels: Labels) -> Matrix:
        """Those that scatter least within a grade, in units of that scatter."""
        scatter = scatter_within(scaling_of(values)(values), labels)
        scatter[np.ptp(values, axis=0) == 0] = 1
        self.selected_ = np.argsort(scatter, kind="stable")[:MOST_FEATURES]
        overall = scaling_of(values := values[:, self.selected_])
        scale = overall.scale * scatter[self.selected_]
        self.scaling_ = Scaling(overall.floors, overall.mean, scale.tolist())
        return self.scaling_(values)


class OrdinalClassifier(_OnBestFeatures):
    """Logistic regressions between neighbouring classes, which share their weights.

    So every sample helps to find the one direction in which the grade rises, and only the cuts
    along it belong to a pair of classes. The classes must sort in the order of the grades.
    """

    def _fit(self, values: Matrix, labels: Labels) -> None:
        standard, cuts = self._select(values, labels), len(self.classes_) - 1
        rows = np.concatenate([np.flatnonzero(labels < cuts), np.flatnonzero(labels > 0)])
        upper = np.arange(len(rows)) >= np.sum(labels < cuts)
        # Each class weighs alike, so that a rare grade is not squeezed out.
        weights = (len(labels) / (cuts + 1) / np.bincount(labels))[labels[rows]]
        self.estimator_ = LogisticRegression(
            C=1 / _PENALTY, fit_intercept=False, solver="newton-cholesky"
        ).fit(self._against(standard[rows], labels[rows] - upper), upper, weights)

    def _predict(self, selected: Matrix) -> Labels:
        """The number of cuts that a sample lies above."""
        cuts, standard = len(self.classes_) - 1, self.scaling_(selected)
        asked = self._against(standard.repeat(cuts, axis=0), np.tile(range(cuts), len(standard)))
        return np.asarray(self.estimator_.predict(asked).reshape(-1, cuts).sum(axis=1))

    def _against(self, standard: Matrix, cuts: Labels) -> Matrix:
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
        # Each row twice changes no estimate, and lets a class of one row through.
        self.estimator_ = LinearDiscriminantAnalysis("lsqr", _SHRINKAGE, np.full(count, 1 / count))
        self.estimator_.fit(standard.repeat(2, axis=0), labels.repeat(2))

    def _predict(self, selected: Matrix) -> Labels:
        return np.asarray(self.estimator_.predict(self.scaling_(selected)))

    def as_data(self, names: list[str]) -> Discriminants:
        weights, intercepts = self.estimator_.coef_, self.estimator_.intercept_
        if len(self.classes_) == 2:  # scikit-learn keeps only the difference
            weights, intercepts = np.vstack([-weights, weights]) / 2, intercepts * [-0.5, 0.5]
        return Discriminants(
            features=[names[place] for place in self.selected_],
            scaling=self.scaling_,
            labels=self.classes_.tolist(),
            weights=weights.tolist(),
            intercepts=intercepts.tolist(),
        )
