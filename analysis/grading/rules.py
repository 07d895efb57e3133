"""A fitted model in words, with units."""

import numpy as np

from surfgrade.analysis.grading.classifiers import (
    Classifier,
    CubicSvm,
    DecisionTree,
    Discriminants,
    OrderedIndex,
    Scaling,
    Steps,
    WeightedSum,
)
from surfgrade.analysis.parameter_names import UNITS

_ENDINGS = {"_mm": "mm", "_deg": "°", "_g_ml": "g/ml", "_ml": "ml", "_percent": "%"}
_STARTS = {
    **{"normals.angle": "°", "heap.lumps_over": "", "gloss.Gloss": "GU", "gloss.Rspec": "GU"},
    **{"gloss.Haze": "HU", "gloss.LogHaze": "HU log"},
}


def unit_of(feature: str) -> str:
    units = [unit for start, unit in _STARTS.items() if feature.startswith(start)]
    units += [unit for ending, unit in _ENDINGS.items() if feature.endswith(ending)]
    return units[0] if units else UNITS.get(feature.rpartition(".")[2], "")


def rules(fitted: Classifier | WeightedSum, grades: list[str], quantity: str | None) -> list[str]:
    if isinstance(fitted, DecisionTree):
        leaves = sorted(fitted.leaves(), key=lambda leaf: leaf[0])
        return [f"grade {grades[label]} if {_conditions(steps)}" for label, steps in leaves]
    if isinstance(fitted, CubicSvm):
        return [
            f"each pair of grades is divided by a cubic surface in {', '.join(fitted.features)}",
            f"the winner of most pairs is given; {len(fitted.support_vectors)} support vectors",
        ]
    if isinstance(fitted, Discriminants):
        return ["the grade with the highest sum is given"] + [
            line
            for label, row, at in zip(fitted.labels, fitted.weights, fitted.intercepts, strict=True)
            for line in _sum(f"grade {grades[label]}", fitted.features, fitted.scaling, row, at)
        ]
    name = quantity or "index"
    lines = _sum(name, fitted.features, fitted.scaling, fitted.weights, fitted.intercept)
    if isinstance(fitted, OrderedIndex):
        ends = zip(fitted.labels, [None, *fitted.cuts], [*fitted.cuts, None], strict=True)
        lines += [f"grade {grades[label]} if {_between(name, *pair)}" for label, *pair in ends]
    return lines


def _conditions(steps: Steps) -> str:
    """A later split on a feature is always the tighter one."""
    ends: dict[str, list[float | None]] = {}
    for split, above in steps:
        ends.setdefault(split.feature, [None, None])[not above] = split.threshold
    return " and ".join(_between(name, *pair) for name, pair in ends.items()) or "it is anything"


def _between(name: str, low: float | None, high: float | None) -> str:
    above, at_most = (
        "" if value is None else f"{value:.5g} {unit_of(name)}".rstrip() for value in (low, high)
    )
    return f"{above} < " * bool(above) + f"{name} ≤ {at_most}" if at_most else f"{name} > {above}"


def _sum(
    name: str, features: list[str], scaling: Scaling, weights: list[float], intercept: float
) -> list[str]:
    """In the features' own units, the weightiest first."""
    factors = np.divide(weights, scaling.scale)
    lines = [f"{name} = {intercept - factors @ scaling.mean:.6g}"]
    for place in np.argsort(-np.abs(weights), kind="stable"):
        term = " / ".join(filter(None, (features[place], unit_of(features[place]))))
        term = term if scaling.floors[place] is None else f"ln({term})"
        lines.append(f"    {'-+'[int(factors[place] >= 0)]} {abs(factors[place]):.6g} × {term}")
    return lines
