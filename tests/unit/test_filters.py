import numpy as np
import pytest
from scipy import ndimage

import surfgrade
from specimens import rough
from surfgrade.analysis.recipes import Band, Recipe, Texture
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.correlation import autocorrelation
from surfgrade.simulators.tiles import NOISE_UM, tile_surface, with_gaps

FILTERS = ["gaussian", "spline", "robust_gaussian"]


def lowpassed(heights, cutoff_um, name, pitch_um=(1, 1), **options):
    texture = Texture({"P": Band()}, 0, filter=name, lowpass_um=cutoff_um, **options)
    return Bands(surfgrade.HeightMap(heights, pitch_um), texture).heights_um("P")


def gain(wavelength_um, cutoff_um, name, axis=1, **options):
    pitch_um, points = (0.5, 2.0), int(20 * cutoff_um / (0.5, 2.0)[axis])
    wave = np.sin(2 * np.pi * np.arange(points) * pitch_um[axis] / wavelength_um)
    heights = np.moveaxis(np.tile(wave, (24, 1)), 1, axis)
    passed = np.moveaxis(lowpassed(heights, cutoff_um, name, pitch_um, **options), axis, 1)[12]
    middle = slice(points // 4, -points // 4)
    return np.polyfit(wave[middle], passed[middle], 1)[0]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["gaussian", "spline"])
def test_half_passes_at_the_cutoff_along_either_axis(name, axis):
    assert gain(80, 80, name, axis) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("tension", [0, 0.625242])
@pytest.mark.parametrize("wavelength_um", [30, 160])
def test_the_spline_has_the_gain_of_iso_16610_22(tension, wavelength_um):
    s = np.sin(np.pi * 2 / wavelength_um) / np.sin(np.pi * 2 / 80)
    expected = 1 / (1 + tension * s**2 + (1 - tension) * s**4)
    assert gain(wavelength_um, 80, "spline", spline_tension=tension) == pytest.approx(
        expected, 1e-3
    )


def test_the_spline_stays_accurate_at_a_cutoff_of_5000_points():
    assert gain(10_000, 10_000, "spline") == pytest.approx(0.5, abs=2e-3)


def test_the_spline_keeps_a_slope_and_the_robust_filter_a_bowl_right_to_the_edges():
    y, x = np.indices((90, 120)) / 50
    for name, heights in (("spline", x - 2 * y), ("robust_gaussian", x**2 + x * y - 2 * y)):
        np.testing.assert_allclose(
            lowpassed(heights, 40, name), heights - heights.mean(), atol=1e-4
        )


def direct_regression(heights, cutoff_px):
    """ISO 16610-71 as it is written: a weighted fit at every point, to every point."""
    terms = np.array([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)])
    kernels = []
    for side in heights.shape:
        offsets = (np.arange(side) - np.arange(side)[:, None]) / cutoff_px
        kernels.append([np.exp(-np.pi * (offsets / 0.7309) ** 2) * offsets**p for p in range(5)])

    def sums(values, powers):
        return np.stack([kernels[0][i] @ values @ kernels[1][j].T for i, j in powers], axis=-1)

    weights = np.isfinite(heights) * 1.0
    for _ in range(20):
        weights = np.maximum(np.nan_to_num(weights), 1e-7 * np.isfinite(heights))
        matrix = np.stack([sums(weights, terms + term) for term in terms], axis=-1)
        right = sums(weights * np.nan_to_num(heights), terms)
        smooth = np.linalg.solve(matrix, right[..., None])[..., 0, 0]
        residual = np.abs(heights - smooth)
        weights = (1 - np.minimum(residual / (4.4478 * np.nanmedian(residual)), 1) ** 2) ** 2
    return smooth


@pytest.mark.parametrize(
    ("shape", "cutoff_px", "missing", "tolerance"),
    [
        ((24, 30), 16, 0, 0.01),
        ((90, 110), 8, 0, 0.02),
        ((70, 130), 12, 0.3, 0.02),
        ((12, 200), 100, 0, 0.02),
    ],
)
def test_the_robust_filter_matches_a_direct_local_regression(shape, cutoff_px, missing, tolerance):
    heights = ndimage.gaussian_filter(rough(0, shape), cutoff_px / 8) + 0.02 * rough(1, shape)
    heights[7, 9] -= 3
    heights[np.random.default_rng(0).random(shape) < missing] = np.nan
    heights -= np.nanmean(heights)
    smooth = direct_regression(heights, cutoff_px)
    difference = lowpassed(heights, cutoff_px, "robust_gaussian") - smooth
    assert np.nanstd(difference) < tolerance * smooth.std()
    assert np.nanstd(difference) < 0.03 * np.nanmedian(np.abs(heights - smooth))


def test_the_robust_filter_follows_a_tall_plateau_as_the_direct_regression_does():
    heights = rough(0, (40, 260), 0.03)
    heights[:, 66:115] += 20
    heights -= heights.mean()
    difference = lowpassed(heights, 30, "robust_gaussian") - direct_regression(heights, 30)
    assert difference.std() < 0.005 * 20


def test_a_scratch_drags_the_gaussian_mean_surface_and_not_the_robust_one():
    heights = rough(0, (200, 300), 0.05)
    heights[:, 148:152] -= 5
    assert np.ptp(lowpassed(heights, 80, "gaussian")) > 0.4
    assert np.ptp(lowpassed(heights, 80, "robust_gaussian")) < 0.04


@pytest.mark.parametrize("name", FILTERS)
def test_gaps_stay_missing_and_bend_nothing(name):
    y, x = np.indices((160, 200))
    whole = np.sin(x / 30) + np.cos(y / 25)
    gappy = with_gaps(whole, np.random.default_rng(0), 0.05, in_holes=True)
    difference = lowpassed(gappy, 20, name) - lowpassed(whole, 20, name)
    np.testing.assert_array_equal(np.isnan(difference), np.isnan(gappy))
    assert np.nanstd(difference) < 2e-3


@pytest.mark.parametrize("in_holes", [False, True])
@pytest.mark.parametrize("grade", [1, 5, 10])
def test_five_percent_missing_moves_no_band_s_sq_or_sdq_by_two_percent(grade, in_holes):
    rng = np.random.default_rng(grade)
    heights = tile_surface(grade, rng, (1024, 1024)) + rng.normal(0, NOISE_UM, (1024, 1024))
    whole, gappy = (
        surfgrade.measure(surfgrade.HeightMap(each, (5.91, 5.91))).features
        for each in (heights, with_gaps(heights, rng, 0.05, in_holes))
    )
    for name in (f"{band}.{p}" for band in ("P", "WR", "WA", "WB", "WC") for p in ("Sq", "Sdq")):
        assert gappy[name] == pytest.approx(whole[name], rel=0.02), name


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(2, 2), (3, 40), (9, 9), (33, 17)])
def test_tiny_and_mostly_missing_maps_are_measured(name, shape):
    heights = rough(0, shape)
    heights.flat[4:][rough(1, shape).flat[4:] > -0.8] = np.nan
    texture = Texture({"P": Band(), "W": Band(2, 9)}, 0, filter=name, lowpass_um=8)
    features = surfgrade.measure(
        surfgrade.HeightMap(heights, (1, 1)), Recipe(texture=texture)
    ).features
    assert 0 <= features["P.Sq"] < 3 * np.nanmax(np.abs(heights))


def test_white_noise_has_the_flat_psd_that_parseval_demands():
    psd = surfgrade.psd(surfgrade.HeightMap(rough(0, (700, 900), 0.3), (2.0, 3.0)))
    assert psd.density_um4[-8:] == pytest.approx(0.3**2 * 2 * 3, rel=0.08)
    assert psd.frequency_per_um[[0, -1]] == pytest.approx([1 / 1400, 1 / 6], rel=0.1)


@pytest.mark.parametrize("gaps", [None, "scattered", "holes"])
def test_the_psd_of_a_wave_peaks_there_and_integrates_to_sq_squared(gaps):
    y, x = np.indices((1024, 1024))
    heights = 2 * np.sin(2 * np.pi * (0.6 * x + 0.8 * y) / 21)
    if gaps:
        heights = with_gaps(heights, np.random.default_rng(0), 0.05, gaps == "holes")
    psd = surfgrade.psd(surfgrade.HeightMap(heights, (1, 1)))
    f = psd.frequency_per_um
    assert 1 / f[psd.density_um4.argmax()] == pytest.approx(21, rel=0.05)
    assert np.trapezoid(2 * np.pi * f * psd.density_um4, f) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("share", [0, 0.02, 0.3])  # few gaps are counted, and many go by FFT
def test_the_autocorrelation_divides_each_lag_by_its_measured_pairs(share):
    heights = rough(0, (30, 40))
    heights[np.random.default_rng(0).random(heights.shape) < share] = np.nan
    found = autocorrelation(heights, 0.0, (9, 14))
    padded = np.pad(heights, 14, constant_values=np.nan)
    for y, x in np.ndindex(found.shape):
        expected = np.nanmean(heights * padded[14 + y : 44 + y, x : 40 + x])
        assert found[y, x] == pytest.approx(expected, abs=1e-5)
