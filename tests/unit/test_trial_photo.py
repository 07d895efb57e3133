"""What a test photo tells someone who sets up a rig."""

import io
import math
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.photos.reconstruction.trial_photo import judge_photo
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio


@pytest.fixture(scope="module")
def grey():
    jpeg = Studio(Heap(3, 501), Optics(), None).photo(0)
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"), float)


def findings(tmp_path, pixels):
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / "test.png")
    return {
        each.topic: each for each in judge_photo(tmp_path / "test.png", standard_mat()).findings
    }


def test_a_good_photo_needs_no_change_and_gives_the_camera_s_angle(tmp_path, grey):
    found = findings(tmp_path, grey)
    assert [each.advice for each in found.values()] == [None] * 5
    angle_deg = float(re.search(r"\d+", found["Camera's angle"].found)[0])
    assert angle_deg == pytest.approx(math.degrees(math.atan2(280, 310)), abs=2)


@pytest.mark.parametrize(
    ("spoil", "topic", "advice"),
    [
        (lambda grey: grey * 0.1, "Exposure", "lights are on"),
        (lambda grey: grey * 2, "Exposure", "shorten"),
        (lambda grey: grey * np.linspace(0.3, 1, grey.shape[1]), "Light", "lamps"),
        (lambda grey: cv2.GaussianBlur(grey, (0, 0), 1.7), "Sharpness", "focus"),
        (lambda grey: np.full_like(grey, 150), "Markers", "in view"),
    ],
)
def test_each_fault_gets_its_advice(tmp_path, grey, spoil, topic, advice):
    assert advice in findings(tmp_path, spoil(grey))[topic].advice
