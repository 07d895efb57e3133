"""Ridge regression of a measured quantity on the features that follow it most closely."""

import numpy as np
from sklearn.linear_model import RidgeCV

from surfgrade.analysis.grading.classifiers import WeightedSum
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.linear import MOST_FEATURES, scaling_of


def fit_regression(data: Dataset) -> WeightedSum:
    """On the features or on their logarithms, whichever predicts a left-out row better."""
    return max((_ridge(data, logarithms) for logarithms in (False, True)), key=lambda f: f[0])[1]


def _ridge(data: Dataset, logarithms: bool) -> tuple[float, WeightedSum]:
    closeness = np.abs(
        np.asarray(data.quantities) @ scaling_of(data.values, logarithms)(data.values)
    )
    names = [data.names[place] for place in np.argsort(-closeness, kind="stable")[:MOST_FEATURES]]
    scaling = scaling_of(values := data.columns(names), logarithms)
    ridge = RidgeCV(np.logspace(-2, 4, 13)).fit(scaling(values), data.quantities)
    return ridge.best_score_, WeightedSum(
        names, scaling, ridge.coef_.tolist(), float(ridge.intercept_)
    )
