"""A comparison of groups as tables: for people to read, and as a file."""

from pathlib import Path

from surfgrade.analysis.quality.comparison import Comparison, Difference, Spread
from surfgrade.analysis.tables.writing import write_table

LEGEND = (
    "Values are means ± standard deviations. d′ is the difference in standard deviations. "
    "p is adjusted for the number of tests. Sure: p is under 0.05. Possible: it is so only "
    "before the adjustment. Untested: both groups have a single sample."
)
_SPREAD_COLUMNS = ("count", "mean", "sd")


def mean_and_sd(spread: Spread | None) -> str:
    """Such as "0.123 ± 0.0045". A single value has no spread."""
    if spread is None:
        return "–"
    mean = _rounded(spread.mean, 4)
    return mean if spread.sd is None else f"{mean} ± {_rounded(spread.sd, 2)}"


def largest_differences(comparison: Comparison, most: int) -> dict[str, list[list[str]]]:
    """For each pair of groups, by its title, a header and a row for each of its top features."""
    tables: dict[str, list[list[str]]] = {}
    for each in comparison.differences:
        header = ["Feature", each.group, each.reference, "Unit", "Change", "d′", "p", "Certainty"]
        rows = tables.setdefault(f"{each.group} against {each.reference}", [header])
        if len(rows) <= most:
            rows.append(_in_words(each))
    return tables


def write_differences(path: Path, comparison: Comparison) -> None:
    """Write a row for each feature and pair of groups, with the largest differences first."""

    def row_of(each: Difference) -> list[object]:
        return [
            *(each.feature, each.unit, each.group, each.reference),
            *(getattr(each.in_group, name) for name in _SPREAD_COLUMNS),
            *(getattr(each.in_reference, name) for name in _SPREAD_COLUMNS),
            *(each.difference, each.difference_pct, *(each.interval or (None, None))),
            *(each.d_prime, each.p_value, each.p_adjusted, each.certainty),
            str(comparison.simulated).lower(),
        ]

    header = [
        *("feature", "unit", "group", "reference"),
        *(f"group_{name}" for name in _SPREAD_COLUMNS),
        *(f"reference_{name}" for name in _SPREAD_COLUMNS),
        *("difference", "difference_pct", "interval_low", "interval_high"),
        *("d_prime", "p_value", "p_adjusted", "certainty", "simulated"),
    ]
    write_table(path, header, map(row_of, comparison.differences))


def _in_words(each: Difference) -> list[str]:
    change = "–" if each.difference_pct is None else f"{each.difference_pct:+.1f}%"
    return [
        each.feature,
        mean_and_sd(each.in_group),
        mean_and_sd(each.in_reference),
        each.unit,
        change,
        _rounded(each.d_prime, 3),
        _rounded(each.p_adjusted, 2),
        each.certainty,
    ]


def _rounded(value: float | None, digits: int) -> str:
    if value is None:
        return "–"
    return f"{float(f'{value:.{digits}g}'):g}"
