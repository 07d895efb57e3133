"""Grouping the files of stitches by their stage positions, times and sizes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surfgrade.daemon.lines.inbox.grids import Place
from surfgrade.daemon.lines.inbox.stitch_sets import stitch_sets
from surfgrade.drivers.export_folder import Stamp

STAGE_UM = {"1": (0, 0), "2": (0, 800), "3": (800, 0), "4": (800, 800), "x": (310, 4770)}
PAUSES_S = {" ": 20, "_": 600}


def place(stage_um, side_um=1000):
    return Place(stage_um=stage_um, size_um=(side_um, side_um))


def sets_of(saved):
    """1 to 4 are the fields of a 2 × 2 stitch, and S is its stitched file.

    x is a field elsewhere, z one at position 1 with another lens, and ? cannot be read. A space is
    the time to change the specimen, and _ a long pause. In the result, ! marks a whole set.
    """
    places = {letter: place(stage_um) for letter, stage_um in STAGE_UM.items()}
    places["z"] = place((0, 0), 500)
    stamps = {}
    time_s = 0
    for number, letter in enumerate(saved):
        time_s += PAUSES_S.get(letter, 1)
        if letter not in PAUSES_S:
            stamps[f"{letter}{-number}"] = Stamp(3300 if letter == "S" else 1000, time_s * 10**9)
    found = stitch_sets(stamps, lambda name: places.get(name[0]), fields=4, gap_s=120)
    return ["".join(n[0] for n in each.names) + ("!" if each.is_whole else "") for each in found]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("1234S", "1234S!"),
        ("12S34", "1234S!"),  # copied in by name
        ("4132 3142", "4132! 3142!"),  # copied in any order
        ("123S1234S", "123S 1234S!"),
        ("x123412341234", "x 1234! 1234! 1234!"),
        ("4123412341234", "4 1234! 1234! 1234!"),
        ("1 1243 1243", "1 1243! 1243!"),
        ("12x34 1234", "1234! x 1234!"),
        ("12z34", "1234! z"),
        ("1234xS", "1234S! x"),
        ("234 1234 1234 1", "234 1234! 1234! 1"),
        ("234 123", "2341 23"),  # two incomplete stitches do not make a whole one
        ("123_1234", "123 1234!"),
        ("12?4 1234", "12?4! 1234!"),  # the worker names the file that cannot be read
    ],
)
def test_a_stray_or_missing_field_spoils_no_other_stitch(saved, expected):
    assert sets_of(saved) == expected.split()


@given(st.text("1234xz?S _", max_size=24))
def test_every_file_is_in_exactly_one_set(saved):
    letters = "".join(sets_of(saved)).replace("!", "")
    assert sorted(letters) == sorted(saved.replace("_", "").replace(" ", ""))


@given(
    at=st.integers(0, 36),
    stray=st.sampled_from([(0, 0), (800, 1600), (1600, 2400), (0, 333), (9000, 9000)]),
    winds=st.booleans(),
)
def test_three_stitches_are_found_whole_wherever_a_stray_field_falls(at, stray, winds):
    path = [
        (800 * row, 800 * (3 - column if winds and row % 2 else column))
        for row in range(3)
        for column in range(4)
    ]
    files = [(f"{tile}{n}", stage_um) for tile in "abc" for n, stage_um in enumerate(path)]
    files.insert(at, ("stray", stray))
    stamps = {name: Stamp(1000, number * 10**9) for number, (name, _) in enumerate(files)}
    places = {name: place(stage_um) for name, stage_um in files}
    whole = [s.names for s in stitch_sets(stamps, places.get, fields=12, gap_s=120) if s.is_whole]
    # A stray that repeats a field just before or after it cannot be told from that field.
    assert [{name[0] for name in names} - {"s"} for names in whole] == [{"a"}, {"b"}, {"c"}]


def test_stitches_in_two_folders_are_never_mixed():
    stamps = {f"{folder}/{n}": Stamp(1000, int(n)) for n in "1234" for folder in "ab"}
    found = stitch_sets(stamps, lambda name: place(STAGE_UM[name[-1]]), fields=4, gap_s=1)
    assert [{name[0] for name in each.names} for each in found] == [{"a"}, {"b"}]
