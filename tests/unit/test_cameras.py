import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.photos.reconstruction.adjustment import adjust
from surfgrade.analysis.photos.reconstruction.cameras import first_guess

CORNERS_MM = np.pad(standard_mat().corners_mm.reshape(-1, 2), ((0, 0), (0, 1)))


@settings(max_examples=25)
@given(st.floats(3500, 9000), st.floats(-0.15, 0.1), st.floats(30, 65), st.integers(0, 2**32 - 1))
def test_lens_and_poses_come_back_from_opencv_s_projections(focal_px, k1, down_deg, seed):
    rng, lens = (
        np.random.default_rng(seed),
        [[focal_px, 0, 1799.5], [0, focal_px, 1199.5], [0, 0, 1]],
    )
    eyes, seen = [], []
    for turn_deg in np.arange(0, 360, 20) + rng.normal(0, 3, 18):
        tilt, turn = np.radians([[90 + down_deg, 0, 0], [0, 0, turn_deg]])
        axes, shift = (
            cv2.Rodrigues(tilt)[0] @ cv2.Rodrigues(turn)[0],
            np.array([3, 5, focal_px / 16]),
        )
        eyes.append(-axes.T @ shift)
        seen.append(
            cv2.projectPoints(CORNERS_MM, axes, shift, np.array(lens), np.array([k1, 0, 0, 0]))[0]
        )
    seen = np.reshape(seen, (18, -1, 2)) + rng.normal(0, 0.03, (18, len(CORNERS_MM), 2))
    seen[rng.random(seen.shape[:2]) < 0.3] = np.nan  # hidden
    seen[rng.random(seen.shape[:2]) < 0.01] += 5  # misplaced
    shape = 2400, 3600
    cameras, _, misses_px = adjust(first_guess(CORNERS_MM, seen, shape), CORNERS_MM, seen, shape)
    assert cameras.lens[0] == pytest.approx(focal_px, rel=2e-3)
    assert cameras.lens[3] == pytest.approx(k1, abs=0.02)
    np.testing.assert_allclose(cameras.positions_mm, eyes, atol=1)
    assert np.nanmedian(misses_px) < 0.05
