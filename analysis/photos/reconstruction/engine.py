"""The built-in engine, step by step. docs/explanation/reconstruction.md explains the method."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import Reconstruction, appearance
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections, usable_photos
from surfgrade.analysis.photos.reconstruction.early_fit import EarlyFit, with_late_photos
from surfgrade.analysis.photos.reconstruction.fitting import fit_surface
from surfgrade.analysis.photos.reconstruction.locating import (
    LEAST_HEIGHT_MM,
    check_is_heap,
    locate_heap,
)
from surfgrade.analysis.photos.reconstruction.movement import consistent_views
from surfgrade.analysis.photos.reconstruction.orienting import OrientedPhotos, orient
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.photos.reconstruction.surface_grid import LEAST_SUPPORT, SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.recipes import Version
from surfgrade.analysis.surfaces import HeightMap, Mask, grid_triangles
from surfgrade.analysis.surfaces.raster import from_above
from surfgrade.analysis.surfaces.regions import largest_region

_LEAST_AGREEMENT = 0.1
_LEAST_SHARE_OF_TYPICAL_AGREEMENT = 0.4
_LEAST_SHARE_OF_TYPICAL_SHARPNESS = 0.3
_LEAST_REGION_SHARE = 0.01
_LEAST_SEEN_SHARE = 0.8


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
    simulated = any(prepared.photo.simulated for prepared in oriented.photos)
    early = early_fit.result() if early_fit else None
    fitted = with_late_photos(early, oriented, pool) if early else None
    views, grid = fitted or _fit_to_all_photos(oriented, mat, rejections, pool)

    is_reliable = _reliable_points(grid)
    is_heap = largest_region(is_reliable & (grid.points[..., 2] > 1)) & is_reliable
    check_is_heap(grid.points[is_heap, 2])

    drawing = pool.submit(_height_map, grid, is_reliable, simulated)
    colour = appearance.colour(views, grid, is_heap)
    specks = appearance.specks(views, grid, is_heap)
    mat_scale = mat.scale(simulated=simulated)
    return Reconstruction(
        surface=replace(drawing.result(), nominal_scale=mat_scale.is_nominal),
        appearance=colour | specks,
        views=[prepared.name for prepared in views.photos],
        dropped=rejections.reasons,
        cameras=views.cameras,
        marker_miss_px=oriented.marker_error_px,
        mat_scale=mat_scale,
    )


def _fit_to_all_photos(
    oriented: OrientedPhotos, mat: Mat, rejections: Rejections, pool: Executor
) -> tuple[Views, SurfaceGrid]:
    views = Views(oriented.photos, oriented.cameras, pool)
    rough = locate_heap(views, mat.corners_mm)
    return fit_surface(views, rough, partial(consistent_views, rejections=rejections))


def _reliable_points(grid: SurfaceGrid) -> Mask:
    """Those on which enough views agree, in regions that are not tiny."""
    typical_agreement = grid.typical(grid.agreement)
    least_agreement = max(_LEAST_AGREEMENT, _LEAST_SHARE_OF_TYPICAL_AGREEMENT * typical_agreement)
    is_reliable = (blurred(grid.agreement, 1) > least_agreement) & (grid.support > LEAST_SUPPORT)
    # The soft shadows on a blank mat look alike from all sides, at nearly any height.
    least_sharpness = _LEAST_SHARE_OF_TYPICAL_SHARPNESS * grid.typical(grid.sharpness)
    is_sharp = blurred(grid.sharpness, 2) > least_sharpness
    is_reliable &= is_sharp | (grid.points[..., 2] > LEAST_HEIGHT_MM)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(
        is_reliable.astype(np.uint8), connectivity=4
    )
    is_large = statistics[:, cv2.CC_STAT_AREA] > _LEAST_REGION_SHARE * is_reliable.sum()
    return np.asarray(is_reliable & is_large[labels])


def _height_map(grid: SurfaceGrid, is_reliable: Mask, simulated: bool) -> HeightMap:
    """The surface from above, without unreliable points. Refused if too much is missing."""
    pitch_mm = grid.pitch_mm
    points = grid.points.reshape(-1, 3)
    x, y = (
        pitch_mm * np.arange(along.min() // pitch_mm, along.max() // pitch_mm + 1)
        for along in points[grid.is_free.ravel(), :2].T.astype(np.float64)
    )
    triangles = grid_triangles(*is_reliable.shape)
    top_mm, top_triangles = from_above(points, triangles, y, x)
    heights_um = np.where(is_reliable.flat[triangles[top_triangles, 0]], top_mm * 1e3, np.nan)
    seen_share = np.isfinite(heights_um[top_mm > 0.2 * np.nanmax(top_mm)]).mean()
    if seen_share < _LEAST_SEEN_SHARE:
        raise CaptureError(
            "poorly_seen",
            f"only {seen_share:.0%} of the heap was seen well: check that it is in focus and "
            "evenly lit, and that it does not move",
        )
    return HeightMap(
        heights_um=heights_um.astype(np.float32),
        pitch_um=(1e3 * pitch_mm, 1e3 * pitch_mm),
        simulated=simulated,
        stage_um=(1e3 * float(y[0] + y[-1]) / 2, 1e3 * float(x[0] + x[-1]) / 2),
    )
