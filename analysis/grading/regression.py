"""Ridge regression of a measured quantity on the features that follow it most closely."""

import numpy as np
from sklearn.linear_model import RidgeCV

from surfgrade.analysis.grading.classifiers import WeightedSum
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.linear import MOST_FEATURES, scaling_of


def fit_regression(data: Dataset) -> WeightedSum:
    """Fit on the features or on their logarithms, whichever predicts a left-out row better."""
    plain_score, plain = _ridge(data, logarithms=False)
    logged_score, logged = _ridge(data, logarithms=True)
    return logged if logged_score > plain_score else plain


def _ridge(data: Dataset, logarithms: bool) -> tuple[float, WeightedSum]:
    standard = scaling_of(data.values, logarithms)(data.values)
    closeness = np.abs(np.asarray(data.quantities) @ standard)
    names = [data.names[place] for place in np.argsort(-closeness, kind="stable")[:MOST_FEATURES]]
    values = data.columns(names)
    scaling = scaling_of(values, logarithms)
    ridge = RidgeCV(np.logspace(-2, 4, 13)).fit(scaling(values), data.quantities)
    fitted = WeightedSum(names, scaling, ridge.coef_.tolist(), float(ridge.intercept_))
    return ridge.best_score_, fitted
