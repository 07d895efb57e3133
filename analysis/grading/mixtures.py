"""Weighted sums of a few inputs each, which the trees of a blend may cut besides the inputs.

A tree cuts along one input, so it hardly sees that two correlated parameters have changed their
ratio. The principal axes of small random groups of inputs show this. The idea is that of the
rotation forest (Rodríguez, Kuncheva and Alonso, IEEE Trans. PAMI 28:1619, 2006).
"""

from functools import cached_property

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix

_GROUP_SIZE = 3
_MOST_GROUPS = 40
_LEAST_VARIANCE = 1e-4  # keeps the rounding errors of two equal inputs small
_DECIMALS = 4


class Mixtures(Struct, frozen=True, dict=True):
    """Each mixture has about unit deviation, as the inputs have."""

    columns: list[list[int]]  # [mixture][member]
    weights: list[list[float]]

    def __call__(self, inputs: Matrix) -> Matrix:
        columns, weights = self._arrays
        return np.asarray(np.einsum("rmk,mk->rm", inputs[:, columns], weights))

    @cached_property
    def _arrays(self) -> tuple[Labels, Matrix]:
        return np.array(self.columns, np.intp), np.array(self.weights)


def fit_mixtures(inputs: Matrix, relevance: Matrix) -> Mixtures:
    """Draw groups of inputs in proportion to `relevance`, and find the principal axes of each."""
    waits = np.random.default_rng(0).exponential(size=(_MOST_GROUPS, len(relevance))) / relevance
    drawn = np.argsort(waits, axis=1)[:, :_GROUP_SIZE]
    groups = np.unique(np.sort(drawn, axis=1), axis=0)
    members = (inputs - inputs.mean(axis=0)).T[groups]  # [group, member, row]
    variances, axes = np.linalg.eigh(members @ members.transpose(0, 2, 1) / len(inputs))
    weights = axes.transpose(0, 2, 1) / np.sqrt(variances + _LEAST_VARIANCE)[:, :, None]
    size = groups.shape[1]
    return Mixtures(
        columns=groups.repeat(size, axis=0).tolist(),
        weights=weights.reshape(-1, size).round(_DECIMALS).tolist(),
    )
