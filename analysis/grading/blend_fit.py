"""Fitting the parts of blend.py, with their usual weights. blend_weights.py adapts those.

The settings below lie in the middle of a wide range that does about equally well on the development
tables of benchmarks/real_tables.py.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from surfgrade.analysis.grading.blend import Blend
from surfgrade.analysis.grading.blend_parts import BlendParts
from surfgrade.analysis.grading.classifiers import Labels, Matrix, Scaling
from surfgrade.analysis.grading.covariance import ledoit_wolf_share, solve_ridge
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import (
    class_means,
    logarithms_of,
    robust_centre_and_spread,
    spread,
)
from surfgrade.analysis.grading.forest import grow_forest
from surfgrade.analysis.grading.methods import Classifier
from surfgrade.analysis.grading.mixtures import fit_mixtures
from surfgrade.analysis.grading.nearness_fit import choose_penalty, fit_metric, kernel_ridge

# Discriminants give log odds that are too sure. The other two parts give shares from 0 to 1.
_ALL_FEATURES_WEIGHT = 0.3
_MAIN_FEATURES_WEIGHT = 0.4
_NEARNESS_WEIGHT = 10.0
_FOREST_WEIGHT = 5.0
_PRIOR_WEIGHT = 0.7  # within the discriminants

_MAIN_FEATURES = 12
_KNEE_SD = 1.5  # values farther than this from the median are compressed
_LEAST_SCATTER = 0.02  # within the grades, as a share of the deviation of all samples
_CHANCE_SCATTER = 0.5
_LEAST_F = 0.05  # a feature that shows nothing alone may still correct another one
_LEAST_SHRINKAGE = 1e-3
_MOST_CENTRES = 300
_MOST_ROWS_FOR_PENALTY = 150
_MOST_ROWS_FOR_RANKS = 1000
_CENTRE_DECIMALS = 3


class _Linear(NamedTuple):
    weights: Matrix
    intercepts: Matrix


def fit(data: Dataset) -> Classifier:
    """The method `blend`, where no held-out samples tell how to weight its parts."""
    return fit_parts(data).blend


def fit_parts(data: Dataset) -> BlendParts:
    """Fit each part of a blend by itself."""
    classes, labels = np.unique(data.labels, return_inverse=True)
    scaling, scaled = _robustly_scaled(data.values)
    compressed = np.arcsinh(scaled)
    spreads = spread(compressed)
    inputs = compressed / spreads

    relevance = _relevance(inputs, labels)
    order = np.argsort(-relevance, kind="stable")
    inputs = inputs.take(order, axis=1)
    relevance = relevance[order]

    priors = _priors(labels, data.specimens)
    row_weights = priors * len(labels) / np.bincount(labels)  # by label
    linear = _linear_parts(inputs, labels, relevance, priors)
    intercepts = np.vstack([linear.intercepts, _NEARNESS_WEIGHT * priors, np.zeros_like(priors)])

    some = _some_rows(labels, _MOST_CENTRES)
    centres = inputs[some].round(_CENTRE_DECIMALS)
    metric = fit_metric(centres, labels[some], relevance)
    points = metric(inputs)
    few = some[:_MOST_ROWS_FOR_PENALTY]
    penalty = choose_penalty(points[few], labels[few], data.specimens[few])
    targets = np.diag(row_weights)[labels] - priors
    centre_weights = kernel_ridge(points, targets, metric(centres), penalty)

    mixtures = fit_mixtures(centres, relevance)
    mixed = mixtures(inputs)
    mixed_relevance = _relevance(mixed[some], labels[some])
    # The trees try a mixture as often as a feature, however many features there are.
    chances = np.append(relevance / relevance.sum(), mixed_relevance / mixed_relevance.sum())
    forest = grow_forest(np.hstack([inputs, mixed]), labels, chances)
    blend = Blend(
        features=[data.names[column] for column in order],
        labels=classes.tolist(),
        scaling=scaling.of_columns(order),
        spreads=spreads[order].tolist(),
        relevance=relevance.tolist(),
        weights=linear.weights.sum(axis=0).tolist(),
        intercepts=intercepts.sum(axis=0).tolist(),
        centres=centres.tolist(),
        centre_weights=(_NEARNESS_WEIGHT * centre_weights).tolist(),
        forest=forest,
        forest_weights=(_FOREST_WEIGHT * row_weights).tolist(),
        metric=metric,
        mixtures=mixtures,
    )
    return BlendParts(blend, linear.weights, intercepts)


def _priors(labels: Labels, specimens: Labels) -> Matrix:
    """How common each grade is taken to be: as in training, unless that may be mere chance.

    Three specimens of one grade and four of another say nothing about tomorrow's samples. So the
    shares are shrunk towards equal ones, by the rule of James and Stein.
    """
    shares = np.bincount(labels) / len(labels)
    equal = 1 / len(shares)
    chi_squared = len(set(specimens)) * ((shares - equal) ** 2).sum() / equal
    freedom = len(shares) - 1
    kept = 1 - freedom / chi_squared if chi_squared > freedom else 0
    return np.asarray(equal + kept * (shares - equal))


def _robustly_scaled(values: Matrix) -> tuple[Scaling, Matrix]:
    """Scale by the median and the deciles, so that one wild value does not hide all others."""
    floors, logged = logarithms_of(values)
    median, deviation = robust_centre_and_spread(logged)
    scale = _KNEE_SD * deviation
    return Scaling(floors, median.tolist(), scale.tolist()), (logged - median) / scale


def _relevance(inputs: Matrix, labels: Labels) -> Matrix:
    """Each feature's deviation between the grades, over its deviation within them.

    Ranks are used, so that a feature which sets one grade far apart does not silence those that
    are needed for the other grades.
    """
    rows = _some_rows(labels, _MOST_ROWS_FOR_RANKS)
    ranks = rankdata(inputs[rows], axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / spread(ranks)
    shares = np.bincount(labels[rows]) / len(rows)
    between = shares @ class_means(ranks, labels[rows]) ** 2
    within = 1 - between + _LEAST_SCATTER**2
    return np.asarray(np.sqrt(between / within + _LEAST_F))


def _linear_parts(inputs: Matrix, labels: Labels, relevance: Matrix, priors: Matrix) -> _Linear:
    """Discriminants on all features, stacked on those on the main ones, which come first.

    Where a few features decide, the others add only noise. Where many do, the few are not enough.
    """
    on_all = _discriminants(inputs, labels, relevance)
    on_main = _discriminants(inputs[:, :_MAIN_FEATURES], labels, relevance[:_MAIN_FEATURES])
    weights = np.zeros((2, *on_all.weights.shape))
    weights[0] = _ALL_FEATURES_WEIGHT * on_all.weights
    weights[1, :, :_MAIN_FEATURES] = _MAIN_FEATURES_WEIGHT * on_main.weights
    log_priors = _PRIOR_WEIGHT * np.log(priors)
    intercepts = [
        _ALL_FEATURES_WEIGHT * (on_all.intercepts + log_priors),
        _MAIN_FEATURES_WEIGHT * (on_main.intercepts + log_priors),
    ]
    return _Linear(weights, np.array(intercepts))


def _discriminants(inputs: Matrix, labels: Labels, relevance: Matrix) -> _Linear:
    """Linear discriminants. The less relevant a feature is, the more it is shrunk."""
    means = class_means(inputs, labels)
    residuals = inputs - means[labels]
    freedom = max(len(labels) - len(means), 1)
    # Among many features of a handful of samples, some agree within each grade by chance.
    scatter = np.maximum(residuals.std(axis=0), max(_LEAST_SCATTER, _CHANCE_SCATTER / freedom))
    least = max(1 / (freedom + 1), _LEAST_SHRINKAGE)
    shrinkage = max(ledoit_wolf_share(residuals / scatter), least)

    # In these units, the covariance is shrunk towards the identity.
    units = scatter * np.sqrt(relevance.max() / relevance)
    rows = residuals * (np.sqrt((1 - shrinkage) / len(labels)) / units)
    weights = solve_ridge(rows, shrinkage, (means / units).T).T / units
    weights *= freedom / len(labels)
    return _Linear(weights, -(weights * means).sum(axis=1) / 2)


def _some_rows(labels: Labels, most: int) -> Labels:
    """Take a row of each grade in turn, so that a rare grade keeps all of its rows."""
    rng = np.random.default_rng(0)
    turns = np.empty(len(labels), np.intp)
    for label, count in enumerate(np.bincount(labels)):
        turns[labels == label] = rng.permutation(count)
    return np.argsort(turns, kind="stable")[:most]
