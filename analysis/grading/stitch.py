"""One verdict on a stitch, from the verdicts on its fields."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from surfgrade.analysis.grading.verdict import ReasonCode, Verdict


def stitch_verdict(whole: Verdict, fields: Sequence[Verdict]) -> Verdict:
    """Judge a stitch. The result keeps the file and the features of `whole`.

    A model that was trained on whole stitches has judged `whole`, and that verdict is used.
    Otherwise more than half of the fields must agree. In both cases, a fault in one place is
    not outvoted: one field with defects, or beyond the failing end, keeps the stitch from passing.
    """
    if not fields:
        return whole
    verdict = whole if _is_judged(whole) else _by_majority(whole, fields)
    return _with_local_faults(verdict, fields)


def verdict_of_fields(fields: Sequence[Verdict]) -> Verdict:
    """Judge a map that was only measured in fields. The result has no features."""
    whole = structs.replace(fields[0], features={}, field=None)
    return _with_local_faults(_by_majority(whole, fields), fields)


def _is_judged(verdict: Verdict) -> bool:
    has_result = (verdict.grade, verdict.score, verdict.passed) != (None, None, None)
    return has_result or verdict.reason_code == ReasonCode.DEFECTS


def _by_majority(whole: Verdict, fields: Sequence[Verdict]) -> Verdict:
    agreeing = _largest_agreeing_group(fields)
    mostly_fails = 2 * _count_passed(fields, False) >= len(fields)
    if 2 * len(agreeing) <= len(fields):
        reason, code = _why_no_majority(fields)
        return _without_grade(whole, reason, code, passed=False if mostly_fails else None)

    by_score = sorted(agreeing, key=lambda field: field.score or 0)
    middle = by_score[len(by_score) // 2]
    verdict = structs.replace(
        middle,
        file=whole.file,
        features=whole.features,
        simulated=whole.simulated,
        field=whole.field,
    )
    passing = _count_passed(fields, True)
    if verdict.passed is False or 2 * passing > len(fields):
        return verdict
    if verdict.passed is None and not mostly_fails:
        return verdict
    return structs.replace(
        verdict,
        passed=False if mostly_fails else None,
        reason=f"only {passing} of {len(fields)} fields pass, and more than half must",
        reason_code=ReasonCode.FIELDS_DISAGREE,
    )


def _count_passed(fields: Sequence[Verdict], passed: bool) -> int:
    return len([field for field in fields if field.passed is passed])


def _largest_agreeing_group(fields: Sequence[Verdict]) -> list[Verdict]:
    """The fields that have the commonest grade. For a quantity, all that have an estimate."""
    grades = Counter(field.grade for field in fields if field.grade is not None)
    if not grades:
        return [field for field in fields if field.score is not None]
    commonest = grades.most_common(1)[0][0]
    return [field for field in fields if field.grade == commonest]


def _why_no_majority(fields: Sequence[Verdict]) -> tuple[str, ReasonCode]:
    ungraded = [field for field in fields if field.grade is None and field.score is None]
    votes = Counter(field.grade for field in fields).most_common()
    if votes[0][0] is not None:
        tally = ", ".join(f"{count} of {grade or 'no grade'}" for grade, count in votes)
        return f"no grade has more than half of the fields: {tally}", ReasonCode.FIELDS_DISAGREE
    example = next((field for field in ungraded if field.passed is False), ungraded[0])
    reason = f"{len(ungraded)} of {len(fields)} fields have no grade: {example.reason}"
    return reason, example.reason_code or ReasonCode.NOT_JUDGED


def _with_local_faults(verdict: Verdict, fields: Sequence[Verdict]) -> Verdict:
    def having(code: ReasonCode) -> list[Verdict]:
        return [field for field in fields if field.reason_code == code]

    def describe(faulty: list[Verdict]) -> str:
        first = faulty[0]
        name = first.file
        if first.field:
            name = f"row {first.field.row}, column {first.field.column}"
        return f"in {len(faulty)} of {len(fields)} fields, such as {name}: {first.reason}"

    with_defects = having(ReasonCode.DEFECTS)
    if with_defects:
        passed = with_defects[0].passed
        return _without_grade(verdict, describe(with_defects), ReasonCode.DEFECTS, passed)
    beyond = having(ReasonCode.BEYOND_SCALE)
    if beyond and verdict.passed is not False:
        return _without_grade(verdict, describe(beyond), ReasonCode.BEYOND_SCALE, passed=False)
    not_judged = having(ReasonCode.DEFECTS_NOT_JUDGED)
    if not_judged and verdict.passed:
        return structs.replace(
            verdict,
            passed=None,
            reason=describe(not_judged),
            reason_code=ReasonCode.DEFECTS_NOT_JUDGED,
        )
    return verdict


def _without_grade(verdict: Verdict, reason: str, code: ReasonCode, passed: bool | None) -> Verdict:
    return structs.replace(
        verdict,
        grade=None,
        confidence=None,
        score=None,
        score_range=None,
        possible_grades=[],
        deciding_features=[],
        explanation=None,
        passed=passed,
        reason=reason,
        reason_code=code,
    )
