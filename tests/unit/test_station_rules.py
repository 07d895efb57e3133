"""Which files are one stitch, how its fields vote, and when the clock triggers."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surfgrade import Measurement, Verdict
from surfgrade.daemon.lines.inbox.stitch_sets import stitch_sets
from surfgrade.daemon.lines.triggers import Schedule
from surfgrade.daemon.products.stitches import MeasuredField, judge_stitch
from surfgrade.drivers.export_folder import Stamp


def sets_of(saved):
    """f is a field, S a stitched file and _ a long pause. Stitches have 4 fields."""
    times_s = itertools.accumulate(600 if letter == "_" else 1 for letter in saved)
    stamps = {
        f"{letter}{-number}": Stamp(1000 + number if letter == "f" else 3300, time_s * 10**9)
        for number, (letter, time_s) in enumerate(zip(saved, times_s, strict=True))
        if letter != "_"
    }
    return [
        "".join(name[0] for name in each.names) + "." * each.is_closed
        for each in stitch_sets(stamps, 4, 120)
    ]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("ffff", ["ffff"]),  # its stitched file may be yet to come
        ("ffffS", ["ffffS."]),
        ("ffSff", ["ffSff."]),  # copied in by name
        ("fffSffffS", ["fffS.", "ffffS."]),  # a missing field does not take one from the next
        ("fff_ffff", ["fff.", "ffff"]),
        ("ffffff", ["ffff.", "ff"]),
    ],
)
def test_stitches_are_told_apart_by_size_count_and_pause(saved, expected):
    assert sets_of(saved) == expected


@given(st.text("fS_", max_size=30))
def test_every_file_is_in_one_set_and_in_its_order(saved):
    assert "".join(sets_of(saved)).replace(".", "") == saved.replace("_", "")


def test_stitches_in_two_folders_are_never_mixed():
    stamps = {f"{'ab'[n % 2]}/{n}": Stamp(1000, n) for n in range(8)}
    assert [{name[0] for name in each.names} for each in stitch_sets(stamps, 4, 1)] == [
        {"a"},
        {"b"},
    ]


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
    verdict, each = judge_stitch(judge(first), [MeasuredField((0, 0), p) for p in parts], judge)
    assert (verdict.grade, verdict.reason, len(each)) == (grade, reason, 4)


def test_the_schedule_falls_on_the_quarter_hours_whatever_the_clock_does():
    now_s = 890
    schedule = Schedule({"powder": 15, "coating": None}, lambda: now_s)
    due = []
    for time_s in (899, 900, 901, 1799, 1800, 99_000, 99_001, 1000, 1001, 1800):
        now_s = time_s
        due += [time_s for _ in schedule.due()]
    assert due == [900, 1800, 99_000, 1800]
