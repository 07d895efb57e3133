"""How many more specimens of which grades would help, judged by the learning curve."""

import math
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.grading.findings import Validation
from surfgrade.analysis.grading.wording import listed

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_LEAST_OF_A_GRADE = 5  # with fewer, the curve is mostly chance
_ERRORS_LEFT = 0.75  # the aim of the advice
_LEAST_SLOPE = 0.1  # of the logarithm of the errors, against that of the specimens
_MOST_GRADES_NAMED = 5


def more_specimens(model: "Model") -> dict[str, int]:
    """The number to add of each grade that needs some, the largest number first.

    Errors fall with a power of the number of specimens. The total is the number that would remove
    a quarter of the errors, but at most today's. Grades share it by their part in the errors.
    """
    validation = model.validation
    if not validation.learning_curve:
        return {}
    counts = np.array(validation.specimen_counts)
    wanted = np.maximum(_LEAST_OF_A_GRADE - counts, 0)
    errors = np.array(validation.confusion)
    np.fill_diagonal(errors, 0)
    slope = _slope(validation)
    if errors.any() and slope >= _LEAST_SLOPE:
        total = counts.sum() * min(_ERRORS_LEFT ** (-1 / slope) - 1, 1)
        involved = errors.sum(axis=0) + errors.sum(axis=1)
        wanted = np.maximum(wanted, np.round(total * involved / involved.sum()))
    by_number = np.argsort(-wanted, kind="stable")
    return {model.grades[label]: int(wanted[label]) for label in by_number if wanted[label]}


def describe_advice(model: "Model") -> str:
    """The advice in words. The model must have a learning curve."""
    wanted = more_specimens(model)
    if wanted:
        named = list(wanted.items())[:_MOST_GRADES_NAMED]
        parts = [f"{count} of grade {grade}" for grade, count in named]
        rest = sum(list(wanted.values())[_MOST_GRADES_NAMED:])
        if rest:
            parts.append(f"{rest} of other grades")
        return f"add about {listed(parts)}"
    if model.validation.accuracy == 1:
        return "no held-out sample was wrong, so more would only narrow the interval"
    return (
        "they are unlikely to help much, because the learning curve is flat. "
        "Check the grades that were given, or measure in another way"
    )


def _slope(validation: Validation) -> float:
    """How fast the errors fall. Half an error is added to each point, so that none is zero."""
    curve = validation.learning_curve
    if len(curve) < 2:
        return 0.0
    sizes = [math.log(point.specimens) for point in curve]
    errors = [math.log(1 - point.accuracy + 0.5 / validation.samples) for point in curve]
    return min(-float(np.polyfit(sizes, errors, 1)[0]), 1.0)
