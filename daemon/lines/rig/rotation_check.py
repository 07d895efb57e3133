"""Whether the table truly turned, by the mat's markers in one photo and the next.

A controller without an encoder reports arrival whatever its motor did.
"""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.markers import LEAST_MARKERS, MarkerFinder
from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, Photo
from surfgrade.analysis.surfaces import Floats
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols.photo_files import jpeg_in

_ENOUGH_PX = (1200, 800)


class Witness:
    def __init__(self, mat: Mat, tolerance_deg: float) -> None:
        self._finder, self._corners_mm = MarkerFinder(mat), mat.corners_mm
        self._tolerance_deg = tolerance_deg
        self._last: tuple[float, Floats] | None = None  # angle, and the map from pixels to the mat

    def check(self, photo: Path, angle_deg: float) -> None:
        """A photo with too few markers is let through: the reconstruction will judge it."""
        seen = (preview := _preview(photo)) and self._finder.find(preview)
        if not seen or seen.found.sum() < LEAST_MARKERS:
            return
        pixels, on_mat = (
            c[seen.found].reshape(-1, 1, 2) for c in (seen.corners_px, self._corners_mm)
        )
        last, self._last = self._last, (angle_deg, cv2.findHomography(pixels, on_mat)[0])
        if last is None:
            return
        # Where these corners are now, in the frame that the mat had in the last photo.
        now, before = (
            points.reshape(-1, 2) @ [1, 1j]
            for points in (cv2.perspectiveTransform(pixels, last[1]), on_mat)
        )
        turn = np.vdot(before - before.mean(), now - now.mean())
        turned_deg = abs(np.angle(turn, deg=True))  # which way is up to the motor's wiring
        asked_deg = abs((angle_deg - last[0] + 180) % 360 - 180)
        if abs(turned_deg - asked_deg) > self._tolerance_deg:
            raise DeviceError(
                f"the table turned {turned_deg:.1f}° before {photo.name}, where its controller "
                f"counted {asked_deg:.1f}°: check the motor's supply, the belt, the steps per "
                "degree, and that the mat is fixed to the table"
            )


def _preview(photo: Path) -> Photo | None:
    """Of a raw file, from its preview, which takes a fraction of the time."""
    try:
        with Image.open(
            io.BytesIO(jpeg_in(photo.read_bytes()) or b""), formats=["JPEG"]
        ) as picture:
            picture.draft("L", _ENOUGH_PX)
            grey = picture.convert("L")
            return Photo(
                np.asarray(grey), np.asarray(grey.reduce(COLOUR_STEP).convert("RGB")), False
            )
    except (OSError, struct.error):
        return None
