"""How far a sample lies from the nearest grade, in all its features together.

Ranges miss a surface whose features are each ordinary, in a combination that is not.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Matrix, Scaling


class Likeness(Struct, frozen=True, dict=True):
    """A Mahalanobis distance. Its covariance is the identity, widened along a few directions."""

    features: list[str]
    scaling: Scaling
    centres: list[list[float]]  # of each grade
    directions: list[list[float]]  # squared, a length is the share of distance that is ignored
    limit: float

    def distances(self, values: Matrix) -> Matrix:
        """Each row's squared distance to the nearest grade, divided by its number of values."""
        centres, directions = self._arrays
        apart = np.nan_to_num(self.scaling(values)[:, None] - centres)
        along_directions = apart @ directions.T
        squares = (apart**2).sum(axis=2) - (along_directions**2).sum(axis=2)
        defined = np.count_nonzero(np.isfinite(values), axis=1)
        return np.asarray(squares.min(axis=1) / np.maximum(defined, 1))

    def why_unlike(self, features: Mapping[str, float | None]) -> str | None:
        """Say why a sample is too far from every grade, or return None."""
        values = np.array([[features.get(name) for name in self.features]], np.float64)
        distance = self.distances(values)[0]
        if distance <= self.limit:
            return None
        apart = np.abs(np.nan_to_num(self.scaling(values) - self.centres))
        nearest_grade = (apart**2).sum(axis=1).argmin()
        worst = np.argsort(-apart[nearest_grade])[:3]
        return (
            f"it lies {np.sqrt(distance / self.limit):.2f} times as far from the nearest grade as "
            f"allowed, most of all in {', '.join(self.features[place] for place in worst)}"
        )

    @cached_property
    def _arrays(self) -> tuple[Matrix, Matrix]:
        return np.array(self.centres), np.array(self.directions)
