"""Closed forms, and plain restatements of the definitions in docs/reference/parameters.md."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, stats

import surfgrade
from specimens import rough
from surfgrade.analysis.parameter_names import UNITS
from surfgrade.analysis.texture.parameters import areal_parameters


def test_a_gaussian_surface_has_the_normal_distribution_s_values():
    found, normal = areal_parameters(rough(0, (1500, 1500)), (1, 1)), stats.norm

    def material_above(ratio):
        return normal.pdf(normal.isf(ratio)) - normal.isf(ratio) * ratio

    expected = {
        "Sa": np.sqrt(2 / np.pi),
        "Sq": 1,
        "Sku": 3,
        "Sdq": 2,
        "Sxp": normal.isf(0.025),
        "Vmp": material_above(0.1),
        "Vmc": material_above(0.8) - material_above(0.1),
        "Vvc": material_above(0.9) - material_above(0.2),
        "Vvv": material_above(0.2),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.005)


def test_a_ramp_is_all_core():
    found = areal_parameters(np.linspace(0, 3, 2000).reshape(40, 50), (1, 1))
    assert (found["Sk"], found["Sz"]) == pytest.approx((3, 3))
    assert (found["Smr1"], found["Smr2"]) == pytest.approx((0, 100), abs=0.06)


def test_slopes_use_each_axis_own_pitch_and_skip_gaps():
    y, x = np.indices((30, 40)) * np.reshape([0.25, 0.5], (2, 1, 1))
    heights = 4 * x + 3 * y
    heights[5:9, 7] = np.nan
    found = areal_parameters(heights, (0.25, 0.5))
    assert (found["Sdq"], found["Sdr"]) == pytest.approx((5, 100 * (np.sqrt(26) - 1)))


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 90, 123.5, 178])
@pytest.mark.parametrize("pitch_um", [(1, 1), (0.7, 1.5)])
def test_grooves_give_their_direction_and_decay_and_no_aspect_ratio(angle_deg, pitch_um):
    y, x = np.indices((600, 500)) * np.reshape(pitch_um, (2, 1, 1))
    across = x * np.cos(np.radians(angle_deg)) - y * np.sin(np.radians(angle_deg))
    found = areal_parameters(np.sin(2 * np.pi * across / 20), pitch_um)
    assert abs((found["Std"] - angle_deg + 90) % 180 - 90) <= 0.5
    assert found["Sal"] == pytest.approx(20 * np.arccos(0.2) / (2 * np.pi), rel=0.015)
    assert found["Str"] is None


def test_faint_grooves_on_long_waves_keep_their_direction():
    y, x = np.indices((512, 512))
    waves = ndimage.gaussian_filter(rough(1, (512, 512)), 60)
    grooves = np.interp(
        x * np.cos(np.pi / 6) - y * np.sin(np.pi / 6), np.arange(-300, 500, 2), rough(2, 400)
    )
    assert areal_parameters(waves / waves.std() + 0.1 * grooves, (1, 1))["Std"] == pytest.approx(
        30, abs=0.5
    )


@pytest.mark.parametrize("missing", [0, 0.3])
def test_sal_and_str_match_a_direct_autocorrelation(missing):
    heights = ndimage.gaussian_filter(rough(3, (400, 520)), (9, 4))
    known = np.random.default_rng(0).random(heights.shape) >= missing
    centred = np.where(known, heights - heights[known].mean(), 0)
    pairs = signal.correlate(known * 1.0, known * 1.0)
    acf = signal.correlate(centred, centred) / np.maximum(pairs, 1)
    distances, decays = np.arange(0, 100, 0.02), []
    for angle in np.radians(np.arange(0, 180, 0.5)):
        ray = [399 + distances * np.sin(angle), 519 + distances * np.cos(angle)]
        decays.append(
            distances[np.argmax(ndimage.map_coordinates(acf, ray, order=1) < 0.2 * acf[399, 519])]
        )
    found = areal_parameters(np.where(known, heights, np.nan), (1, 1))
    expected = (min(decays), min(decays) / max(decays))
    assert (found["Sal"], found["Str"]) == pytest.approx(expected, rel=0.003)


@given(st.integers(0, 99), st.integers(2, 40), st.integers(2, 40), st.floats(1e-4, 1e4))
def test_parameters_scale_by_their_units(seed, rows, columns, factor):
    heights = rough(seed, (rows, columns))
    plain, scaled = (
        areal_parameters(heights, (1, 2)),
        areal_parameters(factor * heights, (factor, 2 * factor)),
    )
    for name, unit in UNITS.items():
        if name != "Std" and plain[name] is not None and rows * columns > 20:
            expected = plain[name] * (factor if "µm" in unit else 1)
            assert scaled[name] == pytest.approx(expected, rel=1e-3, abs=1e-9 * factor), name
    assert plain["Sq"] == pytest.approx(heights.std())


def test_a_plane_has_no_roughness_and_no_shape():
    y, x = np.indices((20, 30))
    features = surfgrade.measure(surfgrade.HeightMap(7 + 0.1 * x - 0.3 * y, (1, 1)), "raw").features
    assert features["P.Sq"] == features["P.Sdq"] == 0
    assert features["P.Ssk"] is features["P.Sal"] is features["P.Std"] is None


def test_a_map_with_nothing_measured_is_refused():
    with pytest.raises(surfgrade.InputError, match="0 measured points"):
        surfgrade.measure(surfgrade.HeightMap(np.full((9, 9), np.nan), (1, 1)))
