"""The pictures in a model's report. Each function returns a URL that holds its picture."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from surfgrade.analysis.grading.classifiers import DecisionTree, Leaf, Matrix, Split
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.findings import HeldOut, Validation
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.grading.svm import paper_features, principal_components
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.report.plot_style import as_url

_WIDTH_IN = 11
_MOST_FEATURES = 8
_MOST_LEAVES = 24
_MOST_FOR_COMPONENTS = 2000  # features; the time grows with their cube
_MOST_LOADINGS = 14


@as_url
def held_out(model: Model, samples: HeldOut) -> Figure:
    """Each held-out sample's score against its true grade or value."""
    figure = Figure((_WIDTH_IN, 3.8), layout="constrained")
    axes = figure.subplots()
    truths = np.array(samples.truths)
    if model.scale:
        colours = _colours(len(model.grades))[truths.astype(int)]
        truths += np.random.default_rng(0).uniform(-0.2, 0.2, len(truths))
        axes.scatter(samples.scores, truths, s=14, c=colours, alpha=0.8, lw=0)
        axes.set_yticks(range(len(model.grades)), model.grades)
        axes.set(xlabel="score, with the thresholds", ylabel="true grade")
        for threshold in model.scale.thresholds:
            axes.axvline(threshold, color="#888", lw=0.7)
    else:
        axes.scatter(truths, samples.scores, s=14, alpha=0.8, lw=0)
        axes.axline((truths[0], truths[0]), slope=1, color="#888", lw=0.7)
        axes.set(xlabel=f"measured {model.quantity}", ylabel="estimated")
    return figure


@as_url
def learning_curve(validation: Validation) -> Figure | None:
    """The accuracy against the number of specimens in training."""
    curve = validation.learning_curve
    if len(curve) < 2:
        return None
    figure = Figure((_WIDTH_IN, 3), layout="constrained")
    axes = figure.subplots()
    specimens = [point.specimens for point in curve]
    axes.plot(specimens, [100 * point.accuracy for point in curve], "o-", label="this method")
    axes.axhline(100 * (validation.chance or 0), color="#888", ls="--", lw=1, label="guessing")
    axes.set(xlabel="specimens in training", ylabel="accuracy on others (%)", ylim=(0, 104))
    axes.set_xticks(specimens)
    axes.set_xlim(left=0)
    axes.legend(frameon=False, loc="upper left")
    axes.grid()
    return figure


@as_url
def tree(fitted: DecisionTree, grades: list[str]) -> Figure | None:
    """The decision tree, or None if it is too large to read."""
    depths = [len(steps) for _, steps in fitted.leaves()]
    if len(depths) > _MOST_LEAVES:
        return None
    figure = Figure((_WIDTH_IN, 0.65 * max(depths) + 0.8), layout="constrained")
    axes = figure.subplots()
    colours = _colours(len(grades))
    leaf_places = iter(range(len(depths)))

    def place(node: Split | Leaf, depth: int) -> float:
        """Draw a node and all below it, and return its horizontal position."""
        if isinstance(node, Leaf):
            x = float(next(leaf_places))
            text = grades[node.label]
            edge = colours[node.label]
        else:
            left = place(node.at_most, depth + 1)
            right = place(node.above, depth + 1)
            x = (left + right) / 2
            edge = np.full(3, 0.6)
            text = f"{node.feature} ≤\n{node.threshold:.5g} {unit_of(node.feature)}".rstrip()
            axes.plot([left, left, right, right], np.add(depth, [1, 0, 0, 1]), color="#aaa", lw=1)
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": edge, "lw": 1.5}
        axes.text(x, depth, text, ha="center", va="center", bbox=box, size="small")
        return x

    place(fitted.root, 0)
    axes.set(xlim=(-0.6, len(depths) - 0.4), ylim=(max(depths) + 0.4, -0.5))
    axes.set_axis_off()
    return figure


@as_url
def components(data: Dataset, classes: list[str], as_paper: bool) -> Figure | None:
    """PCA scores and loadings. With `as_paper`, of the features that the powder paper uses."""
    names = paper_features(data.names) if as_paper else data.names
    if not 2 <= len(names) <= _MOST_FOR_COMPONENTS:
        return None
    pca, scores = principal_components(data.columns(names))
    figure = Figure((_WIDTH_IN, 4.4), layout="constrained")
    points, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    for label, (name, colour) in enumerate(zip(classes, _colours(len(classes)), strict=True)):
        points.scatter(
            *scores[data.labels == label, :2].T, 16, color=colour, lw=0, label=f" {name}"
        )
    titles = [f"PC{n} ({share:.0%})" for n, share in enumerate(pca.explained_variance_ratio_, 1)]
    points.set(title="Scores", xlabel=titles[0], ylabel=titles[1])
    points.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)
    by_rank = np.argsort(-np.abs(pca.components_), axis=1).T.ravel()
    heaviest = list(dict.fromkeys(by_rank))[:_MOST_LOADINGS]
    rows = np.arange(len(heaviest))
    for n, (title, loadings) in enumerate(zip(titles, pca.components_, strict=True)):
        bars.barh(rows + 0.27 * (n - 1), loadings[heaviest], 0.27, label=title)
    bars.set_yticks(rows, [names[place] for place in heaviest])
    bars.set(title="Heaviest loadings", ylim=(len(rows) - 0.5, -0.5))
    bars.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=3)
    return figure


@as_url
def distributions(data: Dataset, features: list[str], classes: list[str]) -> Figure | None:
    """ECDF curves and box plots of the first few features, by class."""
    shown = features[:_MOST_FEATURES]
    if not shown:
        return None
    figure = Figure(
        (_WIDTH_IN, max(2.2, 0.2 * len(classes) + 0.6) * len(shown)), layout="constrained"
    )
    rows = figure.subplots(len(shown), 2, squeeze=False)
    colours = _colours(len(classes))
    for name, column, (curves, boxes) in zip(shown, data.columns(shown).T, rows, strict=True):
        groups = [column[(data.labels == n) & ~np.isnan(column)] for n in range(len(classes))]
        drawn = boxes.boxplot(
            groups,
            orientation="horizontal",
            tick_labels=classes,
            patch_artist=True,
            widths=0.6,
            medianprops={"color": "black"},
            flierprops={"markersize": 3},
        )
        for group, box, colour in zip(groups, drawn["boxes"], colours, strict=True):
            box.set(facecolor=colour, edgecolor=colour)
            if len(group):
                curves.ecdf(group, color=colour)
        curves.set_ylabel("share at or below")
        unit = unit_of(name)
        for axes in (curves, boxes):
            axes.set_xlabel(f"{name} ({unit})" if unit else name)
            axes.grid()
    return figure


def _colours(count: int) -> Matrix:
    return np.asarray(colormaps["turbo"](np.linspace(0.06, 0.94, count)))
