"""Fitted models as plain data. They predict with numpy alone, without scikit-learn.

`values` always has one column for each of `features`. `evidence` has a column for each of `labels`:
it is continuous in the values, and two columns are equal on the border between their grades.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Labels = NDArray[np.intp]  # places in the model's list of grades
Steps = tuple[tuple["Split", bool], ...]  # the way to a leaf; True where it goes above


class Split(Struct, frozen=True, tag="split"):
    feature: str
    threshold: float
    at_most: "Split | Leaf"
    above: "Split | Leaf"


class Leaf(Struct, frozen=True, tag="leaf"):
    label: int


class DecisionTree(Struct, frozen=True, omit_defaults=True, tag="tree"):
    features: list[str]
    root: Split | Leaf
    scale: list[float] = []  # each feature's scatter within a grade

    @property
    def labels(self) -> list[int]:
        return sorted({label for label, _ in self.leaves()})

    def leaves(self) -> Iterator[tuple[int, Steps]]:
        pending: list[tuple[Split | Leaf, Steps]] = [(self.root, ())]
        while pending:
            node, steps = pending.pop()
            if isinstance(node, Leaf):
                yield node.label, steps
            else:
                pending += [(node.above, (*steps, (node, True)))]
                pending += [(node.at_most, (*steps, (node, False)))]

    def predict(self, values: Matrix) -> Labels:
        labels = []
        for row in values:
            node = self.root
            while isinstance(node, Split):
                value = row[self.features.index(node.feature)]
                node = node.at_most if value <= node.threshold else node.above
            labels.append(node.label)
        return np.array(labels, np.intp)

    def evidence(self, values: Matrix) -> Matrix:
        """Less by the distance to the nearest leaf of each grade."""
        depths: dict[int, Matrix] = {}
        pending = [(self.root, np.zeros(len(values)))]
        while pending:
            node, depth = pending.pop()
            if isinstance(node, Leaf):
                depths[node.label] = np.maximum(depth, depths.get(node.label, depth))
            else:
                place = self.features.index(node.feature)
                above = (values[:, place] - node.threshold) / self.scale[place]
                pending += [(node.above, np.minimum(depth, above))]
                pending += [(node.at_most, np.minimum(depth, -above))]
        return np.column_stack([depths[label] for label in sorted(depths)])


class CubicSvm(Struct, frozen=True, tag="svm"):
    """One against one, with the kernel (gamma x·v + 1)³ on standardised features."""

    features: list[str]
    mean: list[float]
    scale: list[float]
    gamma: float
    labels: list[int]
    support_vectors: list[list[float]]
    weights: list[list[float]]  # per pair of labels, per support vector; positive favours the first
    intercepts: list[float]

    def predict(self, values: Matrix) -> Labels:
        first, second = np.transpose(list(combinations(self.labels, 2)))
        winners = np.where(self._margins(values) > 0, first, second)
        return np.array([np.bincount(row).argmax() for row in winners], np.intp)

    def evidence(self, values: Matrix) -> Matrix:
        """Each grade's margin in its closest contest."""
        count = len(self.labels)
        contests = np.full((len(values), count, count), np.inf)
        first, second = np.triu_indices(count, 1)
        contests[:, first, second] = margins = self._margins(values)
        contests[:, second, first] = -margins
        return np.asarray(contests.min(axis=2))

    def _margins(self, values: Matrix) -> Matrix:
        standard = (values - self.mean) / self.scale
        similarity = (self.gamma * standard @ np.transpose(self.support_vectors) + 1) ** 3
        return np.asarray(similarity @ np.transpose(self.weights) + self.intercepts)


class Scaling(Struct, frozen=True):
    """To zero mean and unit deviation: of the logarithm, where a feature has a floor."""

    floors: list[float | None]
    mean: list[float]
    scale: list[float]

    def __call__(self, values: Matrix) -> Matrix:
        floors = np.array(self.floors, np.float64)
        logged = np.where(np.isnan(floors), values, np.log(np.maximum(values, floors)))
        return np.asarray((logged - self.mean) / self.scale)


class WeightedSum(Struct, frozen=True, tag="sum"):
    """An estimate of a quantity."""

    features: list[str]
    scaling: Scaling
    weights: list[float]
    intercept: float

    def total(self, values: Matrix) -> Matrix:
        return np.asarray(self.scaling(values) @ self.weights + self.intercept)


class OrderedIndex(WeightedSum, frozen=True, tag="index"):
    """One weighted sum that rises with the grade, and the cuts between the grades."""

    labels: list[int]
    cuts: list[float]

    def predict(self, values: Matrix) -> Labels:
        return np.array(self.labels, np.intp)[np.searchsorted(self.cuts, self.total(values))]

    def evidence(self, values: Matrix) -> Matrix:
        return np.cumsum(self.total(values)[:, None] - [0, *self.cuts], axis=1)


class Discriminants(Struct, frozen=True, tag="discriminants"):
    """A weighted sum for each grade. The highest wins."""

    features: list[str]
    scaling: Scaling
    labels: list[int]
    weights: list[list[float]]
    intercepts: list[float]

    def predict(self, values: Matrix) -> Labels:
        return np.array([self.labels[n] for n in self.evidence(values).argmax(axis=1)], np.intp)

    def evidence(self, values: Matrix) -> Matrix:
        return np.asarray(self.scaling(values) @ np.transpose(self.weights) + self.intercepts)


Classifier = DecisionTree | CubicSvm | OrderedIndex | Discriminants
