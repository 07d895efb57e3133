"""Profile parameters against closed forms, and against what instruments and other programs give."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from harness import PUBLIC, needs_public_data, public_json
from surfgrade import HeightMap, InputError, Profile, ProfileSettings, Recipe


def features(source, **settings):
    return surfgrade.measure(source, Recipe(profile=ProfileSettings(**settings))).features


def sine(amplitude_um, wavelength_um, points, pitch_um):
    return amplitude_um * np.sin(2 * np.pi * np.arange(points) * pitch_um / wavelength_um)


def gain(cutoff_um, wavelength_um):
    return 2 ** -((cutoff_um / wavelength_um) ** 2)


@pytest.mark.parametrize("standard", ["ISO 21920", "ISO 4287"])
def test_a_sine_gives_its_closed_forms(standard):
    found = features(Profile(sine(1.5, 16, 6400, 0.25), 0.25), form_degree=0, standard=standard)
    slope = 1.5 * 2 * math.pi / 16
    expected = {
        **{"Pa": 3 / math.pi, "Pq": 1.5 / math.sqrt(2), "Psk": 0, "Pku": 1.5},
        **{"Pz": 3, "Pp": 1.5, "Pv": 1.5, "Pz1max": 3, "Pt": 3, "Ppt": 1.5, "Pvt": 1.5},
        **{"PSm": 16, "Pc": 3, "Ppc": 625, "Pcm50": -1.5},
        **{"Pdq": slope / math.sqrt(2), "Pda": slope * 2 / math.pi},
    }
    assert {name: found[f"P.{name}"] for name in expected} == pytest.approx(expected, 4e-3, 1e-9)
    assert all(name.startswith("P.") for name in found)


def test_the_core_parameters_of_a_curve_of_straight_pieces():
    percent = np.linspace(0, 100, 20000)
    heights = np.interp(percent, [0, 3, 10, 80, 92, 100], [4, 2.2, 1, -1, -2.2, -4])
    found = features(Profile(heights, 1.0), form_degree=0)
    expected = {"Pk": 20 / 7, "Ppk": 1.891429, "Pvk": 1.988571, "Pmr1": 25 / 3, "Pmr2": 600 / 7}
    assert {name: found[f"P.{name}"] for name in expected} == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("points", [11200, 11201, 9600])
def test_the_cutoff_divides_roughness_from_waviness_by_the_gaussian_gain(points):
    heights = sine(2, 2000, points, 0.5) + sine(0.5, 40, points, 0.5)
    found = features(Profile(heights, 0.5), form_degree=0, long_um=800)
    waviness_um = 2 * gain(800, 2000)
    assert found["W.Wa"] == pytest.approx(waviness_um * 2 / math.pi, rel=2e-3)
    assert found["W.Wt"] == pytest.approx(2 * waviness_um, rel=2e-3)
    assert found["R.Rq"] == pytest.approx(math.hypot(0.5, 2 - waviness_um) / math.sqrt(2), 2e-3)


def test_the_short_cutoff_halves_a_wave_of_that_length():
    found = features(Profile(sine(1, 8, 11200, 0.5), 0.5), short_um=8, long_um=800)
    assert [found["P.Pq"], found["R.Rq"]] == pytest.approx([0.5 / math.sqrt(2)] * 2, rel=2e-3)


def test_only_iso_4287_averages_the_moments_over_the_sections():
    amplitudes = np.repeat([1.0, 1, 1, 1, 6], 640)
    profile = Profile(amplitudes * sine(1, 16, 3200, 0.25), 0.25)
    assert features(profile, form_degree=0)["P.Pq"] == pytest.approx(2)
    averaged = features(profile, form_degree=0, standard="ISO 4287", sections=5)
    assert averaged["P.Pq"] == pytest.approx(math.sqrt(2))
    assert [averaged[f"P.{name}"] for name in ("Pz", "Pz1max", "Pt")] == pytest.approx([4, 12, 12])


def test_small_ripples_across_the_mean_line_are_no_elements():
    heights = sine(1, 100, 10000, 0.1) + sine(0.04, 1, 10000, 0.1)
    assert features(Profile(heights, 0.1), form_degree=0)["P.PSm"] == pytest.approx(100, rel=1e-3)


@given(seed=st.integers(0, 999), scale=st.floats(0.01, 100), slope=st.floats(-1, 1))
def test_tilt_and_direction_change_nothing_and_lengths_follow_the_scale(seed, scale, slope):
    heights = np.random.default_rng(seed).normal(size=700)
    plain = features(Profile(heights, 1.0), long_um=100)
    changed = features(Profile(scale * heights[::-1] + slope * np.arange(700), 1.0), long_um=100)
    for name in ("R.Ra", "R.Rz", "R.Rc", "R.Rdq", "W.Wt", "P.Pt"):
        assert changed[name] == pytest.approx(scale * plain[name], rel=1e-3), name
    assert changed["R.RSm"] == pytest.approx(plain["R.RSm"], rel=1e-3)


def test_a_gap_is_left_out_and_an_empty_section_leaves_rz_undefined():
    heights = sine(1, 40, 11200, 0.5)
    heights[3000:3400] = np.nan
    found = features(Profile(heights, 0.5), long_um=800)
    assert [found["R.Rq"], found["R.RSm"]] == pytest.approx([math.sqrt(0.5), 40], rel=5e-3)
    heights[3000:5000] = np.nan
    found = features(Profile(heights, 0.5), long_um=800)
    assert (found["R.Rz"], found["R.Rq"]) == (None, pytest.approx(math.sqrt(0.5), rel=5e-3))


@pytest.mark.parametrize(
    ("points", "pitch_um", "missing", "reason"),
    [(3000, 0.5, 0, "need 1600 µm"), (50, 200, 0, "too far"), (11200, 0.5, 7000, "only 3")],
)
def test_roughness_that_cannot_be_had_is_null_with_a_reason(points, pitch_um, missing, reason):
    heights = sine(1, 700, points, pitch_um)
    heights[:missing] = np.nan
    measured = surfgrade.measure(Profile(heights, pitch_um))
    assert reason in measured.reason
    assert measured.features["P.Pa"] > 0
    assert {v for name, v in measured.features.items() if not name.startswith("P.")} == {None}


def test_a_straight_line_has_no_skewness_and_no_points_is_an_error():
    found = features(Profile(5 + 0.1 * np.arange(100.0), 1.0))
    assert [found[f"P.{name}"] for name in ("Pa", "Psk", "PSm")] == [0, None, None]
    with pytest.raises(InputError, match="0 measured points"):
        features(Profile(np.full(100, np.nan), 1.0))
    with pytest.raises(InputError, match=r"no \[profile\] table"):
        surfgrade.measure(Profile(np.zeros(9), 1.0), "coating")


def test_a_series_from_a_map_gives_the_mean_and_spread_of_its_lines():
    amplitudes = np.array([1.0, 2, 3, np.nan, 4, 5])
    surface = HeightMap(np.outer(amplitudes, sine(1, 16, 640, 0.25)), (9, 0.25))
    found = features(surface, form_degree=0)
    assert [found["P.Pz"], found["P_SD.Pz"]] == pytest.approx([6, math.sqrt(10)])
    assert features(surface.profiles("x"), form_degree=0) == found
    turned = HeightMap(surface.heights_um.T, (0.25, 9))
    assert features(turned, form_degree=0, along="y") == pytest.approx(found)
    assert features(surface, form_degree=0, lines=2)["P.Pz"] == pytest.approx(6)  # rows 1 and 4
    assert "too short" in surfgrade.measure(surface, "profile").reason


def test_a_slanted_profile_follows_the_map_and_keeps_its_gaps():
    y, x = np.mgrid[:40, :50] * np.array([2.0, 1.0])[:, None, None]
    heights = 0.1 * x + 0.2 * y
    heights[11] = np.nan
    surface = HeightMap(heights, (2, 1))
    line = surface.profile((0, 0), (30, 40))
    is_gap = np.isnan(line.heights_um)
    assert line.heights_um[~is_gap] == pytest.approx((0.1 * 0.6 + 0.2 * 0.8) * line.x_um[~is_gap])
    assert np.flatnonzero(is_gap).tolist() == [16, 17]
    assert surface.profile((0, 20), (49, 20)).heights_um == pytest.approx(heights[10])
    with pytest.raises(InputError, match="within the map"):
        surface.profile((0, 0), (50, 0))


ISO_4287 = {"standard": "ISO 4287", "form_degree": "none", "sections": 4}
CASES = [
    ("profile-mitutoyo", None, ISO_4287),
    ("profile-mitutoyo-spacing", None, ISO_4287),
    ("profile-mitutoyo", "mitutoyo-surftest.xlsx", {"standard": "ISO 4287", "long_um": 2500}),
    ("profile-dektak", None, {"crop_um": (468, 733)}),
    ("profile-Bu_1_56_ak", None, {"form_degree": 0}),
    ("profile-Bu_1_56_ak-moments-core", None, {"form_degree": 0}),
]


@needs_public_data
@pytest.mark.parametrize(("name", "other_file", "settings"), CASES)
def test_real_profiles_give_the_values_of_instruments_and_programs(name, other_file, settings):
    case = next(c for c in public_json("references/expected.json")["cases"] if c["id"] == name)
    file = f"profiles/{other_file}" if other_file else case["file"]
    found = features(PUBLIC / "references" / file, **settings)
    band = "R" if "long_um" in settings else "P"
    for parameter, expected in case["values"].items():
        if parameter == "largest_deviation":
            value = max(found["P.Ppt"], found["P.Pvt"])
        else:
            value = found[f"{band}.{band}" + "".join(filter(str.isalnum, parameter[1:]))]
        limits = expected["tolerance"]
        allowed = limits.get("abs", 0) + limits.get("rel", 0) * abs(expected["value"])
        assert abs(value - expected["value"]) <= allowed, parameter
