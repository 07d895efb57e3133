"""What the training set looked like, so that a sample unlike it gets no grade.

A classifier answers for any input. This asks first whether the input belongs to any of its grades.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix

_MARGIN_SD = 4.0
_LEAST_RELATIVE_SD = 0.05  # a handful of samples can agree far better than their grade does
_MOST_OUTSIDE = 0.2


class Envelope(Struct, frozen=True):
    features: list[str]
    low: list[list[float]]  # per grade, per feature
    high: list[list[float]]

    def objection(self, features: Mapping[str, float | None], used: Sequence[str]) -> str | None:
        values = np.array([features.get(name) for name in self.features], np.float64)
        low, high = np.array(self.low), np.array(self.high)
        for name in used:
            place = self.features.index(name)
            least, most = low[:, place].min(), high[:, place].max()
            if values[place] < least or values[place] > most:
                return f"{name} is {values[place]:.3g}, outside {least:.3g} to {most:.3g}"
        outside = int(((values < low) | (values > high)).sum(axis=1).min())
        defined = int(np.isfinite(values).sum())
        if outside > _MOST_OUTSIDE * defined:
            return f"{outside} of its {defined} features are out of range for the nearest grade"
        return None


def fit_envelope(values: Matrix, labels: Labels, names: list[str]) -> Envelope:
    classes = [values[labels == label] for label in np.unique(labels)]
    means = np.array([rows.mean(axis=0) for rows in classes])
    spreads = np.array([rows.std(axis=0, ddof=min(1, len(rows) - 1)) for rows in classes])
    # A grade's scatter is not taken as less than the typical grade's, nor than a share of its mean.
    margins = _MARGIN_SD * np.maximum(spreads, np.median(spreads, axis=0))
    margins = np.maximum(margins, _MARGIN_SD * _LEAST_RELATIVE_SD * np.abs(means))
    low = np.array([rows.min(axis=0) for rows in classes]) - margins
    high = np.array([rows.max(axis=0) for rows in classes]) + margins
    return Envelope(names, low.tolist(), high.tolist())
