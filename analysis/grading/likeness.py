"""How far a sample lies from the nearest grade, in all its features together.

Ranges miss a surface whose features are each ordinary, in a combination that is not.
"""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Matrix, Scaling


class Likeness(Struct, frozen=True):
    """A Mahalanobis distance. Its covariance is the identity, widened along a few directions."""

    features: list[str]
    scaling: Scaling
    centres: list[list[float]]  # of each grade
    directions: list[list[float]]  # each as long as the root of the share that it forgives
    limit: float

    def distances(self, values: Matrix) -> Matrix:
        """Squared, per feature. Undefined features take no part."""
        apart = np.nan_to_num(self.scaling(values)[:, None] - self.centres)
        squares = (apart**2).sum(axis=2) - ((apart @ np.transpose(self.directions)) ** 2).sum(
            axis=2
        )
        return np.asarray(squares.min(axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1))

    def objection(self, features: Mapping[str, float | None]) -> str | None:
        values = np.array([list(map(features.get, self.features))], np.float64)
        if (distance := self.distances(values)[0]) <= self.limit:
            return None
        apart = np.abs(np.nan_to_num(self.scaling(values) - self.centres))
        worst = np.argsort(-apart[(apart**2).sum(axis=1).argmin()])[:3]
        return (
            f"it lies {np.sqrt(distance / self.limit):.2f} times as far from the nearest grade as "
            f"allowed, most of all in {', '.join(self.features[place] for place in worst)}"
        )
