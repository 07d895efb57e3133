"""The photo simulator's conditions do what physics says, each on its own."""

import io

import cv2
import numpy as np
import pytest
import rawpy
from msgspec import structs
from PIL import Image

from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.simulators.camera_flaws import LensFlaws, sharpened, tone_codes
from surfgrade.simulators.conditions import Conditions, Lamp, LensChange
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.lighting import Lights
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio, projection
from surfgrade.simulators.scenery import build_stage, grid_axis, true_heights_mm
from surfgrade.simulators.translucency import Translucency

BARE = Heap(0, 1, volume_ml=0)
SMALL = Optics(240)


def on_sensor(conditions, light, optics=SMALL, seed=0):
    layers = light[None].astype(np.float32)
    LensFlaws(optics, conditions).apply(layers, np.random.default_rng(seed))
    return layers[0]


@pytest.fixture(scope="module")
def pillar():
    """A round pillar, 5 mm in radius and 10 mm high, alone on the mat."""
    stage = build_stage(BARE, standard_mat(), Conditions(), pixel_mm=0.25)
    axis = grid_axis(stage.half_mm, 0.25)
    heights = np.where(np.hypot(axis[:, None], axis) < 5, 10, 0).astype(np.float32)
    return stage._replace(heights=heights, powder=heights)


def light_along_x(stage, **conditions):
    light = Lights(stage, Conditions(ambient=0, **conditions), pixel_mm=0.25).at(0).on_mat
    x_mm = np.linspace(-stage.sheet_half_mm, stage.sheet_half_mm, len(light))
    return lambda x: np.interp(x, x_mm, light[len(light) // 2])


@pytest.mark.parametrize("slope", [(0, 0), (0.9, 0), (0.6, 0.6), (-0.5, 1.1)])
def test_light_spreads_equally_far_in_every_direction_along_a_slope(slope):
    y, x = np.mgrid[-25:26, -25:26].astype(np.float32) * 0.1
    z = slope[0] * y + slope[1] * x
    spot = (np.hypot(x, y) == 0).astype(np.float32)

    glow = Translucency(z, np.ones(z.shape, bool), pitch_mm=0.1, spread_mm=0.33).spread(spot)

    moments = np.cov([x.ravel(), y.ravel(), z.ravel()], aweights=glow.ravel(), ddof=0)
    assert np.sqrt(np.linalg.eigvalsh(moments)[1:]) == pytest.approx([0.33, 0.33], rel=0.01)
    assert glow.sum() == pytest.approx(1, rel=1e-4)


def test_light_does_not_spread_down_a_cliff():
    heights = np.zeros((30, 40), np.float32)
    heights[:, 20:] = 5
    on_top = heights / 5

    glow = Translucency(heights, heights >= 0, pitch_mm=0.1, spread_mm=0.33).spread(on_top)

    assert glow[15, 18] < 0.01  # a blur of the map would give a third


def test_a_shadow_is_as_long_as_the_lamp_s_elevation_makes_it(pillar):
    lamp = Lamp(azimuth_deg=0, elevation_deg=30, strength=1, radius_deg=1)
    light = light_along_x(pillar, lamps=(lamp,), sharp_shadows=True)

    end_mm = -5 - 10 / np.tan(np.radians(30))
    assert light(end_mm + 2.5) == 0
    assert light(end_mm - 1.5) == pytest.approx(light(40))


def test_the_light_of_a_near_lamp_falls_with_the_square_of_its_distance(pillar):
    lamp = Lamp(azimuth_deg=0, elevation_deg=45, strength=1, distance_mm=300 * 2**0.5)
    light = light_along_x(pillar, lamps=(lamp,))

    # The cosine of incidence gives the third power.
    expected = (np.hypot(380, 300) / np.hypot(220, 300)) ** 3
    assert light(80) / light(-80) == pytest.approx(expected, rel=1e-3)


def test_a_failed_lamp_takes_its_share_of_the_light_away(pillar):
    lamps = (Lamp(0, 45, strength=3), Lamp(180, 45, strength=1))

    left = light_along_x(pillar, lamps=lamps, failed_lamp=0)(80)

    assert left / light_along_x(pillar, lamps=lamps)(80) == pytest.approx(0.25, rel=1e-3)


def test_powder_reflects_light_into_its_own_shadow(pillar):
    light = light_along_x(pillar, lamps=(Lamp(0, 45, strength=1),), interreflection=1)

    assert 0 < light(-7) < 0.3 * light(80)


def test_the_wave_has_its_height_and_the_markers_set_its_zero():
    corners = standard_mat().corners_mm.reshape(-1, 2)
    axis = np.arange(-100, 100, 0.5)
    heights = true_heights_mm(BARE, Conditions(wave_mm=0.3), axis, axis)

    distance = np.hypot(axis[:, None], axis)
    assert np.ptp(heights[(distance > 10) & (distance < 95)]) == pytest.approx(0.3, abs=0.02)
    columns, rows = np.rint((corners.T + 100) / 0.5).astype(int)
    assert heights[rows, columns].mean() == pytest.approx(0, abs=0.001)


def test_a_wavy_mat_is_seen_where_the_truth_puts_it():
    optics = Optics(600, barrel=0)
    conditions = Conditions(wave_mm=6)
    picture = Studio(BARE, optics, conditions=conditions).picture(0)
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, standard_mat().dictionary))
    found, _, _ = cv2.aruco.ArucoDetector(codes).detectMarkers(picture)
    seen = np.concatenate(found).reshape(-1, 2)
    axis = np.arange(-100, 100, 0.5)
    x, y = standard_mat().corners_mm.reshape(-1, 2).T
    wave = true_heights_mm(BARE, conditions, axis, axis)[axis.searchsorted(y), axis.searchsorted(x)]

    def miss_px(z):
        u, v, w = projection(0, optics) @ [x, y, z, np.ones_like(z)]
        return np.hypot(seen[:, :1] - u / w, seen[:, 1:] - v / w).min(axis=1).mean()

    assert miss_px(wave) < 1.2
    assert miss_px(0 * wave) > 2


def test_vignetting_takes_its_share_in_the_corners():
    seen = on_sensor(Conditions(vignetting=0.3), np.ones(SMALL.shape))

    assert (seen.max(), seen[0, 0]) == pytest.approx((1, 0.7), abs=1e-3)


def test_a_smudge_lowers_the_contrast_in_one_place():
    stripes = np.tile([0.0, 1.0], (SMALL.shape[0], SMALL.shape[1] // 2))

    veil = on_sensor(Conditions(smudge=0.4), stripes)[:, ::2]

    assert 0.09 < veil.max() < 0.2
    assert np.median(veil) == 0


def test_vibration_blurs_each_photo_in_its_own_way_and_moves_nothing():
    point = np.zeros(SMALL.shape)
    point[80, 120] = 1

    first, second = (on_sensor(Conditions(vibration_mm=4), point, seed=seed) for seed in (1, 2))

    assert first.max() < 0.7
    assert not np.allclose(first, second)
    assert np.tensordot(np.indices(point.shape), first) == pytest.approx([80, 120], abs=1e-3)


def test_the_tone_curve_and_sharpening_steepen_the_picture():
    grey = np.searchsorted(tone_codes(0), [118, 138])
    edge = np.repeat(np.uint8([[100, 150]]), 8, axis=1)

    assert np.diff(tone_codes(1)[grey]) == pytest.approx(30, abs=1)
    assert sharpened(edge, 1).max() > 160


def test_a_raw_file_is_spared_the_camera_s_processing():
    processed = Conditions(tone_curve=1, sharpening=2, jpeg_quality=20)
    exposure = Studio(BARE, SMALL, conditions=processed).expose(0)

    with rawpy.imread(io.BytesIO(exposure.raw())) as raw:
        paper = np.median(raw.raw_image[95:105, 100:140]) / raw.white_level
        assert raw.extract_thumb().data[-500:] == exposure.jpeg[-500:]
    assert paper == pytest.approx(0.86 * SMALL.exposure, rel=0.01)
    assert np.asarray(Image.open(io.BytesIO(exposure.jpeg)))[100, 120, 1] > 215  # sRGB gives 201


def test_a_change_of_zoom_starts_at_its_photo():
    steady = Studio(BARE, SMALL)
    touched = Studio(BARE, SMALL, conditions=Conditions(lens_change=LensChange(90, zoom=0.9)))

    def width_px(studio):
        return (studio.picture(90)[..., 1] > 100).any(axis=0).sum()

    assert touched.photo(79) == steady.photo(79)
    assert width_px(touched) / width_px(steady) == pytest.approx(0.9, abs=0.01)


def test_a_moved_camera_sees_the_mat_smaller():
    def width_px(optics):
        u, _, w = projection(0, optics) @ np.array([[0, -50, 0, 1], [0, 50, 0, 1]]).T
        return np.ptp(u / w)

    assert width_px(SMALL) / width_px(SMALL.moved(1.15, 50)) == pytest.approx(1.15, rel=0.005)


def test_a_drawn_plant_gives_the_same_photo_again_and_keeps_the_heap_s_size():
    heap = Heap(7, 3, relief="angular")
    first, second = (Studio(heap, SMALL, conditions=Conditions.drawn(4)) for _ in range(2))

    assert first.photo(11) == second.photo(11)
    rounded = structs.replace(heap, relief="rounded")
    assert heap.heights_mm().sum() == pytest.approx(rounded.heights_mm().sum(), rel=0.03)
