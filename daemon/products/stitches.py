"""Lists a stitch's fields for its event."""

from collections.abc import Sequence

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import MeasuredField
from surfgrade.protocols.events import FieldGrade


def field_grades(fields: Sequence[MeasuredField], verdicts: Sequence[Verdict]) -> list[FieldGrade]:
    """Each field's place, with the verdict on it."""
    return [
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
