"""A fitted blend whose parts can still be given other weights."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs

from surfgrade.analysis.grading.blend import Blend
from surfgrade.analysis.grading.classifiers import Matrix

PART_COUNT = 4
"""Discriminants on all features, discriminants on the main ones, the nearness and the forest."""


@dataclass(frozen=True, slots=True, eq=False)
class BlendParts:
    """A blend stores only the sum of its linear terms, so their parts are kept beside it."""

    blend: Blend  # with the usual weights
    weights: Matrix  # [part, label, feature], of the two discriminants
    intercepts: Matrix  # [part, label], of all parts

    def evidence(self, values: Matrix) -> Matrix:
        """[part, row, label]. The sum over the parts is the evidence of `blend`."""
        inputs = self.blend.inputs(values)
        on_all, on_main = inputs @ self.weights.transpose(0, 2, 1)
        near = self.blend.evidence_of_nearness(inputs)
        votes = self.blend.evidence_of_forest(inputs)
        return np.asarray(np.stack([on_all, on_main, near, votes]) + self.intercepts[:, None])

    def weighted(self, factors: Matrix) -> Blend:
        """The blend in which each part's evidence is multiplied by its factor."""
        *linear_factors, nearness_factor, forest_factor = factors
        return structs.replace(
            self.blend,
            weights=np.tensordot(linear_factors, self.weights, 1).tolist(),
            intercepts=(factors @ self.intercepts).tolist(),
            centre_weights=np.multiply(nearness_factor, self.blend.centre_weights).tolist(),
            forest_weights=np.multiply(forest_factor, self.blend.forest_weights).tolist(),
        )
