"""What the training set looked like, so that a sample unlike it gets no grade.

A classifier answers for any input. This asks first whether the input belongs to any of its grades.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix

_MARGIN_SD = 4.0
_LEAST_RELATIVE_SD = 0.05  # a handful of samples can agree far better than their grade does
_MAIN_FEATURES = 12  # a blend lists the most relevant first
_FEATURES_PER_OUTLIER = 30
_MOST_OUTSIDE = 0.25  # the share of the features that may be outside the nearest grade's ranges
_MOST_OUTSIDE_WITHOUT_BOUNDS = 0.2


class Envelope(Struct, frozen=True, omit_defaults=True, dict=True):
    """The range of each feature in each grade, widened by a margin."""

    features: list[str]
    low: list[list[float]]  # per grade, per feature
    high: list[list[float]]
    least: list[float] = []  # the bounds of each feature, whatever the grade; from format 3
    most: list[float] = []

    def why_unlike(self, features: Mapping[str, float | None], used: Sequence[str]) -> str | None:
        """Say why a sample is out of range, or return None.

        Without bounds, the classifier's inputs, `used`, must lie within the range of all grades.
        """
        values = np.array([features.get(name) for name in self.features], np.float64)
        low, high = self.ranges
        least = np.array(self.least) if self.least else low.min(axis=0)
        most = np.array(self.most) if self.most else high.max(axis=0)
        beyond = np.flatnonzero((values < least) | (values > most))
        if self.least and self._are_minor_outliers(values, beyond, used):
            beyond = beyond[:0]
        columns = {self.features[column]: column for column in beyond}
        for name in self.features if self.least else used:
            if name in columns:
                column = columns[name]
                bounds = f"{least[column]:.3g} to {most[column]:.3g}"
                return f"{name} is {values[column]:.3g}, outside {bounds}"
        is_outside = (values < low) | (values > high)
        outside = int(np.count_nonzero(is_outside, axis=1).min())
        defined = np.count_nonzero(np.isfinite(values))
        share = _MOST_OUTSIDE if self.least else _MOST_OUTSIDE_WITHOUT_BOUNDS
        if outside > share * defined:
            return f"{outside} of its {defined} features are out of range for the nearest grade"
        return None

    def _are_minor_outliers(self, values: Matrix, beyond: Labels, used: Sequence[str]) -> bool:
        """One speck can move Ssk and Sku far out, and leave the texture ordinary."""
        if len(beyond) > max(len(self.features) // _FEATURES_PER_OUTLIER, 1):
            return False
        for column in beyond:
            allowance = (self.most[column] - self.least[column]) / 2
            lowest = self.least[column] - allowance
            highest = self.most[column] + allowance
            is_main = self.features[column] in used[:_MAIN_FEATURES]
            if is_main or not lowest < values[column] < highest:
                return False
        return True

    @cached_property
    def ranges(self) -> tuple[Matrix, Matrix]:
        """`low` and `high` as arrays, which must not be changed."""
        return np.array(self.low), np.array(self.high)


def fit_envelope(values: Matrix, labels: Labels, names: list[str]) -> Envelope:
    """Find the ranges in training data that have no gaps."""
    classes = [values[labels == label] for label in np.unique(labels)]
    means = np.array([rows.mean(axis=0) for rows in classes])
    spreads = np.array([rows.std(axis=0, ddof=min(1, len(rows) - 1)) for rows in classes])
    # A grade's scatter is not taken as less than the typical grade's, nor than a share of its mean.
    margins = _MARGIN_SD * np.maximum(spreads, np.median(spreads, axis=0))
    margins = np.maximum(margins, _MARGIN_SD * _LEAST_RELATIVE_SD * np.abs(means))
    low = np.array([rows.min(axis=0) for rows in classes]) - margins
    high = np.array([rows.max(axis=0) for rows in classes]) + margins
    return Envelope(names, low.tolist(), high.tolist())
