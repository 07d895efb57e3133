"""How near a sample is to training samples, for the second part of a blend."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Matrix


class Metric(Struct, frozen=True, dict=True):
    """Turns inputs into coordinates, in which a plain distance says how alike two samples are.

    Most texture parameters rise and fall together, also within one grade. That direction would
    decide a distance almost alone, so it is shortened, and the ratios of the parameters count.
    """

    scales: list[float]  # of each input
    directions: list[list[float]]  # squared, a length is the share by which it is shortened

    def __call__(self, inputs: Matrix) -> Matrix:
        scales, directions = self._arrays
        scaled = inputs * scales
        return np.asarray(scaled - scaled @ directions.T @ directions)

    @cached_property
    def _arrays(self) -> tuple[Matrix, Matrix]:
        return np.array(self.scales), np.reshape(self.directions, (-1, len(self.scales)))


def nearness(points: Matrix, centres: Matrix) -> Matrix:
    """[point, centre]: a Gaussian of their distance. Both are in the coordinates of a `Metric`."""
    exponents = points @ centres.T
    exponents -= (points**2).sum(axis=1, keepdims=True) / 2
    exponents -= (centres**2).sum(axis=1) / 2
    return np.asarray(np.exp(exponents, out=exponents))
