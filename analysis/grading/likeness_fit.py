"""Fitting the distance of likeness.py and its limit, and the bounds of each single feature."""

import numpy as np
from msgspec import structs
from scipy.special import stdtrit

from surfgrade.analysis.grading.classifiers import Scaling
from surfgrade.analysis.grading.covariance import leading_directions
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.grading.estimator import class_means, logarithms_of, scatter_within
from surfgrade.analysis.grading.likeness import Likeness

_FOLDS = 10
_DIRECTIONS = 10
_SHRINKAGE = 0.3
_BETWEEN = 0.05  # of the covariance between grades, so that a sample between two is ordinary
_LEAST_RELATIVE_SCATTER = 0.01  # a feature such as a dosed volume may hardly vary in training
_MARGIN = 3.0
_LEAST_LIMIT = 1.5  # related specimens make held-out ones look closer than new ones will be

_SHARE_OUT_OF_BOUNDS = 0.01  # of ordinary samples, if their features were normally distributed
_HEAVY_TAILS = 1.25  # they are not
_WIDEST_BOUND_SD = 25.0
_LUMP_SIZES = "heap.lump_d"  # these jump to 0 on a heap without lumps, whose count is checked


def fit_likeness(data: Dataset) -> Likeness:
    """Fit the distance, and its limit on held-out specimens."""
    distances = [
        _fit(fold.training).distances(fold.held_out.values) for fold in data.enough_folds(_FOLDS)
    ]
    limit = max(_MARGIN * float(np.quantile(np.concatenate(distances), 0.95)), _LEAST_LIMIT)
    return structs.replace(_fit(data.filled()), limit=limit)


def with_bounds(envelope: Envelope, likeness: Likeness, data: Dataset) -> Envelope:
    """Add the values that no feature of an ordinary sample passes.

    Among a hundred features, one is often far out by chance, and three specimens say little about
    a grade's scatter. Student's t allows for both.
    """
    freedom = max(len(set(data.specimens)) - len(likeness.centres), 1)
    tail = _SHARE_OUT_OF_BOUNDS / 2 / len(data.names)
    margin_sd = min(-_HEAVY_TAILS * stdtrit(freedom, tail), _WIDEST_BOUND_SD)
    scaling = likeness.scaling
    ends = scaling(np.array([np.nanmin(data.values, axis=0), np.nanmax(data.values, axis=0)]))
    least, most = scaling.undo(ends + np.array([[-margin_sd], [margin_sd]]))
    least[[name.startswith(_LUMP_SIZES) for name in data.names]] = 0
    return structs.replace(
        envelope,
        least=np.minimum(least, np.min(envelope.low, axis=0)).tolist(),
        most=np.maximum(most, np.max(envelope.high, axis=0)).tolist(),
    )


def _fit(data: Dataset) -> Likeness:
    floors, logged = logarithms_of(data.values)
    _, labels = np.unique(data.labels, return_inverse=True)
    mean = logged.mean(axis=0)
    scatter = scatter_within(logged, labels)
    is_logged = np.array([floor is not None for floor in floors])
    scatter[is_logged] = np.maximum(scatter[is_logged], _LEAST_RELATIVE_SCATTER)
    standard = (logged - mean) / scatter
    centres = class_means(standard, labels)
    within_grades = standard - centres[labels]
    between_grades = np.sqrt(_BETWEEN * np.bincount(labels))[:, None] * centres
    rows = np.vstack([within_grades, between_grades]) / np.sqrt(len(labels))
    variances, vectors = leading_directions(rows, _DIRECTIONS)
    directions = vectors * np.sqrt(variances / (variances + _SHRINKAGE))[:, None]
    scaling = Scaling(floors, mean.tolist(), scatter.tolist())
    return Likeness(data.names, scaling, centres.tolist(), directions.tolist(), limit=0.0)
