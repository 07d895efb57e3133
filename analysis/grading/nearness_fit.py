"""Fitting the metric of nearness.py, and kernel ridge regression on the nearness."""

import numpy as np
from scipy.special import softmax

from surfgrade.analysis.grading.classifiers import Labels, Matrix
from surfgrade.analysis.grading.covariance import leading_directions
from surfgrade.analysis.grading.estimator import class_means
from surfgrade.analysis.grading.nearness import Metric, nearness

_DIRECTIONS = 12
_KNEE = 2.0  # a direction is shortened if its variance is about this many times the mean
_TOTAL_VARIANCE = 0.6  # of the coordinates, which sets the width of the Gaussian
_PENALTIES = np.logspace(-3, 1.5, 9)
_DECIMALS = 5  # of a direction, whose length is at most 1
_TINY = 1e-9


def fit_metric(inputs: Matrix, labels: Labels, relevance: Matrix) -> Metric:
    """Weight the inputs by relevance, and shorten the directions of most scatter within a grade."""
    scales = np.sqrt(relevance)
    residuals = (inputs - class_means(inputs, labels)[labels]) * scales / np.sqrt(len(labels))
    variances, vectors = leading_directions(residuals, _DIRECTIONS)
    knee = _KNEE * (residuals**2).sum() / len(scales) + _TINY
    shortening = 1 - np.sqrt(knee / (knee + variances))
    directions = (vectors * np.sqrt(shortening)[:, None]).round(_DECIMALS).tolist()
    variance = Metric(scales.tolist(), directions)(inputs).var(axis=0).sum() + _TINY
    return Metric((scales * np.sqrt(_TOTAL_VARIANCE / variance)).tolist(), directions)


def choose_penalty(points: Matrix, labels: Labels, specimens: Labels) -> float:
    """The penalty of the regression: small for clean grades, and large for noisy ones.

    Each penalty is tried with one specimen left out at a time, which needs no new fit. The result
    is their mean, weighted by likelihood, since the best one alone would be partly luck.
    """
    targets = np.eye(labels.max() + 1)[labels]
    variances, vectors = np.linalg.eigh(nearness(points, points) + 1)  # 1 allows an intercept
    of_one_specimen = specimens[:, None] == specimens
    errors = []
    for penalty in _PENALTIES:
        inverse = vectors / (variances + penalty) @ vectors.T
        residuals = np.linalg.solve(inverse * of_one_specimen, inverse @ targets)
        errors.append((residuals**2).sum())
    weights = softmax(-len(set(specimens)) / 2 * np.log(errors))
    return float(np.exp(weights @ np.log(_PENALTIES)))


def kernel_ridge(points: Matrix, targets: Matrix, centres: Matrix, penalty: float) -> Matrix:
    """The weights of the centres. If every point is a centre, this is plain kernel ridge."""
    to_centres = nearness(points, centres)
    among_centres = nearness(centres, centres) + 1e-6 * np.eye(len(centres))
    system = to_centres.T @ to_centres + penalty * among_centres
    return np.asarray(np.linalg.solve(system, to_centres.T @ targets))
