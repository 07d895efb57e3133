"""Finding the heap: a coarse sweep of level planes through the space above the mat."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from surfgrade.analysis.photos.reconstruction.checks import CaptureError
from surfgrade.analysis.photos.reconstruction.choosing import smoothed
from surfgrade.analysis.photos.reconstruction.sampling import UNIT, Grid, Pictures
from surfgrade.analysis.photos.reconstruction.views import Views, blurred, local_power
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.regions import largest_region

_CELLS = 150
_LEAST_BASELINE_DEG = 5
_CUT_OFF_MM, _MOST_CUT_OFF = 4.0, 0.1  # a heap that ends so high, on so much of its rim
_LEAST_SCORE = 0.08


def locate(views: Views, corners_mm: Floats) -> tuple[Grid, Mask]:
    """Points [y, x, xyz] on a level grid among the markers' corners, and which are on the heap.

    Only neighbouring views are compared, as they look alike whichever way the surface slopes.
    """
    low, high = corners_mm.min(axis=0), corners_mm.max(axis=0)
    middle, eyes = np.append((low + high) / 2, 0), views.cameras.eyes_mm
    pitch_mm = max(float(np.sqrt(np.prod(high - low))) / _CELLS, 2 * views.cameras.pixel_mm(middle))
    x, y = np.meshgrid(*(np.arange(a, b, pitch_mm) for a, b in zip(low, high, strict=True)))
    points = np.stack([x, y, 0 * x], axis=-1).astype(np.float32)
    partners = _partners(eyes - middle)
    slants = (eyes - middle)[:, :2] / eyes[:, 2:]
    step_mm = 0.6 * pitch_mm / np.median(np.linalg.norm(slants - slants[partners], axis=1))
    top_mm = min(0.65 * min(high - low), 0.5 * eyes[:, 2].min())
    levels_mm = np.linspace(0, top_mm, int(np.clip(top_mm / step_mm, 16, 160)))
    pictures = _moving_detail(views, pitch_mm / views.cameras.pixel_mm(middle))
    _erase_markers(pictures, views, corners_mm, 3 * pitch_mm)
    scores = np.empty((*x.shape, len(levels_mm)), np.float32)
    for level, z in enumerate(levels_mm):
        points[..., 2] = z
        seen = views.seen(pictures, points)
        products = (seen * seen[partners]).reshape(-1, x.shape[1])  # the views, one below another
        alike = np.maximum(blurred(products, 1.7), 0).reshape(seen.shape) / UNIT**2
        scores[..., level] = np.einsum("vyx,vyx->yx", alike, np.minimum(alike, 1)) / len(views)
    # Blank paper matches nothing at its own height, and something by chance at another.
    enough = max(
        _LEAST_SCORE, 0.4 * float(np.percentile(blurred(scores[..., 2:].max(axis=2), 1), 97))
    )
    scores[..., 0] = np.maximum(scores[..., 0], enough)
    totals = smoothed(-scores, 0.03, 0.4)
    best = totals.argmin(axis=2)
    points[..., 2] = blurred(levels_mm[best].astype(np.float32), 1)
    among = np.zeros(x.shape, np.uint8)
    hull = cv2.convexHull(
        ((corners_mm.reshape(-1, 4, 2).mean(axis=1) - low) / pitch_mm).astype(np.int32)
    )
    cv2.fillConvexPoly(among, hull, 1)
    score = np.take_along_axis(scores, best[..., None], 2)[..., 0]
    raised = (among > 0) & (best > 0) & (blurred(score, 1) > enough)
    heap = largest_region(ndimage.binary_opening(raised, iterations=2))
    rim = heap & ~ndimage.binary_erosion(heap)
    is_cut = ~ndimage.binary_erosion(among, iterations=2) & (points[..., 2] > _CUT_OFF_MM)
    if rim.any() and is_cut[rim].mean() > _MOST_CUT_OFF and points[heap, 2].max() > 2 * _CUT_OFF_MM:
        raise CaptureError(
            "markers_covered",
            "the heap spreads over the markers: centre the funnel, or use a wider mat",
        )
    return points, heap


def _moving_detail(views: Views, pitch_px: float) -> Pictures:
    """What stands still in all photos is taken out: the outline of a cone, and its shading."""
    step, corner = max(1, int(pitch_px / 1.3)), np.zeros(2, int)
    pitch = pitch_px / step

    def detail(view: int) -> Grid:
        grey = views.shrunk(view, corner, views.size_px // step, step)
        return blurred(grey, 0.5 * pitch) - blurred(grey, 1.2 * pitch)

    details = np.array(views.each(detail))
    details -= np.median(details, axis=0)
    even = np.array(views.each(lambda n: details[n] / np.sqrt(local_power(details[n], 2 * pitch))))
    even[:, [0, -1]] = even[..., [0, -1]] = 0  # the edge stands for all beyond
    return views.pictures(np.rint(UNIT * even).clip(-127, 127).astype(np.int8), step, corner)


def _erase_markers(pictures: Pictures, views: Views, corners_mm: Floats, margin_mm: float) -> None:
    """Their rows of edges would match each other in mid-air."""
    corners = corners_mm.reshape(-1, 4, 2)
    outwards = corners - corners.mean(axis=1, keepdims=True)
    corners = corners + margin_mm * outwards / np.linalg.norm(outwards, axis=-1, keepdims=True)
    scaled = replace(views.cameras, lens=pictures.lenses[0].astype(np.float64))
    outlines = scaled.project(np.pad(corners.reshape(-1, 2), ((0, 0), (0, 1))))
    for picture, markers in zip(
        pictures.pixels, outlines.reshape(len(views), -1, 4, 2), strict=True
    ):
        for marker in np.rint(markers.clip(-1e4, 1e4)).astype(np.int32):
            cv2.fillConvexPoly(picture, marker, 0)


def _partners(sights: Floats) -> list[int]:
    """For each view, the next that looks from far enough away to show depth."""
    sights = sights / np.linalg.norm(sights, axis=1, keepdims=True)
    is_apart = sights @ sights.T < np.cos(np.radians(_LEAST_BASELINE_DEG))
    return [(n + int(np.roll(row, -n).argmax())) % len(row) for n, row in enumerate(is_apart)]
