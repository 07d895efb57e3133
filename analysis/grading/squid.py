"""Selection by d′ (SQuID), then a decision tree: the visual-smoothness paper's method."""

from itertools import combinations

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from surfgrade.analysis.grading.classifiers import DecisionTree, Labels, Leaf, Matrix, Split


def d_prime(values: Matrix, labels: Labels) -> Matrix:
    """[pair of classes, feature]: |difference of means| / RMS of the two standard deviations."""
    classes = [values[labels == label] for label in np.unique(labels)]
    means = np.array([rows.mean(axis=0) for rows in classes])
    variances = np.array([rows.var(axis=0, ddof=min(1, len(rows) - 1)) for rows in classes])
    first, second = np.transpose(list(combinations(range(len(classes)), 2)))
    spread = np.sqrt((variances[first] + variances[second]) / 2)
    floor = 1e-9 * np.abs(values).max(axis=0) + 1e-300  # keeps classes without scatter finite
    return np.asarray(np.abs(means[first] - means[second]) / np.maximum(spread, floor))


def fit_squid(values: Matrix, labels: Labels, names: list[str]) -> DecisionTree:
    chosen = np.unique(d_prime(values, labels).argmax(axis=1))
    # scikit-learn takes values within 1e-7 for equal, and Sdr can be smaller than that.
    mean, scale = values[:, chosen].mean(axis=0), values[:, chosen].std(axis=0) + 1e-300
    tree = DecisionTreeClassifier(random_state=0).fit((values[:, chosen] - mean) / scale, labels)
    nodes = tree.tree_

    def branch(node: int) -> Split | Leaf:
        if (place := nodes.feature[node]) < 0:
            return Leaf(int(tree.classes_[nodes.value[node].argmax()]))
        return Split(
            names[chosen[place]],
            float(mean[place] + nodes.threshold[node] * scale[place]),
            branch(nodes.children_left[node]),
            branch(nodes.children_right[node]),
        )

    used = chosen[np.unique(nodes.feature[nodes.feature >= 0])]
    return DecisionTree([names[place] for place in used], branch(0))
