"""The built-in engine, step by step. docs/reconstruction.md explains the method."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import cv2
import numpy as np

from surfgrade.analysis.heap.outline import largest
from surfgrade.analysis.mat import Mat
from surfgrade.analysis.raster import from_above
from surfgrade.analysis.reconstruction import Reconstruction, appearance
from surfgrade.analysis.reconstruction.checks import CaptureError, Tally, screened
from surfgrade.analysis.reconstruction.locating import locate
from surfgrade.analysis.reconstruction.movement import steady
from surfgrade.analysis.reconstruction.net import Net
from surfgrade.analysis.reconstruction.orienting import oriented
from surfgrade.analysis.reconstruction.sampling import Grid, Mask
from surfgrade.analysis.reconstruction.shots import Shot, Spoilt
from surfgrade.analysis.reconstruction.views import Views, blurred
from surfgrade.analysis.surfaces import HeightMap, grid_triangles

PITCHES_MM = (0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.2, 1.6, 2.4, 3.2)
"""Few and far apart, so that one rig always gives the same."""
_MOST_POINTS = 1_800_000
_LEAST_HEIGHT_MM = 3.0
# The stops of each move. A 0 weighs the views again.
_COARSE, _MIDDLE, _FINEST = (0, 15, 0, 5, 5), (0, 15, 0, 5, 5, 3), (5, 0, 3, 3)
_LEAST_AGREEMENT, _OF_TYPICAL = 0.2, 0.45
_LEAST_SUPPORT = 0.8
_LEAST_SEEN = 0.8


def reconstruct_shots(shots: Sequence[Shot | Spoilt], mat: Mat, pool: Executor) -> Reconstruction:
    tally = Tally(len(shots))
    usable, cameras, miss_px = oriented(screened(shots, tally), mat, tally)
    views = Views(usable, cameras, pool)
    rough, heap = locate(views, mat.corners_mm.reshape(-1, 2))
    if not heap.any() or rough[heap, 2].max() < _LEAST_HEIGHT_MM:
        raise _no_heap()
    views, net = _fit(views, rough, heap, tally)
    is_sure = _is_sure(net)
    is_heap = largest(is_sure & (net.points[..., 2] > 1)) & is_sure
    if not is_heap.any() or net.points[is_heap, 2].max() < _LEAST_HEIGHT_MM:
        raise _no_heap()
    drawing = pool.submit(_height_map, net, is_sure, any(s.photo.simulated for s in usable))
    looks = appearance.colour(views, net, is_heap) | appearance.specks(views, net, is_heap)
    is_high = net.free & (net.points[..., 2] > 0.2 * net.points[is_heap, 2].max())
    if (seen := is_sure[is_high].mean()) < _LEAST_SEEN:
        raise CaptureError(
            "poorly_seen",
            f"only {seen:.0%} of the heap was seen well: check that it is in focus and evenly lit, "
            "and that it does not move",
        )
    return Reconstruction(
        surface=drawing.result(),
        appearance=looks,
        views=[shot.name for shot in views.shots],
        dropped=tally.dropped,
        cameras=views.cameras,
        marker_miss_px=miss_px,
    )


def _fit(views: Views, rough: Grid, heap: Mask, tally: Tally) -> tuple[Views, Net]:
    rough_mm = float(rough[0, 1, 0] - rough[0, 0, 0])
    least_mm = max(
        1.15 * views.cameras.pixel_mm(rough[heap].mean(axis=0)),
        rough_mm * math.sqrt(heap.sum() / _MOST_POINTS),
    )
    finest_mm = next((mm for mm in PITCHES_MM if mm >= least_mm), least_mm)
    halvings = max(1, int(math.log2(rough_mm / finest_mm) + 0.2))
    net = Net.over(rough, heap, finest_mm * 2**halvings)
    for level in range(halvings):
        _draw_on(views, net, _MIDDLE if level == halvings - 1 else _COARSE)
        net = net.halved()
    net.reweigh(views)
    textures = views.textures(net.listed(net.points), net.pitch_mm)
    net.move(views, textures, _FINEST[0])
    kept = steady(views, net, textures, tally)
    if len(kept) < len(views):
        views, textures = views.only(kept), type(textures)(*(part[kept] for part in textures))
    for stops in _FINEST[1:]:
        net.move(views, textures, stops) if stops else net.reweigh(views)
    return views, net


def _draw_on(views: Views, net: Net, plan: Sequence[int]) -> None:
    textures = views.textures(net.listed(net.points), net.pitch_mm)
    for n, stops in enumerate(plan):
        net.move(views, textures, stops) if stops else net.reweigh(views, 1 if n else 4)


def _is_sure(net: Net) -> Mask:
    agreement = blurred(net.agreement, 1)
    is_high = net.points[..., 2] > 0.3 * net.points[..., 2].max()
    least = max(_LEAST_AGREEMENT, _OF_TYPICAL * np.median(agreement[is_high]))
    is_sure = (agreement > least) & (net.support > _LEAST_SUPPORT)
    _, labels, facts, _ = cv2.connectedComponentsWithStats(is_sure.astype(np.uint8), connectivity=4)
    return np.asarray(is_sure & (facts[:, cv2.CC_STAT_AREA] > 0.01 * is_sure.sum())[labels])


def _height_map(net: Net, is_sure: Mask, simulated: bool) -> HeightMap:
    """A cell is missing if the top of the net there is in doubt."""
    pitch_mm, points = net.pitch_mm, net.points.reshape(-1, 3)
    x, y = (
        pitch_mm * np.arange(along.min() // pitch_mm - 2, along.max() // pitch_mm + 4)
        for along in points[is_sure.ravel(), :2].T.astype(np.float64)
    )
    triangles = grid_triangles(*is_sure.shape)
    top_mm, owners = from_above(points, triangles, y, x)
    heights_um = np.where(is_sure.flat[triangles[owners, 0]], top_mm * 1e3, np.nan)
    middle_um = 500 * float(y[0] + y[-1]), 500 * float(x[0] + x[-1])
    return HeightMap(heights_um.astype(np.float32), (1e3 * pitch_mm,) * 2, simulated, middle_um)


def _no_heap() -> CaptureError:
    return CaptureError(
        "no_heap",
        f"no heap: nothing with a texture stands {_LEAST_HEIGHT_MM:g} mm above the mat: "
        "check the doser and its funnel",
    )
