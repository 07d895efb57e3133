"""Fitting the surface while the last photos of a turntable's set are still being taken.

A table may turn either way, so photos are left out at both ends of the set: six at each end for
the coarse half of the fit, and two for the fine half. The last four get their poses afterwards.
Every check and the last step of the fit then use all photos. Which photos are used depends on their
names alone, so a folder gives the same surface as a rig that is at work.

If anything is amiss, this fit is given up, and the engine makes one from all photos.
"""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.adjustment import resected
from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections, usable_photos
from surfgrade.analysis.photos.reconstruction.locating import locate_heap
from surfgrade.analysis.photos.reconstruction.orienting import (
    WIDEST_GAP_DEG,
    OrientedPhotos,
    orient,
    seen_px,
)
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.photos.reconstruction.shading.schedule import (
    CoarseFit,
    ShadedFit,
    fit_coarsely,
    fit_finely,
)
from surfgrade.analysis.photos.reconstruction.views import Views

_WIDEST_COARSE_GAP_DEG = 150


@dataclass(frozen=True, slots=True, eq=False)
class EarlyFit:
    """The surface from most of the photos, and the cameras of those."""

    oriented: OrientedPhotos
    fit: ShadedFit

    def is_valid_for(self, photos: list[PreparedPhoto]) -> bool:
        """Whether it rests on none but these photos."""
        return set(self.oriented.photos) <= set(photos)


def begin_early(
    pictures: list[PreparedPhoto | RejectedPhoto], mat: Mat, pool: Executor
) -> CoarseFit | None:
    """None unless the photos come from a fixed camera, and are good apart from their gap."""
    try:
        oriented = _oriented(pictures, mat, _WIDEST_COARSE_GAP_DEG)
        return _coarse_fit(oriented, mat, pool) if oriented.is_camera_fixed else None
    except CaptureError:
        return None


def fit_early(
    pictures: list[PreparedPhoto | RejectedPhoto],
    mat: Mat,
    pool: Executor,
    begun: CoarseFit | None,
) -> EarlyFit | None:
    """None unless the photos come from a fixed camera, and are a good set by themselves."""
    try:
        oriented = _oriented(pictures, mat, WIDEST_GAP_DEG)
        if not oriented.is_camera_fixed:
            return None
        views = Views(oriented.photos, oriented.cameras, pool)
        return EarlyFit(oriented, fit_finely(views, begun or _coarse_fit(oriented, mat, pool)))
    except CaptureError:
        return None


def _oriented(
    pictures: list[PreparedPhoto | RejectedPhoto], mat: Mat, widest_gap_deg: float
) -> OrientedPhotos:
    rejections = Rejections(pictures)
    usable = usable_photos(pictures, rejections)
    return orient(usable, mat, rejections, widest_gap_deg=widest_gap_deg)


def _coarse_fit(oriented: OrientedPhotos, mat: Mat, pool: Executor) -> CoarseFit:
    views = Views(oriented.photos, oriented.cameras, pool)
    return fit_coarsely(views, locate_heap(views, mat.corners_mm))


def with_late_photos(early: EarlyFit, oriented: OrientedPhotos, pool: Executor) -> Views | None:
    """All of the `oriented` views, in the frame of the early fit.

    None if that fit rests on a photo that has since been left out.
    """
    if not early.is_valid_for(oriented.photos):
        return None
    lens = early.oriented.cameras.lens
    poses = dict(zip(early.oriented.photos, early.oriented.cameras.poses, strict=True))
    is_late = np.array([photo not in poses for photo in oriented.photos])
    if is_late.any():
        late_photos = [photo for photo in oriented.photos if photo not in poses]
        guess = Cameras(lens, oriented.cameras.poses[is_late])
        late = resected(guess, early.oriented.corners_mm, seen_px(late_photos))
        poses.update(zip(late_photos, late.poses, strict=True))
    cameras = Cameras(lens, np.array([poses[photo] for photo in oriented.photos]))
    return Views(oriented.photos, cameras, pool)
