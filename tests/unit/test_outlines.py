"""Outlines of a half ball, in photos that are drawn from its closed form."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.markers import FoundMarkers
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.shading.outlines import outline_terms
from surfgrade.analysis.photos.reconstruction.views import Views

PITCH_MM = 0.2
AXIS_MM = PITCH_MM * np.arange(-32, 32)
FROM_AXIS_MM = np.hypot(*np.meshgrid(AXIS_MM, AXIS_MM))
GRID = Grid(AXIS_MM, AXIS_MM, PITCH_MM, np.pad(np.ones((60, 60), bool), 2))
RADIUS_MM = 3.0
GROUND_MM = 5.0
DISTANCE_MM = 400
FOCAL_PX = 6000
SIDE_PX = 160
BACKGROUND = 150


def half_ball_mm(radius_mm):
    return (GROUND_MM + np.sqrt(np.maximum(radius_mm**2 - FROM_AXIS_MM**2, 0))).astype("f4")


def views_of_ball(pool, step, limb):
    """The ball differs from the ground by `step` codes at its limb, and `limb` more within."""
    fine = (np.arange(4 * SIDE_PX) - (4 * SIDE_PX - 1) / 2) / 4
    radius_px = FOCAL_PX * np.tan(np.arcsin(RADIUS_MM / DISTANCE_MM))
    facing = np.sqrt(np.maximum(1 - (fine**2 + fine[:, None] ** 2) / radius_px**2, 0))
    sharp = BACKGROUND + step * (facing > 0) + limb * facing
    soft = cv2.resize(
        cv2.GaussianBlur(sharp, (0, 0), 3), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA
    )
    rng = np.random.default_rng(0)
    markers = FoundMarkers(np.empty((0, 4, 2)), 0, np.ones(3))
    photos = []
    poses = []
    for turn in np.radians(np.arange(0, 360, 15)):
        grey = np.rint(soft + rng.normal(0, 1, soft.shape)).astype("u1")
        photos.append(PreparedPhoto("", Photo(grey, grey, simulated=True), markers))
        axes = cv2.Rodrigues(np.radians([130, 0, 0]))[0] @ cv2.Rodrigues(np.r_[0, 0, turn])[0]
        poses.append(np.column_stack([axes, [0, 0, DISTANCE_MM] - axes[:, 2] * GROUND_MM]))
    middle_px = (SIDE_PX - 1) / 2
    lens = np.array([FOCAL_PX, middle_px, middle_px, 0, 0])
    return Views(photos, Cameras(lens, np.array(poses)), pool)


def terms_for(heights_mm, step, limb=0):
    with ThreadPoolExecutor(1) as pool:
        return outline_terms(views_of_ball(pool, step, limb), GRID, heights_mm)


@pytest.mark.parametrize(("step", "limb"), [(20, 0), (-20, 0), (-20, 60), (20, 30)])
@pytest.mark.parametrize("too_small_mm", [-0.06, 0, 0.1])
def test_outlines_give_a_ball_s_radius_to_a_third_of_a_pixel(step, limb, too_small_mm):
    radius_mm = RADIUS_MM - too_small_mm
    terms = terms_for(half_ball_mm(radius_mm), step, limb)
    cosines = np.sqrt(np.maximum(1 - (FROM_AXIS_MM / radius_mm) ** 2, 0))
    outward_mm = -(terms.gradient * cosines).sum() / terms.weight.sum()
    assert outward_mm == pytest.approx(too_small_mm, abs=DISTANCE_MM / FOCAL_PX / 3)


def test_only_places_that_are_steeper_than_the_view_have_an_outline():
    terms = terms_for(half_ball_mm(RADIUS_MM), step=20)
    first_grazed_mm = RADIUS_MM * np.sin(np.radians(40))
    assert terms.weight.any()
    assert not terms.weight[first_grazed_mm - 4 * PITCH_MM > FROM_AXIS_MM].any()
    assert not terms.weight[FROM_AXIS_MM > RADIUS_MM + 4 * PITCH_MM].any()


def test_an_outline_that_the_photos_do_not_show_counts_for_little():
    heights_mm = half_ball_mm(RADIUS_MM)
    unseen = terms_for(heights_mm, step=0).weight.sum()
    assert unseen < 0.01 * terms_for(heights_mm, step=20).weight.sum()
