"""Fitting the distance of likeness.py, and its limit."""

import numpy as np
from msgspec import structs

from surfgrade.analysis.grading.classifiers import Scaling
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import class_means, scatter_within
from surfgrade.analysis.grading.likeness import Likeness
from surfgrade.analysis.grading.linear import scaling_of

_LEAST_SPECIMENS = 12
_DIRECTIONS = 10
_SHRINKAGE = 0.3
_BETWEEN = 0.05  # of the covariance between grades, so that a sample between two is ordinary
_MARGIN = 3.0
_LEAST_LIMIT = 1.5  # related specimens make held-out ones look closer than new ones will be


def fit_likeness(data: Dataset) -> Likeness | None:
    """Fit the distance, and its limit on held-out specimens. None if there are too few."""
    if len(set(data.specimens)) < _LEAST_SPECIMENS:
        return None
    distances = np.concatenate(
        [_fit(fold.training).distances(fold.held_out.values) for fold in data.folds(10)]
    )
    limit = max(_MARGIN * float(np.quantile(distances, 0.95)), _LEAST_LIMIT)
    return structs.replace(_fit(data.filled()), limit=limit)


def _fit(data: Dataset) -> Likeness:
    overall = scaling_of(data.values)
    _, labels = np.unique(data.labels, return_inverse=True)
    scale = overall.scale * scatter_within(overall(data.values), labels)
    scaling = Scaling(overall.floors, overall.mean, scale.tolist())
    standard = scaling(data.values)
    centres = class_means(standard, labels)
    within_grades = standard - centres[labels]
    between_grades = np.sqrt(_BETWEEN) * centres[labels]
    rows = np.vstack([within_grades, between_grades]) / np.sqrt(len(labels))
    variances, vectors = np.linalg.eigh(rows.T @ rows)
    variances = np.maximum(variances[-_DIRECTIONS:], 0)
    directions = vectors[:, -_DIRECTIONS:] * np.sqrt(variances / (variances + _SHRINKAGE))
    return Likeness(data.names, scaling, centres.tolist(), directions.T.tolist(), limit=0.0)
