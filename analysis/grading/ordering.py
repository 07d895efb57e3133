"""Whether the measurements agree with an order of the grades.

Names such as TW01 to TW11 may only count things. Along a true order, the outer two of any three
grades are the farthest apart. In a random order, that is so for one triple in three.
"""

from itertools import combinations

import numpy as np

from surfgrade.analysis.grading.classifiers import Matrix
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import class_means, logarithms_of, spread

_LEAST_TRIPLES_IN_ORDER = 0.6
_RESAMPLES = 100
_CERTAINTY = 0.95


def contradicts_order(data: Dataset) -> bool:
    """True only if the data clearly do. Where they cannot tell, the order is believed."""
    grade_count = int(data.labels.max()) + 1
    if grade_count < 3:
        return False
    _, logged = logarithms_of(data.filled().values)
    standard = (logged - logged.mean(axis=0)) / spread(logged)
    # A feature counts by the share of its variance that lies between the grades.
    standard *= class_means(standard, data.labels).var(axis=0)

    rng = np.random.default_rng(0)
    _, specimens = np.unique(data.specimens, return_inverse=True)
    # Random weights of the specimens are a bootstrap that never leaves a grade empty.
    weights = rng.exponential(size=(_RESAMPLES, specimens.max() + 1))[:, specimens]
    centres = []
    for label in range(grade_count):
        own = weights[:, data.labels == label]
        centres.append(own @ standard[data.labels == label] / own.sum(axis=1, keepdims=True))
    shares = _shares_in_order(np.stack(centres, axis=1))
    return bool(np.quantile(shares, _CERTAINTY) < _LEAST_TRIPLES_IN_ORDER)


def _shares_in_order(centres: Matrix) -> Matrix:
    """From [resample, grade, feature]: each resample's share of triples that lie in order."""
    products = centres @ centres.transpose(0, 2, 1)
    lengths = np.einsum("rgg->rg", products)
    apart = lengths[:, :, None] + lengths[:, None, :] - 2 * products
    low, middle, high = np.transpose(list(combinations(range(centres.shape[1]), 3)))
    longer_step = np.maximum(apart[:, low, middle], apart[:, middle, high])
    return np.asarray(np.mean(apart[:, low, high] >= longer_step, axis=1))
