"""Public files of kinds that are easy to misread, against the values they were written from."""

import pytest

from harness import PUBLIC, needs_public_data
from inline import json_lines, surfgrade

pytestmark = needs_public_data
OPTIONS = ("--unit", "um", "--pitch-um", 1)
EXPECTED = {  # Sq, pitch, and whether the file needs --unit
    "two_channels.txt": (0.38079, 2, False),
    "height_second.gwy": (0.38079, 2, False),
    "keyence.csv": (0.37979, 2, False),
    "named_columns.csv": (0.38079, 2, False),
    "jitter.xyz": (0.38079, 2, True),
    "jitter_intensity.xyz": (0.38079, 2, True),
    "nodata.asc": (0.37979, 2, True),
    "gwyddion_translated.txt": (0.38079, 2, False),
    "compressed.sur": (0.38079, 2, False),
    "latin1.gwy": (0.38079, 2, False),
    "comment.tmd": (0.38079, 2, False),
    "pitch.nms": (0.38079, 0.625, False),
    "xyz_pos_units.csv": (0.086515, 2500, False),
    "xyz_units_row.csv": (0.086515, 2.5, False),
    "zygo.xyz": (0.37979, 2, False),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_what_the_file_states_is_read_with_or_without_options(name):
    sq_um, pitch_um, needs_unit = EXPECTED[name]
    for options in [OPTIONS] if needs_unit else [(), OPTIONS]:
        (result,) = json_lines("measure", "--recipe", "raw", PUBLIC / "misread" / name, *options)
        assert result["features"]["P.Sq"] == pytest.approx(sq_um, rel=1e-4)
        assert result["sampling_um"] == pytest.approx([pitch_um, pitch_um], rel=1e-3)


def test_a_profile_is_named_and_a_signalling_nan_prints_nothing():
    folder = PUBLIC / "misread"
    assert "profile, 200 points" in surfgrade("info", folder / "profile.csv").stdout
    assert not surfgrade("measure", "--recipe", "raw", folder / "signalling_nan.x3p").stderr
