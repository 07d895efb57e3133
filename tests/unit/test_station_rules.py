"""How the fields of a stitch vote, and when the clock triggers."""

import pytest

from surfgrade import Measurement, Verdict
from surfgrade.analysis.grading.stitch import stitch_verdict
from surfgrade.daemon.lines.triggers import Schedule


@pytest.mark.parametrize(
    ("whole", "fields", "grade", "reason"),
    [
        ("-", "7776", "7", None),
        ("6", "7776", "6", None),
        ("-", "7766", None, "no grade has more than half of the fields: 2 of 7, 2 of 6"),
        (
            "-",
            "77-6",
            None,
            "no grade has more than half of the fields: 2 of 7, 1 of no grade, 1 of 6",
        ),
        ("-", "7---", None, "3 of 4 fields have no grade: dusty"),
    ],
)
def test_a_stitch_has_its_own_grade_or_that_of_most_fields(whole, fields, grade, reason):
    def judge(measured):
        if measured.file == "-":
            return Verdict.on(measured, reason="dusty")
        return Verdict.on(measured, measured.file, 0.9)

    first, *parts = (Measurement(file=name, recipe="raw", features={}) for name in whole + fields)
    verdict = stitch_verdict(judge(first), [judge(part) for part in parts])
    assert (verdict.grade, verdict.reason) == (grade, reason)


def test_the_schedule_falls_on_the_quarter_hours_whatever_the_clock_does():
    now_s = 890
    schedule = Schedule({"powder": 15, "coating": None}, lambda: now_s)
    due = []
    for time_s in (899, 900, 901, 1799, 1800, 99_000, 99_001, 1000, 1001, 1800):
        now_s = time_s
        due += [time_s for _ in schedule.due()]
    assert due == [900, 1800, 99_000, 1800]
