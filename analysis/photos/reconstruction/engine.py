"""The built-in engine, step by step. docs/explanation/reconstruction.md explains the method."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import Reconstruction, appearance
from surfgrade.analysis.photos.reconstruction.checks import Rejections, usable_photos
from surfgrade.analysis.photos.reconstruction.early_fit import EarlyFit, with_late_photos
from surfgrade.analysis.photos.reconstruction.locating import (
    check_is_heap,
    check_is_wide,
    locate_heap,
)
from surfgrade.analysis.photos.reconstruction.matching import (
    FittedHeap,
    check_is_seen,
    matched_heap,
)
from surfgrade.analysis.photos.reconstruction.orienting import OrientedPhotos, orient
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.photos.reconstruction.shaded_movement import steady_views
from surfgrade.analysis.photos.reconstruction.shading.finishing import compared, finished
from surfgrade.analysis.photos.reconstruction.shading.schedule import (
    ShadedFit,
    fit_coarsely,
    fit_finely,
)
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.recipes import Version


def reconstruct_prepared(
    pictures: Sequence[PreparedPhoto | RejectedPhoto],
    early_fit: Future[EarlyFit | None] | None,
    mat: Mat,
    pool: Executor,
    version: Version,
) -> Reconstruction:
    """Checks the photos and makes the heap's surface, or raises CaptureError."""
    rejections = Rejections(pictures)
    oriented = orient(usable_photos(pictures, rejections), mat, rejections, version)
    early = early_fit.result() if early_fit else None
    if version > 1 and oriented.is_camera_fixed:
        heap = _shaded_heap(oriented, early, mat, pool, rejections)
        specks = appearance.specks_at_half_pitch(heap.views, heap.grid, heap.is_heap)
    else:
        views = Views(oriented.photos, oriented.cameras, pool)
        heap = matched_heap(views, locate_heap(views, mat.corners_mm), rejections, version)
        specks = appearance.specks(heap.views, heap.grid, heap.is_heap)

    colour = appearance.colour(heap.views, heap.grid, heap.is_heap)
    mat_scale = mat.scale(simulated=heap.surface.simulated)
    return Reconstruction(
        surface=replace(heap.surface, nominal_scale=mat_scale.is_nominal),
        appearance=colour | specks,
        views=[prepared.name for prepared in heap.views.photos],
        dropped=rejections.reasons,
        cameras=heap.views.cameras,
        marker_miss_px=oriented.marker_error_px,
        mat_scale=mat_scale,
        misfit=heap.misfit,
    )


def _shaded_heap(
    oriented: OrientedPhotos,
    early: EarlyFit | None,
    mat: Mat,
    pool: Executor,
    rejections: Rejections,
) -> FittedHeap:
    views = with_late_photos(early, oriented, pool) if early else None
    if views is None:
        early = None
        views = Views(oriented.photos, oriented.cameras, pool)
    fit = _fit_for(views, early, mat)
    check_is_wide(np.count_nonzero(fit.heights_mm > 1) * fit.grid.pitch_mm**2)
    comparison = compared(views, fit)
    kept = steady_views(comparison, fit.heights_mm, rejections)
    if len(kept) < len(views):
        del comparison  # Its large arrays are freed before the next are made.
        views = views.only(kept)
        fit = _fit_for(views, early, mat)
        comparison = compared(views, fit)
    result = finished(fit, comparison)
    is_heap = result.is_reliable & (result.heights_mm > 1)
    check_is_heap(result.heights_mm[is_heap])
    check_is_seen(result.is_reliable, result.heights_mm)
    surface = result.height_map(views.is_simulated)
    return FittedHeap(views, surface, result.surface_grid(views), is_heap, result.scatter)


def _fit_for(views: Views, early: EarlyFit | None, mat: Mat) -> ShadedFit:
    if early and early.is_valid_for(views.photos):
        return early.fit
    return fit_finely(views, fit_coarsely(views, locate_heap(views, mat.corners_mm)))
