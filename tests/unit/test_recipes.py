import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft

import surfgrade
from specimens import rough
from surfgrade.analysis.recipes import Band, Texture, load_recipe
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.texture.bands import Bands
from surfgrade.simulators.tiles import tile_surface

PITCH = (5.91, 5.91)
FIELD_BANDS = {"WR": (18, 100), "WA": (100, 300), "WB": (300, 1000), "WC": (1000, 3000)}


def gaussian(cutoff_um, frequency):
    return 2.0 ** -((cutoff_um * frequency) ** 2)


@pytest.mark.parametrize("band", FIELD_BANDS)
def test_each_coating_band_passes_a_wave_by_the_gain_of_iso_16610(band):
    short_um, long_um = FIELD_BANDS[band]
    cycles = round(1024 * 5.91 / np.sqrt(short_um * long_um))
    wave = np.tile(np.cos(2 * np.pi * cycles * (np.arange(1024) + 0.5) / 1024), (1024, 1))
    frequency = cycles / (1024 * 5.91)
    gain = (
        gaussian(18, frequency) * gaussian(short_um, frequency) * (1 - gaussian(long_um, frequency))
    )
    features = surfgrade.measure(surfgrade.HeightMap(wave, PITCH)).features
    assert features[f"{band}.Sq"] == pytest.approx(gain * wave[0, 24:-24].std(), rel=1e-5)


@pytest.mark.parametrize("shape", [(1021, 997), (509, 1024), (523, 531)])
def test_awkward_sizes_are_filtered_as_by_one_plain_transform(shape):
    heights = level(tile_surface(4, np.random.default_rng(0), shape), 1, None, np.float64)
    bands = Bands(surfgrade.HeightMap(heights, PITCH), load_recipe("coating").texture)
    f = np.hypot(*np.meshgrid(*(np.arange(n) / (2 * n * 5.91) for n in shape), indexing="ij"))
    for name, (short_um, long_um) in FIELD_BANDS.items():
        gain = gaussian(18, f) * gaussian(short_um, f) * (1 - gaussian(long_um, f))
        expected = fft.idctn(fft.dctn(heights) * gain)[24:-24, 24:-24]
        assert np.abs(bands.heights_um(name) - expected).max() < 2e-3 * expected.std()


def test_every_band_has_all_22_parameters_and_those_out_of_reach_are_null():
    features = surfgrade.measure(surfgrade.HeightMap(rough(0, (128, 128)), (20, 20))).features
    held = {name.partition(".")[0] for name, value in features.items() if value is not None}
    assert len([name for name in features if not name.startswith("defects.")]) == 7 * 22
    assert held == {
        "P",
        "WA",
        "WB",
        "defects",
    }  # 18 µm is under two pixels, and 3 mm wider than the field


@given(st.integers(0, 4), st.integers(0, 99))
def test_form_removal_is_least_squares_on_the_measured_points(degree, seed):
    heights = 50 + rough(seed, (17, 23))
    heights[rough(seed + 1, heights.shape) > 1] = np.nan
    known = ~np.isnan(heights)
    y, x = (axis[known] / 20 for axis in np.indices(heights.shape))
    terms = np.transpose([y**i * x**j for i in range(degree + 1) for j in range(degree + 1 - i)])
    residual = level(heights, degree, None, np.float64)
    expected = heights[known] - terms @ np.linalg.lstsq(terms, heights[known])[0]
    np.testing.assert_allclose(residual[known], expected, atol=1e-8)
    assert np.isnan(residual[~known]).all()


def test_spikes_become_gaps_and_gaps_stay_gaps():
    heights = rough(0, (100, 100))
    heights[10, 10], heights[50:55, 60:70] = 40, np.nan
    texture = Texture({"P": Band()}, spike_sigma=6, lowpass_um=4)
    filtered = Bands(surfgrade.HeightMap(heights, (1, 1)), texture).heights_um("P")
    np.testing.assert_array_equal(np.isnan(filtered), np.isnan(heights) | (heights == 40))


def test_measuring_leaves_the_caller_s_heights_alone():
    heights = rough(0).astype(np.float32)
    heights[3, 3], heights[9, 9] = np.nan, 99
    before = heights.copy()
    surfgrade.measure(surfgrade.HeightMap(heights, PITCH))
    np.testing.assert_array_equal(heights, before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[texture]\nbands = { P = {} }\nlowpas_um = 3", "texture: unknown key `lowpas_um`"),
        ("[texture]\nbands = { P = {} }\nform_degree = 9", r"texture\.form_degree"),
        ("[texture.bands]\nW = { short_um = 9, long_um = 3 }", r"bands\.W\.short_um"),
        ("name = 'empty'", r"needs a \[texture\] table"),
        ("[texture", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_refused_by_file_and_key(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(surfgrade.InputError, match=rf"mine\.toml: .*{message}"):
        load_recipe(path)
