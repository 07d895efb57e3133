"""The built-in engine, step by step. docs/reconstruction.md explains the method."""

from collections.abc import Sequence
from concurrent.futures import Executor

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import Reconstruction, appearance
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Tally, screened
from surfgrade.analysis.photos.reconstruction.fitting import fit
from surfgrade.analysis.photos.reconstruction.locating import locate
from surfgrade.analysis.photos.reconstruction.net import LEAST_SUPPORT, Net
from surfgrade.analysis.photos.reconstruction.orienting import oriented
from surfgrade.analysis.photos.reconstruction.shots import Shot, Spoilt
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.surfaces import HeightMap, Mask, grid_triangles
from surfgrade.analysis.surfaces.raster import from_above
from surfgrade.analysis.surfaces.regions import largest_region

_LEAST_HEIGHT_MM = 3.0
_LEAST_AGREEMENT, _OF_TYPICAL = 0.1, 0.4
_LEAST_SHARPNESS = 0.3  # of the typical
_LEAST_SEEN = 0.8


def reconstruct_shots(shots: Sequence[Shot | Spoilt], mat: Mat, pool: Executor) -> Reconstruction:
    tally = Tally(len(shots))
    usable, cameras, miss_px = oriented(screened(shots, tally), mat, tally)
    views = Views(usable, cameras, pool)
    rough, heap = locate(views, mat.corners_mm.reshape(-1, 2))
    if not heap.any() or rough[heap, 2].max() < _LEAST_HEIGHT_MM:
        raise _no_heap()
    views, net = fit(views, rough, heap, tally)
    is_sure = _is_sure(net)
    is_heap = largest_region(is_sure & (net.points[..., 2] > 1)) & is_sure
    if not is_heap.any() or net.points[is_heap, 2].max() < _LEAST_HEIGHT_MM:
        raise _no_heap()
    drawing = pool.submit(_height_map, net, is_sure, any(s.photo.simulated for s in usable))
    looks = appearance.colour(views, net, is_heap) | appearance.specks(views, net, is_heap)
    surface, seen = drawing.result()
    if seen < _LEAST_SEEN:
        raise CaptureError(
            "poorly_seen",
            f"only {seen:.0%} of the heap was seen well: check that it is in focus and evenly lit, "
            "and that it does not move",
        )
    return Reconstruction(
        surface=surface,
        appearance=looks,
        views=[shot.name for shot in views.shots],
        dropped=tally.dropped,
        cameras=views.cameras,
        marker_miss_px=miss_px,
        mat_scale=mat.scale(simulated=surface.simulated),
    )


def _is_sure(net: Net) -> Mask:
    least = max(_LEAST_AGREEMENT, _OF_TYPICAL * net.typical(net.agreement))
    is_sure = (blurred(net.agreement, 1) > least) & (net.support > LEAST_SUPPORT)
    # The soft shadows on a blank mat look alike from all sides, at nearly any height.
    is_sharp = blurred(net.sharpness, 2) > _LEAST_SHARPNESS * net.typical(net.sharpness)
    is_sure &= is_sharp | (net.points[..., 2] > _LEAST_HEIGHT_MM)
    _, labels, facts, _ = cv2.connectedComponentsWithStats(is_sure.astype(np.uint8), connectivity=4)
    return np.asarray(is_sure & (facts[:, cv2.CC_STAT_AREA] > 0.01 * is_sure.sum())[labels])


def _height_map(net: Net, is_sure: Mask, simulated: bool) -> tuple[HeightMap, float]:
    """Missing where the top of the net is in doubt; and the share of the heap that is not."""
    pitch_mm, points = net.pitch_mm, net.points.reshape(-1, 3)
    x, y = (
        pitch_mm * np.arange(along.min() // pitch_mm, along.max() // pitch_mm + 1)
        for along in points[net.free.ravel(), :2].T.astype(np.float64)
    )
    triangles = grid_triangles(*is_sure.shape)
    top_mm, owners = from_above(points, triangles, y, x)
    heights_um = np.where(is_sure.flat[triangles[owners, 0]], top_mm * 1e3, np.nan)
    middle_um = 500 * float(y[0] + y[-1]), 500 * float(x[0] + x[-1])
    surface = HeightMap(heights_um.astype(np.float32), (1e3 * pitch_mm,) * 2, simulated, middle_um)
    return surface, float(np.isfinite(heights_um[top_mm > 0.2 * np.nanmax(top_mm)]).mean())


def _no_heap() -> CaptureError:
    return CaptureError(
        "no_heap",
        f"no heap: nothing with a texture stands {_LEAST_HEIGHT_MM:g} mm above the mat: "
        "check the doser and its funnel",
    )
