"""Fitting the distance of likeness.py and its limit, and the bounds of each single feature."""

import numpy as np
from msgspec import structs
from scipy.special import stdtrit

from surfgrade.analysis.grading.classifiers import Matrix, Scaling
from surfgrade.analysis.grading.covariance import leading_directions
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.grading.estimator import (
    class_means,
    logarithms_of,
    robust_centre_and_spread,
    scatter_within,
)
from surfgrade.analysis.grading.likeness import Likeness

_FOLDS = 10
_DIRECTIONS = 10
_SHRINKAGE = 0.3
_BETWEEN = 0.05  # of the covariance between grades, so that a sample between two is ordinary
_LEAST_RELATIVE_SCATTER = 0.01  # a feature such as a dosed volume may hardly vary in training
# The limit, in 95th percentiles of the held-out distances. With few specimens, those distances are
# too long already, since each fold lacks much of the data.
_MARGIN_BY_SPECIMENS = ((12, 40), (3.0, 4.5))
_LEAST_LIMIT = 1.5  # related specimens make held-out ones look closer than new ones will be

_SHARE_OUT_OF_BOUNDS = 0.01  # of ordinary samples, if their features were normally distributed
_HEAVY_TAILS = 1.25  # they are not
_WIDEST_BOUND_SD = 25.0
_TAIL_MARGIN = 2.0
_WIDEST_TAIL_SD = 50.0
_LUMP_SIZES = "heap.lump_d"  # these jump to 0 on a heap without lumps, whose count is checked


def fit_likeness(data: Dataset) -> Likeness:
    """Fit the distance, and its limit on held-out specimens."""
    distances = [
        _fit(fold.training).distances(fold.held_out.values) for fold in data.enough_folds(_FOLDS)
    ]
    margin = np.interp(len(set(data.specimens)), *_MARGIN_BY_SPECIMENS)
    limit = max(float(margin * np.quantile(np.concatenate(distances), 0.95)), _LEAST_LIMIT)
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
    standard = scaling(data.filled().values)
    residuals = standard - np.array(likeness.centres)[data.labels]
    below, above = np.maximum(margin_sd, _tail_margins(residuals))
    ends = np.array([standard.min(axis=0) - below, standard.max(axis=0) + above])
    least, most = scaling.undo(ends)
    least[[name.startswith(_LUMP_SIZES) for name in data.names]] = 0
    return structs.replace(
        envelope,
        least=np.minimum(least, np.min(envelope.low, axis=0)).tolist(),
        most=np.maximum(most, np.max(envelope.high, axis=0)).tolist(),
    )


def _tail_margins(residuals: Matrix) -> Matrix:
    """[below or above, feature]: a feature with a long tail in training will reach further still.

    The largest of n normal values has a square of less than about 2 ln n, so those get no margin.
    """
    _, deviations = robust_centre_and_spread(residuals)
    extremes = np.array([residuals.min(axis=0), residuals.max(axis=0)])
    excess = (extremes / deviations) ** 2 - 2 * np.log(len(residuals))
    return np.asarray(np.clip(_TAIL_MARGIN * excess * deviations, 0, _WIDEST_TAIL_SD))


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
