"""Verdicts as a table, with one row for each sample or field."""

from collections.abc import Sequence
from pathlib import Path

from surfgrade.analysis.parameter_names import with_unit_in_brackets
from surfgrade.analysis.quality.criteria import SpecVerdict
from surfgrade.analysis.tables.uncertainties import UncertaintyColumns
from surfgrade.analysis.tables.writing import write_table

_PASSED = {True: "true", False: "false", None: None}


def write_verdicts(
    path: Path, verdicts: Sequence[SpecVerdict], *, with_units: bool = False
) -> None:
    """Write the verdicts with their features. `violations` lists the names of missed limits."""
    features = list(dict.fromkeys(name for each in verdicts for name in each.features))
    place = ("row", "column") if any(each.field for each in verdicts) else ()

    uncertain = UncertaintyColumns.of(verdicts)
    has_uncertainty = bool(uncertain.features)

    def row_of(each: SpecVerdict) -> list[object]:
        return [
            each.file,
            *(getattr(each.field, name, None) for name in place),
            _PASSED[each.passed],
            " ".join(violation.feature for violation in each.violations),
            each.why,
            *((" ".join(each.near_limits), each.caution) if has_uncertainty else ()),
            *(each.grade, each.confidence, each.score, each.reason, each.reason_code),
            _PASSED[each.simulated],
            *map(each.features.get, features),
            *uncertain.cells(each),
        ]

    header = [
        "file",
        *(f"field_{name}" for name in place),
        *("passed", "violations", "why"),
        *(("near_limits", "caution") if has_uncertainty else ()),
        *("grade", "confidence", "score", "reason", "reason_code", "simulated"),
        *(map(with_unit_in_brackets, features) if with_units else features),
        *uncertain.headings(with_units=with_units),
    ]
    write_table(path, header, map(row_of, verdicts))
