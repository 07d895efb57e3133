"""Fitted classifiers as plain data. They predict with numpy alone, without scikit-learn."""

from itertools import combinations

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Labels = NDArray[np.intp]  # places in the model's list of grades


class Split(Struct, frozen=True, tag="split"):
    feature: str
    threshold: float
    at_most: "Split | Leaf"
    above: "Split | Leaf"


class Leaf(Struct, frozen=True, tag="leaf"):
    label: int


class DecisionTree(Struct, frozen=True, tag="tree"):
    features: list[str]
    root: Split | Leaf

    def predict(self, values: Matrix) -> Labels:
        """`values` has one column for each of `features`."""
        labels = []
        for row in values:
            node = self.root
            while isinstance(node, Split):
                value = row[self.features.index(node.feature)]
                node = node.at_most if value <= node.threshold else node.above
            labels.append(node.label)
        return np.array(labels, np.intp)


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
        standard = (values - self.mean) / self.scale
        similarity = (self.gamma * standard @ np.transpose(self.support_vectors) + 1) ** 3
        margins = similarity @ np.transpose(self.weights) + self.intercepts
        first, second = np.transpose(list(combinations(self.labels, 2)))
        winners = np.where(margins > 0, first, second)
        return np.array([np.bincount(row).argmax() for row in winners], np.intp)


Classifier = DecisionTree | CubicSvm
