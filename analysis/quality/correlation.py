"""How closely one quantity follows another, such as a feature and the powder's moisture."""

from collections.abc import Sequence
from statistics import correlation, linear_regression

from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.summaries import Grid, Summary

LEAST_PAIRS = 3


class Correlation(Struct, frozen=True, kw_only=True):
    """The straight line through pairs of values, by least squares in y."""

    slope: float
    intercept: float
    r: float
    r_squared: float
    x: list[float]
    y: list[float]


def correlation_of(x: Sequence[float], y: Sequence[float]) -> Correlation:
    """Fit y = intercept + slope × x."""
    if len(x) < LEAST_PAIRS:
        raise InputError(f"needs at least {LEAST_PAIRS} rows with both values, and has {len(x)}")
    for option, values in (("--x", x), ("--y", y)):
        if len(set(values)) == 1:
            raise InputError(f"every value of {option} is {values[0]:g}, so nothing can be fitted")
    slope, intercept = linear_regression(x, y)
    r = correlation(x, y)
    return Correlation(slope=slope, intercept=intercept, r=r, r_squared=r**2, x=list(x), y=list(y))


def summary_of(study: Correlation) -> Summary:
    """The fit in words."""
    rows = [
        ["quantity", "value"],
        ["pairs", str(len(study.x))],
        ["slope", f"{study.slope:.5g}"],
        ["intercept", f"{study.intercept:.5g}"],
        ["r", f"{study.r:.3f}"],
        ["R²", f"{study.r_squared:.3f}"],
    ]
    notes = ["R² describes these samples only. `surfgrade train --quantity` tests a prediction."]
    distinct = min(len(set(study.x)), len(set(study.y)))
    if 2 * distinct <= len(study.x):
        notes.append(
            f"One quantity has only {distinct} different values, as it may if given by lot."
        )
    conclusion = f"A straight line explains {study.r_squared:.0%} of the variation."
    return Summary("Correlation", conclusion, [Grid("Straight line", rows)], notes)
