"""What a camera in a plant does to a picture, before its sensor and after it."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from surfgrade.lazy import lazy_module
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.noise import Field, Stream
from surfgrade.simulators.optics import Optics

if TYPE_CHECKING:
    import cv2
else:
    cv2 = lazy_module("cv2")

_SMUDGE_RADIUS = 0.09  # these three in picture widths
_SMUDGE_BLUR = 0.0008
_VEIL_REACH = 0.03
_SHAKE_POINTS = 16


class LensFlaws:
    """Vignetting, a smudge, vibration and flicker. All act on linear light."""

    def __init__(self, optics: Optics, conditions: Conditions) -> None:
        self._optics = optics
        self._conditions = conditions
        rows, columns = optics.shape
        y = (np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2) / columns
        x = (np.arange(columns, dtype=np.float32) - (columns - 1) / 2) / columns
        if conditions.vignetting:
            squared = x**2 + y**2
            self._transmission = 1 - conditions.vignetting * squared / squared.max()
        if conditions.smudge:
            rng = np.random.default_rng([conditions.seed, Stream.SMUDGE])
            down, across = (np.abs(axis - rng.uniform(-0.15, 0.15)) for axis in (y, x))
            self._smudged = np.ix_(down[:, 0] < 2 * _SMUDGE_RADIUS, across < 2 * _SMUDGE_RADIUS)
            distance = np.hypot(down, across)[self._smudged] / (2 * _SMUDGE_RADIUS)
            self._scattered = conditions.smudge * np.maximum(1 - distance**2, 0) ** 2

    def apply(self, layers: Field, rng: np.random.Generator) -> None:
        """Change the layers of one picture in place."""
        conditions = self._conditions
        shake = self._shake(rng)
        gain = float(np.exp(rng.normal(0, conditions.flicker)))
        for layer in layers:
            if conditions.vibration_mm:
                layer[:] = cv2.filter2D(layer, -1, shake)
            if conditions.smudge:
                self._smudge(layer)
            if conditions.vignetting:
                layer *= self._transmission
            if conditions.flicker:
                layer *= gain

    def _shake(self, rng: np.random.Generator) -> Field:
        """The blur of one photo: a short line in a random direction."""
        path_px = rng.normal(0, self._conditions.vibration_mm / self._optics.pixel_mm / 2**0.5, 2)
        reach = int(np.abs(path_px).max() / 2) + 1
        cells = np.arange(-reach, reach + 1)
        points = np.outer(path_px, np.linspace(-0.5, 0.5, _SHAKE_POINTS))
        down, across = np.maximum(1 - np.abs(points[..., None] - cells), 0)
        return np.asarray(down.T @ across / _SHAKE_POINTS, np.float32)

    def _smudge(self, layer: Field) -> None:
        """Of the scattered light, half lands close by and half makes a wide veil."""
        width_px = self._optics.width_px
        clear = layer[self._smudged]
        blurred = cv2.GaussianBlur(clear, (0, 0), _SMUDGE_BLUR * width_px)
        box = 2 * round(_VEIL_REACH * width_px) + 1
        veil = cv2.blur(cv2.blur(clear, (box, box)), (box, box))
        layer[self._smudged] = clear + self._scattered * ((blurred + veil) / 2 - clear)


def tone_codes(tone_curve: float) -> NDArray[np.uint8]:
    """The code of each of 2¹⁶ linear levels: sRGB, bent into an S by the tone curve."""
    linear = np.linspace(0, 1, 65536)
    coded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    coded += tone_curve * (coded**2 * (3 - 2 * coded) - coded)
    return np.asarray(np.rint(255 * coded), np.uint8)


def sharpened(picture: NDArray[np.uint8], amount: float) -> NDArray[np.uint8]:
    """The picture after an unsharp mask."""
    if not amount:
        return picture
    blurred = cv2.GaussianBlur(picture, (5, 5), 1)
    return np.asarray(cv2.addWeighted(picture, 1 + amount, blurred, -amount, 0), np.uint8)
