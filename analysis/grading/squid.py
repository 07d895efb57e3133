"""Selection by d′ (SQuID), then a decision tree: the visual-smoothness paper's method."""

from itertools import combinations

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from surfgrade.analysis.grading.classifiers import DecisionTree, Labels, Leaf, Matrix, Split
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import GradeClassifier, scatter_within, spread
from surfgrade.analysis.grading.methods import Classifier

_DEEPEST = 64  # only noise needs more


def fit(data: Dataset) -> Classifier:
    """The method `squid`."""
    return SquidClassifier().fit_dataset(data)


def d_prime(values: Matrix, labels: Labels) -> Matrix:
    """[pair of classes, feature]: |difference of means| / RMS of the two standard deviations."""
    classes = [values[labels == label] for label in np.unique(labels)]
    means = np.array([rows.mean(axis=0) for rows in classes])
    variances = np.array([rows.var(axis=0, ddof=min(1, len(rows) - 1)) for rows in classes])
    first, second = np.transpose(list(combinations(range(len(classes)), 2)))
    rms_deviation = np.sqrt((variances[first] + variances[second]) / 2)
    floor = 1e-9 * np.abs(values).max(axis=0) + 1e-300  # keeps classes without scatter finite
    return np.asarray(np.abs(means[first] - means[second]) / np.maximum(rms_deviation, floor))


class SquidClassifier(GradeClassifier):
    """Keeps the feature of highest d′ for each pair of classes, and grows a tree on those.

    After `fit`, `d_prime_` is [pair, feature], `selected_` the columns kept, `estimator_` the tree.
    """

    def _fit(self, values: Matrix, labels: Labels) -> None:
        self.d_prime_ = d_prime(values, labels)
        self.selected_ = np.unique(self.d_prime_.argmax(axis=1))
        values = values[:, self.selected_]
        # scikit-learn takes values within 1e-7 for equal, and Sdr can be smaller than that.
        self.mean_ = values.mean(axis=0)
        self.scale_ = spread(values)
        self.scatter_ = scatter_within(values, labels)
        self.estimator_ = DecisionTreeClassifier(random_state=0, max_depth=_DEEPEST)
        self.estimator_.fit((values - self.mean_) / self.scale_, labels)

    def _predict(self, selected: Matrix) -> Labels:
        return np.asarray(self.estimator_.predict((selected - self.mean_) / self.scale_))

    def as_data(self, names: list[str]) -> DecisionTree:
        nodes = self.estimator_.tree_

        def branch(node: int) -> Split | Leaf:
            place = nodes.feature[node]
            if place < 0:
                return Leaf(int(self.classes_[nodes.value[node].argmax()]))
            threshold = _in_double_precision(nodes.threshold[node])
            return Split(
                feature=names[self.selected_[place]],
                threshold=float(self.mean_[place] + threshold * self.scale_[place]),
                at_most=branch(nodes.children_left[node]),
                above=branch(nodes.children_right[node]),
            )

        used = np.unique(nodes.feature[nodes.feature >= 0])
        features = [names[place] for place in self.selected_[used]]
        return DecisionTree(features, branch(0), self.scatter_[used].tolist())


def _in_double_precision(threshold: np.float64) -> float:
    """The tree rounds to float32 before it compares. This is where that changes its answer."""
    below = np.float32(threshold)
    if below > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    return (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
