"""Markers as OpenCV projects them for a turntable, with the blur of a thin lens."""

import cv2
import numpy as np
import pytest

from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections
from surfgrade.analysis.photos.reconstruction.markers import FoundMarkers
from surfgrade.analysis.photos.reconstruction.orienting import orient
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto

MAT = standard_mat()
CORNERS_MM = np.pad(MAT.corners_mm.reshape(-1, 2), ((0, 0), (0, 1)))
BLANK = np.broadcast_to(np.uint8(0), (2464, 3690))
FOCAL_PX = 6800
APERTURE_MM = 60 / 16
TILT = cv2.Rodrigues(np.radians([132, 0, 0]))[0]


def view(number, zoom=1.0, focus_mm=392, moved_mm=(0, 0, 0), shake_px=0.0, dust_px=0.0):
    rng = np.random.default_rng(number)
    axes = TILT @ cv2.Rodrigues(np.radians([0, 0, 11 * number]))[0]
    shift = np.add([3.0, 5, 418], moved_mm) + axes @ [2, -1, 0]  # The mat lies off the axis.
    lens = np.array([[zoom * FOCAL_PX, 0, 1844.5], [0, zoom * FOCAL_PX, 1231.5], [0, 0, 1]])
    corners_px = cv2.projectPoints(CORNERS_MM, axes, shift, lens, None)[0].reshape(-1, 4, 2)
    corners_px += rng.normal(0, 0.05, corners_px.shape)
    depths_mm = (CORNERS_MM @ axes.T + shift)[:, 2].reshape(-1, 4).mean(axis=1)
    circles_px = FOCAL_PX * APERTURE_MM * (1 / depths_mm - 1 / focus_mm)
    blurs_px = np.sqrt((circles_px / 4) ** 2 + 0.7**2 + shake_px**2 + dust_px**2)
    blurs_px += rng.normal(0, 0.05, len(blurs_px))
    markers = FoundMarkers(corners_px, 1.0, np.ones(3), blurs_px)
    return PreparedPhoto(f"{number:02}", Photo(BLANK, BLANK, simulated=True), markers)


def left_out(changed, version=2, **change):
    photos = [view(n, **change) if n in changed else view(n) for n in range(33)]
    rejections = Rejections(photos)
    assert orient(photos, MAT, rejections, version).is_camera_fixed
    return {int(name): reason for name, reason in rejections.reasons.items()}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"zoom": 1.004}, "differs by 0.4%"),
        ({"zoom": 0.995}, "differs by 0.5%"),
        ({"focus_mm": 407}, "focused further away"),
        ({"focus_mm": 377}, "focused nearer"),
    ],
)
def test_a_small_change_of_zoom_or_focus_is_noticed(change, words):
    reasons = left_out(range(30, 33), **change)
    assert list(reasons) == [30, 31, 32]
    assert all(words in reason for reason in reasons.values())
    with pytest.raises(CaptureError) as refusal:
        left_out(range(16, 33), **change)
    assert refusal.value.code == "zoom_changed"
    assert not left_out(range(30, 33), version=1, **change)


@pytest.mark.parametrize(
    "change",
    [{"moved_mm": TILT @ [0, 0, -2]}, {"moved_mm": TILT @ [0, 2, 0]}, {"shake_px": 1.5}],
    ids=["the table sinks", "the camera is pushed back", "vibration"],
)
def test_what_leaves_the_lens_alone_is_let_through(change):
    assert not left_out(range(20, 33), **change)


def test_dust_on_one_side_of_the_mat_is_no_change_of_focus():
    dust_px = 2.0 * (MAT.corners_mm[:, 0, 0] > 55)
    assert not left_out(range(33), dust_px=dust_px)


def test_a_hand_held_camera_may_move_and_focus_anew():
    rng = np.random.default_rng(0)
    moves_mm = rng.normal(0, 8, (33, 3))
    photos = [view(n, moved_mm=move, focus_mm=392 + move[2]) for n, move in enumerate(moves_mm)]
    rejections = Rejections(photos)
    assert not orient(photos, MAT, rejections).is_camera_fixed
    assert not rejections.reasons
