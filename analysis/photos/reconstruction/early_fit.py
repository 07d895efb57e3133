"""Fitting the surface while the last photos of a turntable's set are still being taken.

The fit uses all photos but two at each end of the set, since a table may turn either way. Those
four get their poses afterwards, and every check then runs on all photos. Which photos are used
depends on their names alone, so a folder gives the same surface as a rig that is at work.

If anything is amiss, this fit is given up, and the engine makes one from all photos.
"""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.adjustment import resected
from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections, usable_photos
from surfgrade.analysis.photos.reconstruction.fitting import fit_surface
from surfgrade.analysis.photos.reconstruction.kernels import Pictures
from surfgrade.analysis.photos.reconstruction.locating import locate_heap
from surfgrade.analysis.photos.reconstruction.movement import Sightings, has_changed, sightings
from surfgrade.analysis.photos.reconstruction.orienting import OrientedPhotos, orient, seen_px
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.photos.reconstruction.surface_grid import SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views


@dataclass(frozen=True, slots=True, eq=False)
class EarlyFit:
    """The surface from most of the photos, and what is needed to add the others."""

    oriented: OrientedPhotos
    grid: SurfaceGrid
    coarse_grid: SurfaceGrid  # the one on which movement is looked for
    sightings: Sightings  # on the coarse grid


def fit_early(
    pictures: list[PreparedPhoto | RejectedPhoto], mat: Mat, pool: Executor
) -> EarlyFit | None:
    """None unless the photos come from a fixed camera, and are a good set by themselves."""
    noted: list[tuple[SurfaceGrid, Sightings]] = []

    def keep_all(views: Views, grid: SurfaceGrid, textures: Pictures) -> list[int]:
        noted.append((grid, sightings(views, grid, textures)))
        return list(range(len(views)))

    try:
        rejections = Rejections(pictures)
        oriented = orient(usable_photos(pictures, rejections), mat, rejections)
        if not oriented.is_camera_fixed:
            return None
        views = Views(oriented.photos, oriented.cameras, pool)
        _, grid = fit_surface(views, locate_heap(views, mat.corners_mm), keep_all)
    except CaptureError:
        return None
    return EarlyFit(oriented, grid, *noted[0])


def with_late_photos(
    early: EarlyFit, oriented: OrientedPhotos, pool: Executor
) -> tuple[Views, SurfaceGrid] | None:
    """All of the `oriented` views, and the early surface with their weights. `early` is used up.

    None if the surface rests on a photo that has since been left out, or if a view shows a change.
    """
    early_photos = early.oriented.photos
    if not set(early_photos) <= set(oriented.photos):
        return None
    is_late = np.array([photo not in early_photos for photo in oriented.photos])
    photos = early_photos + [photo for photo in oriented.photos if photo not in early_photos]
    poses = early.oriented.cameras.poses
    weights = early.grid.weights
    seen = early.sightings
    if is_late.any():
        late = _late_views(early, photos[len(early_photos) :], oriented.cameras[is_late], pool)
        poses = np.concatenate([poses, late.cameras.poses])
        for grid in (early.grid, early.coarse_grid):
            grid.update_weights(late, kept=list(range(len(late))))
        weights = np.concatenate([weights, early.grid.weights])
        textures = late.textures(early.coarse_grid.free_points, early.coarse_grid.pitch_mm)
        seen = seen.joined(sightings(late, early.coarse_grid, textures))

    around = [photos.index(photo) for photo in oriented.photos]
    if has_changed(seen.only(around)):
        return None
    early.grid.weights = weights[around]
    cameras = Cameras(early.oriented.cameras.lens, poses[around])
    return Views(oriented.photos, cameras, pool), early.grid


def _late_views(
    early: EarlyFit, photos: list[PreparedPhoto], guess: Cameras, pool: Executor
) -> Views:
    """With the early lens and markers, so that these views fit the early surface too."""
    start = Cameras(early.oriented.cameras.lens, guess.poses)
    return Views(photos, resected(start, early.oriented.corners_mm, seen_px(photos)), pool)
