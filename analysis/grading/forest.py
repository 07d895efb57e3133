"""Extremely randomised trees (Geurts, Ernst and Wehenkel, Machine Learning 63:3, 2006).

All trees grow together, one level at a time. On the small sets of a laboratory this is many times
faster than growing them one by one, and validation grows a forest for every fold.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix

_LEAF = -1
_DEEPEST = 30
_MOST_TREES = 100
_MOST_ROWS_PER_TREE = 1000
_MOST_ROWS_IN_ALL_TREES = 16_000  # bounds the time of training and the size of the model's file
_LEAST_CANDIDATES = 4  # they are drawn with repetition, so fewer would often be one input
_MOST_CANDIDATES = 10
_DECIMALS = 4  # of a threshold; the inputs have unit deviation


class Forest(Struct, frozen=True, dict=True):
    """The nodes of all trees in three lists. The first `tree_count` nodes are the roots."""

    tree_count: int
    columns: list[int]  # the input that a node looks at, or -1 for a leaf
    thresholds: list[float]
    targets: list[int]  # a leaf's class; else the next node, and the one after it if above

    def votes(self, inputs: Matrix, class_count: int) -> Matrix:
        """For each row, the share of the trees that give each class."""
        columns, thresholds, targets = self._arrays
        rows = np.arange(len(inputs)).repeat(self.tree_count)
        nodes = np.tile(np.arange(self.tree_count), len(inputs))
        moving = np.arange(len(nodes))
        for _ in range(_DEEPEST):
            moving = moving[columns[nodes[moving]] != _LEAF]
            if not len(moving):
                break
            here = nodes[moving]
            is_above = inputs[rows[moving], columns[here]] > thresholds[here]
            nodes[moving] = np.where(is_above, targets[here] + 1, targets[here])
        counts = np.bincount(rows * class_count + targets[nodes], None, len(inputs) * class_count)
        return counts.reshape(-1, class_count) / self.tree_count

    def check(self, input_count: int, class_count: int) -> None:
        """Raise ValueError unless every way through a tree ends at a class."""
        columns, thresholds, targets = self._arrays
        if not 0 < self.tree_count <= len(columns) == len(thresholds) == len(targets):
            raise ValueError("the lists of nodes differ in length")
        is_leaf = columns == _LEAF
        gives_class = (targets >= 0) & (targets < class_count)
        leads_on = (targets > np.arange(len(targets))) & (targets + 1 < len(targets))
        has_input = (columns >= 0) & (columns < input_count)
        if not np.where(is_leaf, gives_class, leads_on & has_input).all():
            raise ValueError("a tree has a branch that leads nowhere")

    @cached_property
    def _arrays(self) -> tuple[Labels, Matrix, Labels]:
        return np.array(self.columns), np.array(self.thresholds), np.array(self.targets)


class _Splits(NamedTuple):
    columns: Labels  # -1 where a node cannot be split
    thresholds: Matrix


def grow_forest(inputs: Matrix, labels: Labels, relevance: Matrix) -> Forest:
    """Grow trees until their leaves are pure. Inputs are tried in proportion to `relevance`."""
    rng = np.random.default_rng(0)
    class_count = int(labels.max()) + 1
    size = min(len(labels), _MOST_ROWS_PER_TREE)
    tree_count = min(_MOST_ROWS_IN_ALL_TREES // size, _MOST_TREES)
    candidate_count = np.clip(round(inputs.shape[1] ** 0.5), _LEAST_CANDIDATES, _MOST_CANDIDATES)
    chances = relevance / relevance.sum()

    # One entry for each row in each open node, sorted by node. Nodes count from 0 in each level.
    rows = np.concatenate([rng.permutation(len(labels))[:size] for _ in range(tree_count)])
    nodes = np.arange(tree_count).repeat(size)
    columns: list[int] = []
    thresholds: list[float] = []
    targets: list[int] = []
    for depth in range(_DEEPEST + 1):
        node_count = int(nodes[-1]) + 1
        counts = np.bincount(nodes * class_count + labels[rows], None, node_count * class_count)
        counts = counts.reshape(node_count, class_count)
        is_mixed = (np.count_nonzero(counts, axis=1) > 1) & (depth < _DEEPEST)
        level = _Splits(np.full(node_count, _LEAF), np.zeros(node_count))
        if is_mixed.any():
            mixed_rows = rows[is_mixed[nodes]]
            candidates = rng.choice(len(chances), (is_mixed.sum(), candidate_count), p=chances)
            best = _best_splits(
                inputs, mixed_rows, labels, counts=counts[is_mixed], candidates=candidates, rng=rng
            )
            level.columns[is_mixed] = best.columns
            level.thresholds[is_mixed] = best.thresholds

        is_split = level.columns != _LEAF
        first_child = 2 * (np.cumsum(is_split) - 1)
        next_level = len(columns) + node_count
        commonest = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
        columns += level.columns.tolist()
        thresholds += level.thresholds.tolist()
        targets += np.where(is_split, next_level + first_child, commonest).tolist()
        if not is_split.any():
            break

        rows = rows[is_split[nodes]]
        nodes = nodes[is_split[nodes]]
        is_above = inputs[rows, level.columns[nodes]] > level.thresholds[nodes]
        nodes = np.where(is_above, first_child[nodes] + 1, first_child[nodes])
        by_node = np.argsort(nodes, kind="stable")
        rows = rows[by_node]
        nodes = nodes[by_node]
    return Forest(tree_count, columns, thresholds, targets)


def _best_splits(
    inputs: Matrix,
    rows: Labels,
    labels: Labels,
    *,
    counts: Labels,
    candidates: Labels,
    rng: "np.random.Generator",  # in quotes, so that a station need not load numpy.random
) -> _Splits:
    """Cut each node's candidate inputs at random, and keep the cut of least Gini impurity.

    `rows` are sorted by node. `counts` is [node, class], and `candidates` [node, candidate].
    """
    node_count, class_count = counts.shape
    candidate_count = candidates.shape[1]
    sizes = counts.sum(axis=1)
    starts = np.cumsum(sizes) - sizes
    values = inputs.take(rows[:, None] * inputs.shape[1] + candidates.repeat(sizes, axis=0))
    low = np.minimum.reduceat(values, starts)
    high = np.maximum.reduceat(values, starts)
    cuts = rng.uniform(low, high).round(_DECIMALS)

    groups = np.arange(node_count).repeat(sizes) * class_count + labels[rows]
    cells = groups[:, None] * candidate_count + np.arange(candidate_count)
    is_above = values > cuts.repeat(sizes, axis=0)
    tally = np.bincount(cells.ravel(), is_above.ravel(), counts.size * candidate_count)
    above: Matrix = np.asarray(tally, np.float64).reshape(node_count, class_count, candidate_count)
    below: Matrix = counts[:, :, None] - above
    with np.errstate(invalid="ignore"):  # a cut with an empty side gives NaN
        purity = _purity(above) + _purity(below)
    purity[np.isnan(purity)] = 0

    best = (np.arange(node_count), purity.argmax(axis=1))
    return _Splits(np.where(purity[best] > 0, candidates[best], _LEAF), cuts[best])


def _purity(counts: Matrix) -> Matrix:
    """The number of rows times one minus their Gini impurity, from [node, class, candidate]."""
    return np.asarray(np.einsum("nkc,nkc->nc", counts, counts) / np.einsum("nkc->nc", counts))
