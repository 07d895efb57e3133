"""Confidence intervals for validated figures.

The fields of one specimen are not independent, so they count as fewer samples than they are.
"""

import numpy as np

from surfgrade.analysis.grading.classifiers import Labels, Matrix
from surfgrade.analysis.surfaces import Mask

_Z = 1.959964  # for 95%
_RESAMPLES = 1000


def accuracy_interval(right: Mask, specimens: Labels) -> tuple[float, float]:
    """Wilson's 95% interval, for the number of independent samples that these are equal to."""
    _, specimens = np.unique(specimens, return_inverse=True)
    specimen_count = int(specimens.max()) + 1
    accuracy = float(right.mean())
    variance = (np.bincount(specimens, right - accuracy) ** 2).sum() / len(right) ** 2
    effective_count = float(specimen_count)
    if variance > 1e-20:
        effective_count = np.clip(accuracy * (1 - accuracy) / variance, specimen_count, len(right))
    centre = accuracy + _Z**2 / (2 * effective_count)
    half_width = _Z * np.sqrt(
        accuracy * (1 - accuracy) / effective_count + (_Z / (2 * effective_count)) ** 2
    )
    ends = np.array([centre - half_width, centre + half_width]) / (1 + _Z**2 / effective_count)
    low, high = np.clip(ends, 0, 1)
    return float(low), float(high)


def r2_interval(truths: Matrix, estimates: Matrix, specimens: Labels) -> tuple[float, float]:
    """The 95% interval of R², by drawing whole specimens with replacement."""
    _, specimens = np.unique(specimens, return_inverse=True)
    centred = truths - truths.mean()
    terms = [np.ones(len(truths)), centred, centred**2, (truths - estimates) ** 2]
    sums_by_specimen = np.column_stack([np.bincount(specimens, term) for term in terms])
    count = len(sums_by_specimen)
    times_drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    rows, total, squares, squared_errors = (times_drawn @ sums_by_specimen).T
    variation = np.maximum(squares - total**2 / rows, 1e-9 * (centred**2).sum())
    low, high = np.percentile(1 - squared_errors / variation, [2.5, 97.5])
    return float(low), float(high)
