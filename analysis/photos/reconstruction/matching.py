"""A surface from matching alone: for hand-held photos, and for version 1 of a recipe."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections
from surfgrade.analysis.photos.reconstruction.fitting import fit_surface
from surfgrade.analysis.photos.reconstruction.locating import (
    LEAST_HEIGHT_MM,
    RoughHeap,
    check_is_heap,
)
from surfgrade.analysis.photos.reconstruction.surface_grid import LEAST_SUPPORT, SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.recipes import Version
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask, grid_triangles
from surfgrade.analysis.surfaces.raster import from_above
from surfgrade.analysis.surfaces.regions import largest_region

_LEAST_AGREEMENT = 0.1
_LEAST_SHARE_OF_TYPICAL_AGREEMENT = 0.4
_LEAST_SHARE_OF_TYPICAL_SHARPNESS = 0.3
_LEAST_REGION_SHARE = 0.01
_LEAST_SEEN_SHARE = 0.8
_LEAST_AGREEMENT_TO_MEASURE = 0.3  # Below it, shading is matched and not the powder's grain.
_RESOLUTION_PITCHES = 10


class FittedHeap(NamedTuple):
    """What either method gives."""

    views: Views  # those that were used
    surface: HeightMap
    grid: SurfaceGrid  # with the weights of those views
    is_heap: Mask  # on the grid
    misfit: float | None = None  # see `Reconstruction`


def matched_heap(
    views: Views, rough: RoughHeap, rejections: Rejections, version: Version
) -> FittedHeap:
    """Raises CaptureError if the photos do not agree."""
    views, grid = fit_surface(views, rough, rejections)
    is_reliable = _reliable_points(grid)
    is_heap = largest_region(is_reliable & (grid.points[..., 2] > 1)) & is_reliable
    check_is_heap(grid.points[is_heap, 2])
    surface = _height_map(grid, is_reliable, views.is_simulated)
    if version == 1:
        return FittedHeap(views, surface, grid, is_heap)
    if grid.typical(grid.agreement) < _LEAST_AGREEMENT_TO_MEASURE:
        raise CaptureError(
            "poorly_seen",
            "the powder shows too little grain for photos that were taken by hand: "
            "fix the camera and the lamps, and turn the heap on a turntable",
        )
    resolution_um = _RESOLUTION_PITCHES * surface.known_pitch_um()[0]
    return FittedHeap(views, replace(surface, resolution_um=resolution_um), grid, is_heap)


def check_is_seen(is_measured: Mask, heights_mm: Floats) -> None:
    """Refuses a surface of which too much is missing. Both arguments are on one grid."""
    seen_share = is_measured[heights_mm > 0.2 * np.nanmax(heights_mm)].mean()
    if seen_share < _LEAST_SEEN_SHARE:
        raise CaptureError(
            "poorly_seen",
            f"only {seen_share:.0%} of the heap was seen well: check that it is in focus and "
            "evenly lit, and that it does not move",
        )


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
    check_is_seen(np.isfinite(heights_um), top_mm)
    return HeightMap(
        heights_um=heights_um.astype(np.float32),
        pitch_um=(1e3 * pitch_mm, 1e3 * pitch_mm),
        simulated=simulated,
        stage_um=(1e3 * float(y[0] + y[-1]) / 2, 1e3 * float(x[0] + x[-1]) / 2),
    )
