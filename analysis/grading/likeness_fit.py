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
    """The limit comes from held-out specimens. Too few of them cannot show what is ordinary."""
    if len(set(data.specimens)) < _LEAST_SPECIMENS:
        return None
    distances = np.concatenate(
        [_fit(kept).distances(held.values) for kept, held, _ in data.folds(10)]
    )
    limit = max(_MARGIN * float(np.quantile(distances, 0.95)), _LEAST_LIMIT)
    return structs.replace(_fit(data.filled()), limit=limit)


def _fit(data: Dataset) -> Likeness:
    overall, labels = scaling_of(data.values), np.unique(data.labels, return_inverse=True)[1]
    scale = overall.scale * scatter_within(overall(data.values), labels)
    scaling = Scaling(overall.floors, overall.mean, scale.tolist())
    centres = class_means(standard := scaling(data.values), labels)
    own = centres[labels]
    rows = np.vstack([standard - own, np.sqrt(_BETWEEN) * own]) / np.sqrt(len(labels))
    variances, vectors = np.linalg.eigh(rows.T @ rows)
    variances = np.maximum(variances[-_DIRECTIONS:], 0)
    directions = vectors[:, -_DIRECTIONS:] * np.sqrt(variances / (variances + _SHRINKAGE))
    return Likeness(data.names, scaling, centres.tolist(), directions.T.tolist(), 0.0)
