"""Whether the mat is bare, before a new heap is poured on it.

White powder on white paper has little contrast, and a mat in use is dusty. So the check looks for
relief. If the middle of the mat shows no texture, it is bare. Otherwise a second photo is taken,
with the table turned a little. Dust and print lie flat, so they match when both photos are mapped
onto the mat. A shadow of the rig stands still, so it matches in the photos as they are. The surface
of a heap matches in neither way.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.markers import LEAST_MARKERS, MarkerFinder
from surfgrade.analysis.surfaces import Floats
from surfgrade.daemon.lines.rig.previews import preview_of
from surfgrade.drivers.devices import DeviceError

_HALF_WIDTH_MM = 40.0  # of the square in the middle of the mat that is looked at
_PITCH_MM = 0.25
_FINEST_MM = 0.7  # these two bound the texture, as standard deviations of Gaussians
_COARSEST_MM = 3.0
_NEIGHBOURHOOD_MM = 3.0
_LEAST_CONTRAST = 0.002  # as a share of the brightness
# How far a match may be off, as a share of the texture. Unrelated textures give 1.4.
_MAT_MISMATCH = 0.6  # a mat is not quite flat, and its markers are found with some error
_PHOTO_MISMATCH = 0.05
_LEAST_COVER = 0.2  # the share of the square with relief; a few crumbs cover less


class TableNotClear(DeviceError):
    """Something lies on the mat, so no heap may be poured."""

    code = "table_not_clear"


@dataclass(frozen=True, slots=True, eq=False)
class MatView:
    """One photo, and where the middle of the mat lies in it."""

    grey: Floats
    to_photo: Floats  # the homography from the square's pixels to the photo's

    def texture(self, to_photo: Floats | None = None) -> Floats:
        """Return the contrast within the square, or within that of another view."""
        side_px = round(2 * _HALF_WIDTH_MM / _PITCH_MM)
        square = cv2.warpPerspective(
            self.grey,
            self.to_photo if to_photo is None else to_photo,
            (side_px, side_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return _blurred(square, _FINEST_MM) / (_blurred(square, _COARSEST_MM) + 1e-3) - 1


class TableCheck:
    """Judges photos of one mat. For one thread at a time."""

    def __init__(self, mat: Mat) -> None:
        self._finder = MarkerFinder(mat)
        centre_mm = mat.corners_mm.mean(axis=(0, 1))
        self._corners_in_square = (mat.corners_mm - centre_mm + _HALF_WIDTH_MM) / _PITCH_MM

    def view(self, photo: Path) -> MatView | None:
        """Find the mat in a photo. Returns None for a raw file without a preview that we read."""
        preview = preview_of(photo)
        if preview is None:
            return None
        seen = self._finder.find(preview)
        if seen.found.sum() < LEAST_MARKERS:
            raise TableNotClear(
                "the camera cannot see the mat's markers: they are covered, or the lights are off",
                source="clearing",
            )
        to_photo, _ = cv2.findHomography(
            self._corners_in_square[seen.found].reshape(-1, 1, 2),
            seen.corners_px[seen.found].reshape(-1, 1, 2),
        )
        return MatView(preview.grey.astype(np.float32), np.asarray(to_photo))


def textured_share(view: MatView) -> float:
    """Return the share of the mat's middle in which anything can be seen."""
    return float(np.mean(_local_rms(view.texture()) > _LEAST_CONTRAST))


def relief_share(first: MatView, second: MatView) -> float:
    """Return the share of the mat's middle that is neither flat nor a standing shadow."""
    texture = first.texture()
    strength = _local_rms(texture)
    on_mat = _local_rms(texture - second.texture())
    in_photo = _local_rms(texture - second.texture(first.to_photo))
    is_not_flat = on_mat > np.maximum(_LEAST_CONTRAST, _MAT_MISMATCH * strength)
    has_moved = in_photo > np.maximum(_LEAST_CONTRAST, _PHOTO_MISMATCH * strength)
    return float(np.mean(is_not_flat & has_moved))


def is_plainly_bare(view: MatView) -> bool:
    """Tell whether one photo is enough to show that the mat is bare."""
    return textured_share(view) < _LEAST_COVER


def has_relief(first: MatView, second: MatView) -> bool:
    """Tell whether two photos, at different angles of the table, show something on the mat."""
    return relief_share(first, second) >= _LEAST_COVER


def _blurred(values: Floats, sigma_mm: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_mm / _PITCH_MM))


def _local_rms(values: Floats) -> Floats:
    return np.sqrt(_blurred(values**2, _NEIGHBOURHOOD_MM))
