"""Grades a stitch from the verdicts on its fields."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from surfgrade.analysis.errors import MissingField as MissingField
from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import MeasuredField as MeasuredField
from surfgrade.analysis.measurement import Measurement
from surfgrade.protocols.events import FieldGrade


def judge_stitch(
    whole: Verdict, fields: Sequence[MeasuredField], judge: Callable[[Measurement], Verdict]
) -> tuple[Verdict, list[FieldGrade]]:
    """A model of whole stitches grades the whole. Otherwise over half the fields must agree."""
    grades, verdicts = [], []
    for field in fields:
        (y_um, x_um), its = field.stage_um, judge(field.measurement)
        verdicts.append(its)
        grades.append(
            FieldGrade(
                its.file,
                x_um / 1e3,
                y_um / 1e3,
                its.grade,
                its.confidence,
                its.reason,
                its.features,
            )
        )
    if whole.grade is not None or not grades:
        return whole, grades
    votes = Counter(each.grade for each in grades).most_common()
    commonest = next(each for each in grades if each.grade == votes[0][0])
    if commonest.grade is None:
        reason = f"{votes[0][1]} of {len(grades)} fields have no grade: {commonest.reason}"
    elif 2 * votes[0][1] <= len(grades):
        tally = ", ".join(f"{count} of {grade or 'no grade'}" for grade, count in votes)
        reason = f"no grade has more than half of the fields: {tally}"
    else:
        agreeing = [each for each in verdicts if each.grade == commonest.grade]
        middle = sorted(agreeing, key=lambda each: each.score or 0)[len(agreeing) // 2]
        outcome = {
            n: getattr(middle, n) for n in ("grade", "confidence", "reason", "score", "passed")
        }
        return msgspec.structs.replace(whole, **outcome), grades
    return msgspec.structs.replace(whole, reason=reason), grades
