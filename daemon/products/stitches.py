"""Grades a stitch, and lists its fields for the event."""

from collections.abc import Callable, Sequence

from surfgrade.analysis.errors import MissingField as MissingField
from surfgrade.analysis.grading.stitch import stitch_verdict
from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.protocols.events import FieldGrade


def judge_stitch(
    whole: Verdict, fields: Sequence[MeasuredField], judge: Callable[[Measurement], Verdict]
) -> tuple[Verdict, list[FieldGrade]]:
    """Judge each field with `judge`, and the stitch by its fields."""
    verdicts = [judge(field.measurement) for field in fields]
    grades = [
        FieldGrade(
            file=verdict.file,
            x_mm=field.stage_um[1] / 1e3,
            y_mm=field.stage_um[0] / 1e3,
            grade=verdict.grade,
            confidence=verdict.confidence,
            reason=verdict.reason,
            features=verdict.features,
            score=verdict.score,
            passed=verdict.passed,
        )
        for field, verdict in zip(fields, verdicts, strict=True)
    ]
    return stitch_verdict(whole, verdicts), grades
