"""Three different classifiers, whose evidence is added.

On a few dozen specimens, validation cannot tell which classifier is the best, and choosing one
mostly adds chance. The three err in different ways, so their sum errs less than each of them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from surfgrade.analysis.grading.classifiers import Labels, Matrix, Scaling, StoredClassifier
from surfgrade.analysis.grading.forest import Forest
from surfgrade.analysis.grading.mixtures import Mixtures
from surfgrade.analysis.grading.nearness import Metric, nearness

_MOST_RELEVANCE_MISSING = 0.05
_FEATURES_IN_RULES = 5


class Blend(StoredClassifier, frozen=True, omit_defaults=True, dict=True, tag="blend"):
    """Linear discriminants, the nearness to training samples, and the votes of a forest."""

    features: list[str]  # the most relevant first
    labels: list[int]
    scaling: Scaling
    spreads: list[float]  # of each feature, once it is scaled and compressed
    relevance: list[float]
    weights: list[list[float]]  # [label][feature]
    intercepts: list[float]
    centres: list[list[float]]  # the inputs of training samples
    centre_weights: list[list[float]]  # [centre][label]
    forest: Forest
    forest_weights: list[float]  # of the votes for each label
    metric: Metric | None = None  # without it, the nearness only weights the inputs by relevance
    mixtures: Mixtures | None = None  # further inputs of the forest, after the features

    def predict(self, values: Matrix) -> Labels:
        return self.labels_and_evidence(values)[0]

    def labels_and_evidence(self, values: Matrix) -> tuple[Labels, Matrix]:
        evidence = self.evidence(values)
        return np.asarray(np.take(self.labels, evidence.argmax(axis=1)), np.intp), evidence

    def evidence(self, values: Matrix) -> Matrix:
        weights, _, _ = self._arrays
        inputs = self.inputs(values)
        linear = inputs @ weights.T + self.intercepts
        near = self.evidence_of_nearness(inputs)
        return np.asarray(linear + near + self.evidence_of_forest(inputs))

    def inputs(self, values: Matrix) -> Matrix:
        """Scale and compress the values. A gap counts as the median in training, which is 0."""
        return np.asarray(np.nan_to_num(np.arcsinh(self.scaling(values)) / self.spreads))

    def evidence_of_nearness(self, inputs: Matrix) -> Matrix:
        """The second term of the evidence."""
        _, centres, centre_weights = self._arrays
        return np.asarray(nearness(self._metric(inputs), centres) @ centre_weights)

    def evidence_of_forest(self, inputs: Matrix) -> Matrix:
        """The third term of the evidence."""
        if self.mixtures:
            inputs = np.hstack([inputs, self.mixtures(inputs)])
        return np.asarray(self.forest.votes(inputs, len(self.labels)) * self.forest_weights)

    def can_do_without(self, features: Sequence[str]) -> bool:
        """Of many features, one or two that matter little may be undefined."""
        is_missing = np.isin(self.features, features)
        squares = np.square(self.relevance)
        return bool(squares[is_missing].sum() <= _MOST_RELEVANCE_MISSING * squares.sum())

    def rules(self, grades: list[str]) -> list[str]:
        return [
            f"the grade with the most evidence is given, from {len(self.features)} features",
            "the evidence is the sum of three parts:",
            "    a weighted sum of the features, for each grade",
            f"    the nearness to each of {len(self.centres)} training samples",
            f"    the votes of {self.forest.tree_count} decision trees",
            f"the grades differ most in {', '.join(self.features[:_FEATURES_IN_RULES])}",
        ]

    def check(self) -> None:
        mixture_count = len(self.mixtures.columns) if self.mixtures else 0
        self.forest.check(len(self.features) + mixture_count, len(self.labels))

    @cached_property
    def _metric(self) -> Metric:
        shares = np.divide(self.relevance, sum(self.relevance))
        return self.metric or Metric(np.sqrt(shares).tolist(), directions=[])

    @cached_property
    def _arrays(self) -> tuple[Matrix, Matrix, Matrix]:
        centres = self._metric(np.array(self.centres))
        return np.array(self.weights), centres, np.array(self.centre_weights)
