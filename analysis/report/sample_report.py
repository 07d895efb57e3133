"""Measurements or grades as one HTML file that needs nothing beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.grading.stitch import verdict_of_fields
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import UNITS, tabulated
from surfgrade.analysis.quality.criteria import Criteria
from surfgrade.analysis.quality.wording import describe_limit
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.report.colours import shades
from surfgrade.analysis.report.drawing import Drawings
from surfgrade.analysis.report.page import write_page
from surfgrade.analysis.report.picture import Picture, number

_PASS_WORDS = {True: "pass", False: "FAIL", None: "none"}
_PASS_STYLES = {
    True: "background: #dcefe0; color: #14532d",
    False: "background: #b42318; color: #fff",
    None: "",
}


@dataclass(slots=True)
class Section:
    """One file: a single result, or one per field."""

    file: str
    results: list[Measurement | Verdict]
    drawings: Drawings | None = None
    relief: Picture | None = None


@dataclass(frozen=True, slots=True)
class _FieldMap:
    """One value for each field of a large map, laid out as a grid."""

    title: str
    columns: int
    cells: list[tuple[str, str, str]]  # text, style and hint, row by row


def write_report(
    path: Path,
    sections: Sequence[Section],
    errors: Sequence[str],
    recipe: Recipe | None,
    criteria: Criteria | None = None,
) -> None:
    """Write a report with one section for each file. `errors` name the files that failed.

    With the `criteria` by which the files were judged, the report also shows their limits.
    """
    limits = criteria.limits if criteria else {}
    write_page(
        path,
        "report.html",
        sections=sections,
        errors=errors,
        recipe=recipe and msgspec.json.encode(recipe).decode(),
        units=UNITS,
        tabulated=tabulated,
        field_maps=_field_maps,
        verdict_of_fields=criteria.judge_fields if criteria else verdict_of_fields,
        limits={name: describe_limit(name, limit) for name, limit in limits.items()},
        has_model=criteria is None or criteria.model is not None,
    )


def _verdict_maps(verdicts: list[Verdict]) -> list[tuple[str, list[str], list[str]]]:
    """The title, texts and styles of the maps of grades, of scores, and of pass or fail."""
    maps = []
    grades = [verdict.grade for verdict in verdicts]
    scores = [verdict.score for verdict in verdicts]
    has_scores = set(scores) != {None}
    has_passes = any(verdict.passed is not None for verdict in verdicts)
    if any(grades) or not (has_scores or has_passes):
        order = sorted(filter(None, set(grades)), key=lambda name: (len(name), name))
        styles = shades([order.index(grade) if grade else None for grade in grades])
        maps.append(("Grade", [grade or "none" for grade in grades], styles))
    if has_scores:
        maps.append(("Score", [number(score, 3) for score in scores], shades(scores)))
    if has_passes:
        texts = [_PASS_WORDS[verdict.passed] for verdict in verdicts]
        styles = [_PASS_STYLES[verdict.passed] for verdict in verdicts]
        maps.append(("Limits", texts, styles))
    return maps


def _field_maps(results: list[Measurement | Verdict]) -> list[_FieldMap]:
    """The verdict on each field if it has one, then Sq in each band."""
    columns = 1 + max(result.field.column for result in results if result.field)
    hints = [result.reason or "" for result in results]
    maps = []
    verdicts = [result for result in results if isinstance(result, Verdict)]
    if verdicts:
        for title, texts, styles in _verdict_maps(verdicts):
            maps.append(_FieldMap(title, columns, list(zip(texts, styles, hints, strict=True))))
    names = (name for result in results for name in result.features)
    for name in dict.fromkeys(name for name in names if name.endswith(".Sq")):
        values = [result.features.get(name) for result in results]
        if set(values) != {None}:
            unit, per_um = ("nm", 1e3) if max(v or 0 for v in values) < 1 else ("µm", 1)
            texts = [number(value and value * per_um, 3) for value in values]
            cells = list(zip(texts, shades(values), hints, strict=True))
            maps.append(_FieldMap(f"{name} ({unit})", columns, cells))
    return maps
