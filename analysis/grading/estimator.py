"""What our scikit-learn classifiers share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from surfgrade.analysis.grading.classifiers import Labels, Matrix
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.methods import Classifier

_DECILES_SD = 2.56  # from the first to the last decile of a normal distribution
_LEAST_ROBUST_SD = 0.2  # of the plain deviation, for a feature that is nearly always the same
_MOST_ROWS_FOR_QUANTILES = 1000


class GradeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Chooses the columns `selected_`, standardises them, and hands them to `estimator_`."""

    selected_: Labels
    estimator_: Any

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the classes `y` from the rows of `X`."""
        values, classes = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        if classes.dtype.kind != "i":
            check_classification_targets(classes)
        self.classes_, labels = np.unique(classes, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("training needs two classes or more, and this has one class")
        self._fit(values, labels)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row of `X`."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray(self.classes_[self._predict(values[:, self.selected_])])

    def fit_dataset(self, data: Dataset) -> Classifier:
        """Fit to a dataset without gaps, and return the result as plain data."""
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return self.fit(data.values, data.labels).as_data(data.names)

    def as_data(self, names: list[str]) -> Classifier:
        """The fitted classifier, for a model's file. Its classes must be whole numbers."""
        raise NotImplementedError

    def _fit(self, values: Matrix, labels: Labels) -> None:
        raise NotImplementedError

    def _predict(self, selected: Matrix) -> Labels:
        raise NotImplementedError


def logarithms_of(values: Matrix) -> tuple[list[float | None], Matrix]:
    """Take the logarithm of each column that is all positive. Also return a `Scaling`'s floors."""
    least = values.min(axis=0)
    floors = [float(each) / 2 if each > 0 else None for each in least]
    return floors, np.log(values, out=values.copy(), where=least > 0)


def spread(values: Matrix) -> Matrix:
    """Each column's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)


def robust_centre_and_spread(values: Matrix) -> tuple[Matrix, Matrix]:
    """Each column's median, and its standard deviation as estimated from the deciles."""
    some = np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS_FOR_QUANTILES]
    low, median, high = np.percentile(values[some], [10, 50, 90], axis=0)
    return median, np.maximum((high - low) / _DECILES_SD, _LEAST_ROBUST_SD * spread(values))


def class_means(values: Matrix, labels: Labels) -> Matrix:
    """The mean of each column in each class."""
    return np.array([values[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def scatter_within(values: Matrix, labels: Labels) -> Matrix:
    """Each column's RMS about its class's mean; never quite zero."""
    residuals = values - class_means(values, labels)[labels]
    return np.asarray(np.maximum(np.sqrt((residuals**2).mean(axis=0)), 1e-3 * spread(values)))
