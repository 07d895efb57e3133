"""Fitted classifiers as plain data. They predict with numpy alone, without scikit-learn.

`values` always has a row for each sample, and a column for each of the classifier's `features`.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from surfgrade.analysis.grading.wording import describe_range, with_unit
from surfgrade.analysis.parameter_names import unit_of

Matrix = NDArray[np.float64]
Labels = NDArray[np.intp]  # places in the model's list of grades

_LARGEST_EXPONENT = 700  # whose power of e is still a finite number


class Working(NamedTuple):
    """How a classifier's rules apply to one sample."""

    rule_met: int | None = None  # a place in its rules, if one rule alone decided
    figures: str | None = None
    grade: str | None = None  # that this rule gives


class StoredClassifier(Struct, frozen=True):
    """What a model asks of its classifier. Each kind has its own tag in the model's file.

    Each kind also has `features`, the names of its inputs, and `labels`, the grades it can give.
    """

    def predict(self, values: Matrix) -> Labels:
        """The label of each row."""
        raise NotImplementedError

    def evidence(self, values: Matrix) -> Matrix:
        """A column for each of `labels`, from which the score and the confidence are made.

        It is continuous in the values. Two columns are equal on the border between their grades.
        """
        raise NotImplementedError

    def labels_and_evidence(self, values: Matrix) -> tuple[Labels, Matrix]:
        """Both at once, which some kinds can do in half the time."""
        return self.predict(values), self.evidence(values)

    def rules(self, grades: list[str]) -> list[str]:
        """How it decides, in lines for people."""
        raise NotImplementedError

    def working(self, values: Matrix, grades: list[str]) -> Working:
        """How the rules apply to one row of values, if that can be shown."""
        return Working()

    def can_do_without(self, features: Sequence[str]) -> bool:
        """Whether it can judge a sample in which these features are NaN."""
        return not features

    def check(self) -> None:
        """Raise ValueError for damage that one trial prediction would not show."""


class Split(Struct, frozen=True, tag="split"):
    """A branching of a decision tree."""

    feature: str
    threshold: float
    at_most: "Split | Leaf"
    above: "Split | Leaf"


class Leaf(Struct, frozen=True, tag="leaf"):
    """An end of a decision tree, which gives a grade."""

    label: int


Steps = tuple[tuple[Split, bool], ...]  # the way to a leaf; True where it goes above a threshold


class DecisionTree(StoredClassifier, frozen=True, omit_defaults=True, tag="tree"):
    """Compares one feature at a time with a threshold."""

    features: list[str]
    root: Split | Leaf
    scale: list[float] = []  # each feature's scatter within a grade

    @property
    def labels(self) -> list[int]:
        """The grades that the tree can give."""
        return sorted({label for label, _ in self.leaves()})

    def leaves(self) -> Iterator[tuple[int, Steps]]:
        """Each leaf's label and the way to it, from left to right."""
        pending: list[tuple[Split | Leaf, Steps]] = [(self.root, ())]
        while pending:
            node, steps = pending.pop()
            if isinstance(node, Leaf):
                yield node.label, steps
            else:
                pending.append((node.above, (*steps, (node, True))))
                pending.append((node.at_most, (*steps, (node, False))))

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
        """Minus the distance to the nearest leaf of each grade, which is 0 for the grade given."""
        best_by_label: dict[int, Matrix] = {}
        pending = [(self.root, np.zeros(len(values)))]
        while pending:
            node, evidence = pending.pop()
            if isinstance(node, Leaf):
                best = best_by_label.get(node.label, evidence)
                best_by_label[node.label] = np.maximum(evidence, best)
            else:
                column = self.features.index(node.feature)
                above = (values[:, column] - node.threshold) / self.scale[column]
                pending.append((node.above, np.minimum(evidence, above)))
                pending.append((node.at_most, np.minimum(evidence, -above)))
        return np.column_stack([best_by_label[label] for label in sorted(best_by_label)])

    def rules(self, grades: list[str]) -> list[str]:
        leaves = self._leaves_by_grade()
        return [f"grade {grades[label]} if {_conditions(steps)}" for label, steps in leaves]

    def working(self, values: Matrix, grades: list[str]) -> Working:
        known = dict(zip(self.features, values[0], strict=True))
        for place, (label, steps) in enumerate(self._leaves_by_grade()):
            if all((known[split.feature] > split.threshold) == above for split, above in steps):
                names = dict.fromkeys(split.feature for split, _ in steps)
                figures = [f"{name} = {with_unit(known[name], name)}" for name in names]
                return Working(place, ", ".join(figures), grades[label])
        return Working()

    def check(self) -> None:
        used = {split.feature for _, steps in self.leaves() for split, _ in steps}
        if not used <= set(self.features):
            raise ValueError("the tree branches on an unknown feature")

    def _leaves_by_grade(self) -> list[tuple[int, Steps]]:
        return sorted(self.leaves(), key=lambda leaf: leaf[0])


def _conditions(steps: Steps) -> str:
    """A later split on the same feature is always the tighter one, so it replaces the earlier."""
    above = {split.feature: split.threshold for split, goes_above in steps if goes_above}
    at_most = {split.feature: split.threshold for split, goes_above in steps if not goes_above}
    names = dict.fromkeys(split.feature for split, _ in steps)
    ranges = [describe_range(name, above.get(name), at_most.get(name)) for name in names]
    return " and ".join(ranges) or "it is anything"


class CubicSvm(StoredClassifier, frozen=True, tag="svm"):
    """One grade against one, with the kernel (gamma x·v + 1)³ on standardised features."""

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
        """Each grade's smallest margin against any other grade."""
        count = len(self.labels)
        margins = self._margins(values)
        first, second = np.triu_indices(count, 1)
        by_pair = np.full((len(values), count, count), np.inf)
        by_pair[:, first, second] = margins
        by_pair[:, second, first] = -margins
        return np.asarray(by_pair.min(axis=2))

    def rules(self, grades: list[str]) -> list[str]:
        return [
            f"each pair of grades is divided by a cubic surface in {', '.join(self.features)}",
            f"the winner of most pairs is given; {len(self.support_vectors)} support vectors",
        ]

    def _margins(self, values: Matrix) -> Matrix:
        standard = (values - self.mean) / self.scale
        similarity = (self.gamma * standard @ np.transpose(self.support_vectors) + 1) ** 3
        return np.asarray(similarity @ np.transpose(self.weights) + self.intercepts)


class Scaling(Struct, frozen=True):
    """Brings features to zero mean and unit deviation.

    Where a feature has a floor, its logarithm is scaled, and smaller values count as the floor.
    """

    floors: list[float | None]
    mean: list[float]
    scale: list[float]

    def __call__(self, values: Matrix) -> Matrix:
        floors = np.array(self.floors, np.float64)
        logged = np.where(np.isnan(floors), values, np.log(np.maximum(values, floors)))
        return np.asarray((logged - self.mean) / self.scale)

    def undo(self, scaled: Matrix) -> Matrix:
        """The values that have these scaled values."""
        logged = scaled * self.scale + self.mean
        is_logged = [floor is not None for floor in self.floors]
        return np.where(is_logged, np.exp(np.minimum(logged, _LARGEST_EXPONENT)), logged)

    def of_columns(self, columns: Labels) -> "Scaling":
        """The scaling of these columns, in this order."""
        return Scaling(
            floors=[self.floors[column] for column in columns],
            mean=[self.mean[column] for column in columns],
            scale=[self.scale[column] for column in columns],
        )


class WeightedSum(Struct, frozen=True, tag="sum"):
    """An estimate of a quantity."""

    features: list[str]
    scaling: Scaling
    weights: list[float]
    intercept: float

    def total(self, values: Matrix) -> Matrix:
        """The sum for each row."""
        return np.asarray(self.scaling(values) @ self.weights + self.intercept)

    def formula(self, name: str) -> list[str]:
        """The sum as lines for people: in the features' own units, the largest weight first."""
        factors = np.divide(self.weights, self.scaling.scale)
        lines = [f"{name} = {self.intercept - factors @ self.scaling.mean:.6g}"]
        for column in np.argsort(-np.abs(self.weights), kind="stable"):
            feature = self.features[column]
            unit = unit_of(feature)
            term = f"{feature} / {unit}" if unit else feature
            if self.scaling.floors[column] is not None:
                term = f"ln({term})"
            sign = "+" if factors[column] >= 0 else "-"
            lines.append(f"    {sign} {abs(factors[column]):.6g} × {term}")
        return lines


class OrderedIndex(WeightedSum, StoredClassifier, frozen=True, tag="index"):
    """One weighted sum that rises with the grade, and the cuts between the grades."""

    labels: list[int]
    cuts: list[float]

    def predict(self, values: Matrix) -> Labels:
        return np.array(self.labels, np.intp)[np.searchsorted(self.cuts, self.total(values))]

    def evidence(self, values: Matrix) -> Matrix:
        return np.cumsum(self.total(values)[:, None] - [0, *self.cuts], axis=1)

    def rules(self, grades: list[str]) -> list[str]:
        """People see only the score. The sum behind it has a scale that means nothing to them."""
        return [f"a weighted sum of {len(self.features)} features gives the score"]

    def effects(self, score_per_total: float) -> list[str]:
        """By how much each feature moves the score, the largest weight first."""
        factors = score_per_total * np.divide(self.weights, self.scaling.scale)
        lines = []
        for column in np.argsort(-np.abs(self.weights), kind="stable"):
            feature = self.features[column]
            if self.scaling.floors[column] is None:
                step = float(f"{self.scaling.scale[column]:.1g}")
                change = f"{with_unit(step, feature)} higher"
            else:
                step = np.log(1.1)
                change = "10% higher"
            lines.append(f"    about {factors[column] * step:+.2g} if {feature} is {change}")
        return lines


class Discriminants(StoredClassifier, frozen=True, tag="discriminants"):
    """A weighted sum for each grade. The grade with the highest sum is given."""

    features: list[str]
    scaling: Scaling
    labels: list[int]
    weights: list[list[float]]
    intercepts: list[float]

    def predict(self, values: Matrix) -> Labels:
        return np.asarray(np.take(self.labels, self.evidence(values).argmax(axis=1)), np.intp)

    def evidence(self, values: Matrix) -> Matrix:
        return np.asarray(self.scaling(values) @ np.transpose(self.weights) + self.intercepts)

    def rules(self, grades: list[str]) -> list[str]:
        lines = ["the grade with the highest sum is given"]
        for label, weights, intercept in zip(
            self.labels, self.weights, self.intercepts, strict=True
        ):
            weighted_sum = WeightedSum(self.features, self.scaling, weights, intercept)
            lines += weighted_sum.formula(f"grade {grades[label]}")
        return lines

    def working(self, values: Matrix, grades: list[str]) -> Working:
        sums = sorted(zip(self.evidence(values)[0], self.labels, strict=True), reverse=True)
        highest = [f"grade {grades[label]} = {total:.4g}" for total, label in sums[:3]]
        return Working(figures=", ".join(highest))
