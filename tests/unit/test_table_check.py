"""Telling a bare mat from one with a heap, in simulated photos with dust and shadows added."""

import functools

import cv2
import numpy as np
import pytest

from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.daemon.lines.rig.table_check import TableCheck, TableNotClear, has_relief
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio, projection

OPTICS = Optics(600)


@functools.cache
def picture(volume_ml, angle_deg):
    return Studio(Heap(0, 7, volume_ml=volume_ml), OPTICS).picture(angle_deg).astype(np.float32)


def dusty(pixels, angle_deg):
    """Stains that lie on the mat, and turn with it."""
    stains = cv2.GaussianBlur(np.random.default_rng(1).random((120, 120), np.float32), (0, 0), 1.5)
    to_photo = projection(angle_deg, OPTICS)[:, [0, 1, 3]] @ [[1, 0, -60], [0, 1, -60], [0, 0, 1]]
    return (
        pixels * (1 - 0.3 * cv2.warpPerspective(stains, to_photo, pixels.shape[1::-1]))[..., None]
    )


def shadowed(pixels, angle_deg):
    """The hard shadows of a frame, which stand still."""
    return pixels * np.where(np.arange(pixels.shape[1]) % 40 < 12, 0.8, 1)[:, None]


def view(folder, pixels):
    cv2.imwrite(str(folder / "photo.jpg"), pixels.astype(np.uint8))
    return TableCheck(standard_mat()).view(folder / "photo.jpg")


@pytest.mark.parametrize("spoil", [lambda pixels, angle_deg: pixels, dusty, shadowed])
@pytest.mark.parametrize("volume_ml", [0, 160])
def test_a_heap_is_found_and_dust_or_shadows_are_no_heap(tmp_path, spoil, volume_ml):
    views = [view(tmp_path, spoil(picture(volume_ml, angle), angle)) for angle in (40, 51)]
    assert has_relief(*views) == (volume_ml > 0)


def test_a_mat_that_cannot_be_seen_does_not_count_as_bare(tmp_path):
    with pytest.raises(TableNotClear, match="covered, or the lights are off"):
        view(tmp_path, picture(0, 40) * 0)
