"""The parts of the fit by shading, against closed forms."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.markers import FoundMarkers
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.finishing import is_paper
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.shading.height_step import HeightProblem
from surfgrade.analysis.photos.reconstruction.shading.lighting import BANDS, SPREADS_MM, Lighting
from surfgrade.analysis.photos.reconstruction.shading.lighting_step import LightingStep, Trust
from surfgrade.analysis.photos.reconstruction.shading.rendering import _diffused, render
from surfgrade.analysis.photos.reconstruction.shading.terrain import (
    DIFFUSION_STEP,
    DIRECTIONS,
    terrain_of,
)
from surfgrade.analysis.photos.reconstruction.views import Views

PITCH_MM = 0.25
AXIS_MM = PITCH_MM * np.arange(-48, 48)
X, Y = np.meshgrid(AXIS_MM.astype("f4"), AXIS_MM.astype("f4"))
GRID = Grid(AXIS_MM, AXIS_MM, PITCH_MM, np.pad(np.ones((92, 92), bool), 2))
MIDDLE = (48, 48)
OPAQUE = np.eye(len(SPREADS_MM))[0]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as made:
        yield made


def normals_of(slope_x, slope_y):
    upward = np.stack(np.broadcast_arrays(-slope_x, -slope_y, 1.0), axis=-1)
    return upward / np.linalg.norm(upward, axis=-1, keepdims=True)


def towards(azimuth, elevation):
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def rendered(pool, heights_mm, lighting, camera=0.0):
    by_slopes = np.zeros((2, *GRID.shape), "f4")
    terrain = terrain_of(GRID, heights_mm, pool)
    return render(GRID, terrain, lighting, camera, by_slopes).brightness, by_slopes


def one_lamp(band, direction):
    lamps = np.zeros((len(BANDS), DIRECTIONS))
    lamps[band, direction] = 1
    return Lighting(lamps=lamps, sky=0, stray=0, bounce=0, spread_shares=OPAQUE)


def test_a_wall_raises_the_horizon_on_its_side_only(pool):
    horizons = terrain_of(GRID, np.where(X >= 5, 3, 0).astype("f4"), pool).horizons[:, 48]
    distances_mm = 5 - AXIS_MM[28:64]
    found = horizons[0, 28:64] / 255
    # The horizon is sought at distances that grow by half each time.
    assert np.all(found <= np.sin(np.arctan(3 / (distances_mm - PITCH_MM))) + 0.005)
    assert np.all(found >= np.sin(np.arctan(3 / (1.5 * distances_mm))) - 0.005)
    assert not horizons[DIRECTIONS // 4 : 3 * DIRECTIONS // 4 + 1, :64].any()


def test_a_wall_s_shadow_is_as_long_as_the_lamp_s_elevation_says(pool):
    cos, sin = BANDS[4, :2]
    brightness, _ = rendered(pool, np.where(X >= 5, 3, 0).astype("f4"), one_lamp(4, 0))
    in_shadow_mm = PITCH_MM * np.sum(1 - brightness[48, 8:67] / sin) + PITCH_MM
    assert in_shadow_mm == pytest.approx(3 * cos / sin, rel=0.2)


@pytest.mark.parametrize("slopes", [(0, 0), (0.8, 0), (-0.3, 0.5)])
def test_a_plane_under_one_lamp_follows_lambert_s_law(pool, slopes):
    cos, sin = BANDS[5, :2]
    lamp = towards(2 * np.pi * (3 + 2.5) / DIRECTIONS, np.arctan2(sin, cos))
    plane_mm = slopes[0] * X + slopes[1] * Y
    brightness, by_slopes = rendered(pool, plane_mm, one_lamp(5, 3), camera=2.5)
    assert brightness[MIDDLE] == pytest.approx(normals_of(*slopes) @ lamp, abs=1e-4)
    for change, step in zip(by_slopes, 1e-4 * np.eye(2), strict=True):
        expected = (normals_of(*(slopes + step)) - normals_of(*(slopes - step))) @ lamp / 2e-4
        assert change[MIDDLE] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("tilt_deg", [0, 20, 40])
def test_a_tilted_plane_sees_its_share_of_the_sky(pool, tilt_deg):
    tilt = np.radians(tilt_deg)
    sky = Lighting(sky=1, stray=0, bounce=0, spread_shares=OPAQUE)
    brightness, _ = rendered(pool, float(np.tan(tilt)) * Y, sky)
    assert brightness[MIDDLE] == pytest.approx((1 + np.cos(tilt)) / 2, abs=0.005)


@pytest.mark.parametrize("slopes", [(0, 0), (0.8, 0), (0.6, 0.5), (-0.4, 0.7)])
def test_light_spreads_equally_far_in_every_direction_along_a_slope(pool, slopes):
    terrain = terrain_of(GRID, slopes[0] * X + slopes[1] * Y, pool)
    spot = np.zeros(GRID.shape, "f4")
    spot[MIDDLE] = 1
    light = _diffused(spot, terrain.links, GRID.spans, 10)
    level = normals_of(*slopes)[:2]
    from_above = 10 * 2 * DIFFUSION_STEP * PITCH_MM**2 * (np.eye(2) - np.outer(level, level))
    places_mm = np.array([X.ravel(), Y.ravel()])
    assert light.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(places_mm * light.ravel() @ places_mm.T, from_above, atol=1e-4)


def test_the_matrix_of_a_height_step_is_symmetric_and_positive():
    rng = np.random.default_rng(0)
    factors = rng.normal(0, 30, (3, 3, *GRID.shape))
    matrices = np.einsum("ikyx,jkyx->ijyx", factors, factors)
    equations = np.concatenate([matrices[np.triu_indices(3)], np.zeros((3, *GRID.shape))])
    heights_mm = 8 + np.sin(2 * X) * np.cos(Y)
    problem = HeightProblem(GRID, heights_mm, Lighting(), equations.astype("f4"))
    a, b = (rng.normal(size=(2, *GRID.shape)) * (np.hypot(X, Y) < 5)).astype("f4")
    own = float(np.vdot(a, problem._times_matrix(a)))
    assert own > 0
    assert np.vdot(a, problem._times_matrix(b)) == pytest.approx(
        np.vdot(b, problem._times_matrix(a)), abs=1e-4 * own
    )


def test_a_height_step_finds_a_ripple_from_its_slopes_alone():
    ripple_mm = 0.02 * np.sin(2 * X) * np.cos(1.5 * Y)
    equations = np.zeros((9, *GRID.shape), "f4")
    equations[0] = 1e4  # Faint parallax holds the broad shape, of which slopes say nothing.
    equations[[3, 5]] = 1e5
    equations[7:] = -1e5 * np.array(np.gradient(ripple_mm, PITCH_MM)[::-1])
    level_mm = np.full(GRID.shape, 8, "f4")
    step_mm = HeightProblem(GRID, level_mm, Lighting(spread_shares=OPAQUE), equations).step_mm()
    assert np.abs(step_mm - ripple_mm)[24:-24, 24:-24].max() < 0.002


def test_paper_that_was_fitted_too_high_is_no_part_of_the_heap():
    cone_mm = 0.8 * (7 - np.hypot(X, Y))
    paper_mm = np.where(X > 0, 0.9, 0)
    found = is_paper(GRID, np.maximum(cone_mm, paper_mm).astype("f4"))
    assert found[(cone_mm < -0.5) & (np.abs(X) > 2)].all()
    assert not found[cone_mm > 1].any()


def bumps_mm(x, y):
    return 5 + 0.5 * np.sin(0.9 * x) * np.cos(0.7 * y) + 0.2 * np.sin(1.1 * (x + y))


def views_from_above(pool, lamp):
    """Of the bumps, as they turn under a lamp and a camera that are both far away."""
    right, down = np.meshgrid(*2 * [(np.arange(240) - 119.5) / 6])
    markers = FoundMarkers(np.empty((0, 4, 2)), 0, np.ones(3))
    photos = []
    poses = []
    for turn in np.radians(np.arange(0, 360, 45)):
        cos, sin = np.cos(turn), np.sin(turn)
        x = cos * right + sin * down
        y = sin * right - cos * down
        slope_x = (bumps_mm(x + 1e-3, y) - bumps_mm(x - 1e-3, y)) / 2e-3
        slope_y = (bumps_mm(x, y + 1e-3) - bumps_mm(x, y - 1e-3)) / 2e-3
        light = 0.1 + 0.7 * normals_of(slope_x, slope_y) @ towards(lamp[0] + turn, lamp[1])
        grey = np.rint(255 * (1.055 * light ** (1 / 2.4) - 0.055)).astype("u1")
        photos.append(PreparedPhoto("", Photo(grey, grey, simulated=True), markers))
        poses.append([[cos, sin, 0, 0], [sin, -cos, 0, 0], [0, 0, -1, 1005]])
    return Views(photos, Cameras(np.array([6000, 119.5, 119.5, 0, 0]), np.array(poses)), pool)


@pytest.mark.parametrize("azimuth_deg", [40, -127])
def test_the_side_of_a_lamp_is_found_from_the_shading_of_known_heights(pool, azimuth_deg):
    heights_mm = bumps_mm(X, Y)
    comparison = Comparison(views_from_above(pool, np.radians([azimuth_deg, 55])), GRID, heights_mm)
    lighting = Lighting(spread_shares=OPAQUE)
    for _ in range(4):
        step = LightingStep(comparison, heights_mm, lighting)
        terrain = comparison.compare(heights_mm, lighting, step.watch)
        lighting = step.improved(terrain, Trust(cone=1, even_colour=0.3, has_shadows=False))
    level = BANDS[:, 0] @ lighting.lamps @ np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    assert np.degrees(np.angle(level)) == pytest.approx(azimuth_deg, abs=2)
    comparison.compare(heights_mm, lighting)
    assert np.sqrt(np.median(comparison.misfit(heights_mm).scatter)) < 0.01
