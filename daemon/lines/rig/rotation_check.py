"""Whether the table truly turned, by the mat's markers in one photo and the next.

A controller without an encoder reports arrival whatever its motor did.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.markers import LEAST_MARKERS, MarkerFinder
from surfgrade.analysis.surfaces import Floats
from surfgrade.daemon.lines.rig.previews import preview_of
from surfgrade.drivers.devices import DeviceError


class UnexpectedAngle(DeviceError):
    """A photo shows the mat at another angle than the controller reported.

    Either the table did not turn as it was told, or the camera delivered the wrong frame.
    """


class _View(NamedTuple):
    """One photo in which the mat was found."""

    angle_deg: float  # as the controller reported it
    corners_px: Floats
    corners_mm: Floats  # the same corners, on the mat


class RotationCheck:
    """Compares each photo with the last one that was right. For one thread at a time."""

    def __init__(self, mat: Mat, tolerance_deg: float) -> None:
        self._finder = MarkerFinder(mat)
        self._corners_mm = mat.corners_mm
        self._tolerance_deg = tolerance_deg
        self._last: _View | None = None

    def check(self, photo: Path, angle_deg: float) -> bool:
        """Raise `UnexpectedAngle` for a wrong photo, and return whether it could be judged.

        A photo with too few markers is let through, for the reconstruction to judge.
        """
        view = self._view(photo, angle_deg)
        if view is None:
            return False
        if self._last:
            turned_deg = _turned_deg(self._last, view)
            counted_deg = abs((angle_deg - self._last.angle_deg + 180) % 360 - 180)
            if abs(turned_deg - counted_deg) > self._tolerance_deg:
                raise UnexpectedAngle(
                    f"the table turned {turned_deg:.1f}° before {photo.name}, where its controller "
                    f"counted {counted_deg:.1f}°: check the motor's supply, the belt, the steps "
                    "per degree, and that the mat is fixed to the table"
                )
        self._last = view
        return True

    def _view(self, photo: Path, angle_deg: float) -> _View | None:
        preview = preview_of(photo)
        seen = self._finder.find(preview) if preview else None
        if not seen or seen.found.sum() < LEAST_MARKERS:
            return None
        return _View(
            angle_deg,
            corners_px=seen.corners_px[seen.found].reshape(-1, 1, 2),
            corners_mm=self._corners_mm[seen.found].reshape(-1, 1, 2),
        )


def _turned_deg(earlier: _View, later: _View) -> float:
    """The angle has no sign, since the motor's wiring decides which way the table turns."""
    to_earlier_mat = cv2.findHomography(earlier.corners_px, earlier.corners_mm)[0]
    # As complex numbers: where the corners are now, and where they were in the earlier photo.
    now = cv2.perspectiveTransform(later.corners_px, to_earlier_mat).reshape(-1, 2) @ [1, 1j]
    before = later.corners_mm.reshape(-1, 2) @ [1, 1j]
    turn = np.vdot(before - before.mean(), now - now.mean())
    return float(abs(np.angle(turn, deg=True)))
