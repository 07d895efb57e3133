"""Finding the heap, by a coarse sweep of level planes through the space above the mat."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from surfgrade.analysis.photos.reconstruction.checks import CaptureError
from surfgrade.analysis.photos.reconstruction.kernels import TEXTURE_SIGMA, Pictures, Singles
from surfgrade.analysis.photos.reconstruction.optimising import aggregated
from surfgrade.analysis.photos.reconstruction.views import Views, blurred, local_power
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.regions import largest_region

LEAST_HEIGHT_MM = 3.0
_LEAST_AREA_MM2 = 400
_CELLS_A_SIDE = 150
_LEAST_BASELINE_DEG = 5
_LEAST_SCORE = 0.08
# The heap spreads over the markers if it is still this high there, on this share of its rim.
_CUT_OFF_MM = 4.0
_MOST_CUT_OFF_SHARE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class RoughHeap:
    """Heights to about a millimetre, on a level grid that spans the markers."""

    points: Singles  # [row, column, xyz] in mm
    is_heap: Mask

    @property
    def pitch_mm(self) -> float:
        """The spacing of the grid."""
        return float(self.points[0, 1, 0] - self.points[0, 0, 0])


def locate_heap(views: Views, corners_mm: Floats) -> RoughHeap:
    """`corners_mm` is [marker, corner, xy].

    Only neighbouring views are compared, because they look alike whichever way the surface slopes.
    """
    low_mm = corners_mm.min(axis=(0, 1))
    high_mm = corners_mm.max(axis=(0, 1))
    centre_mm = np.append((low_mm + high_mm) / 2, 0)
    pixel_mm = views.cameras.pixel_mm(centre_mm)
    pitch_mm = max(float(np.sqrt(np.prod(high_mm - low_mm))) / _CELLS_A_SIDE, 2 * pixel_mm)
    x, y = np.meshgrid(*(np.arange(low_mm[n], high_mm[n], pitch_mm) for n in (0, 1)))
    points = np.stack([x, y, np.zeros_like(x)], axis=-1).astype(np.float32)

    partners = _partners(views.cameras.directions_from(centre_mm))
    offsets_mm = views.cameras.positions_mm - centre_mm
    levels_mm = _levels_mm(offsets_mm, partners, pitch_mm, min(high_mm - low_mm))
    pictures = _moving_detail(views, pitch_mm / pixel_mm)
    _erase_markers(pictures, views, corners_mm, margin_mm=3 * pitch_mm)
    scores = np.empty((*x.shape, len(levels_mm)), np.float32)
    for level, z in enumerate(levels_mm):
        points[..., 2] = z
        scores[..., level] = _likeness(views.values_at(pictures, points), partners)

    # Blank paper matches nothing at its own height, and something by chance at another. So the
    # mat's level gets a score that only a true match can beat.
    best_raised_scores = blurred(scores[..., 2:].max(axis=2), 1)
    least_score = max(_LEAST_SCORE, 0.4 * float(np.percentile(best_raised_scores, 97)))
    scores[..., 0] = np.maximum(scores[..., 0], least_score)
    best = aggregated(-scores, step_penalty=0.03, jump_penalty=0.4).argmin(axis=2)
    points[..., 2] = blurred(levels_mm[best].astype(np.float32), 1)

    best_scores = np.take_along_axis(scores, best[..., None], 2)[..., 0]
    is_in_ring = _inside_hull((corners_mm.mean(axis=1) - low_mm) / pitch_mm, x.shape)
    is_raised = is_in_ring & (best > 0) & (blurred(best_scores, 1) > least_score)
    heap = RoughHeap(points, largest_region(ndimage.binary_opening(is_raised, iterations=2)))
    _check_inside_ring(heap, is_in_ring)
    check_is_heap(points[heap.is_heap, 2])
    return heap


def check_is_heap(heights_mm: Floats) -> None:
    """Raises CaptureError unless some of these points stand well above the mat."""
    if not len(heights_mm) or heights_mm.max() < LEAST_HEIGHT_MM:
        raise CaptureError(
            "no_heap",
            f"no heap: nothing with a texture stands {LEAST_HEIGHT_MM:g} mm above the mat: "
            "check the doser and its funnel",
        )


def check_is_wide(area_mm2: float) -> None:
    """Raises CaptureError if what stands on the mat is only a stray lump, or a trace of dust."""
    if area_mm2 < _LEAST_AREA_MM2:
        raise CaptureError(
            "no_heap",
            f"no heap: what stands on the mat covers less than {_LEAST_AREA_MM2 / 100:g} cm²: "
            "check the doser and its funnel",
        )


def _partners(directions: Floats) -> list[int]:
    """For each view, the next one that looks from far enough away to show depth."""
    are_apart = directions @ directions.T < np.cos(np.radians(_LEAST_BASELINE_DEG))
    return [(n + int(np.roll(row, -n).argmax())) % len(row) for n, row in enumerate(are_apart)]


def _levels_mm(
    camera_offsets_mm: Floats, partners: list[int], pitch_mm: float, mat_width_mm: float
) -> Floats:
    """The heights to try. From one to the next, two partners shift by less than a pitch."""
    shifts_per_mm = camera_offsets_mm[:, :2] / camera_offsets_mm[:, 2:]
    parallax = np.median(np.linalg.norm(shifts_per_mm - shifts_per_mm[partners], axis=1))
    step_mm = 0.6 * pitch_mm / parallax
    top_mm = min(0.65 * mat_width_mm, 0.5 * camera_offsets_mm[:, 2].min())
    return np.asarray(np.linspace(0, top_mm, int(np.clip(top_mm / step_mm, 16, 160))))


def _likeness(values: Singles, partners: list[int]) -> Singles:
    """[row, column]: the mean square of the local correlation between partners."""
    # The views are put one below another, so that one call blurs them all.
    products = (values * values[partners]).reshape(-1, values.shape[2])
    correlations = np.maximum(blurred(products, 1.7), 0).reshape(values.shape) / TEXTURE_SIGMA**2
    squares = np.einsum("vyx,vyx->yx", correlations, np.minimum(correlations, 1))
    return np.asarray(squares / len(values))


def _moving_detail(views: Views, pitch_px: float) -> Pictures:
    """The photos' detail, less what stands still in all of them: a cone's outline and shading."""
    step = max(1, int(pitch_px / 1.3))
    pitch = pitch_px / step
    corner_px = np.zeros(2, int)

    def detail(view: int) -> Singles:
        grey = views.cut_out(view, corner_px, views.size_px // step, step)
        return blurred(grey, 0.5 * pitch) - blurred(grey, 1.2 * pitch)

    details = np.array(views.for_each(detail))
    details -= np.median(details, axis=0)

    def with_even_contrast(view: int) -> Singles:
        return np.asarray(details[view] / np.sqrt(local_power(details[view], 2 * pitch)))

    even = np.array(views.for_each(with_even_contrast))
    # A look-up outside a picture repeats its edge, so the edge must match nothing.
    even[:, [0, -1]] = 0
    even[:, :, [0, -1]] = 0
    pixels = np.rint(TEXTURE_SIGMA * even).clip(-127, 127).astype(np.int8)
    return views.pictures(pixels, step, corner_px)


def _erase_markers(pictures: Pictures, views: Views, corners_mm: Floats, margin_mm: float) -> None:
    """Otherwise the markers' rows of edges would match each other in mid-air."""
    outwards = corners_mm - corners_mm.mean(axis=1, keepdims=True)
    wider_mm = corners_mm + margin_mm * outwards / np.linalg.norm(outwards, axis=-1, keepdims=True)
    cameras = replace(views.cameras, lens=pictures.lenses[0].astype(np.float64))
    outlines_px = cameras.project(np.pad(wider_mm.reshape(-1, 2), ((0, 0), (0, 1))))
    outlines = np.rint(outlines_px.clip(-1e4, 1e4)).astype(np.int32).reshape(len(views), -1, 4, 2)
    for picture, markers in zip(pictures.pixels, outlines, strict=True):
        for marker in markers:
            cv2.fillConvexPoly(picture, marker, 0)


def _inside_hull(places: Floats, shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(places.astype(np.int32)), 1)
    return mask > 0


def _check_inside_ring(heap: RoughHeap, is_in_ring: Mask) -> None:
    z = heap.points[..., 2]
    rim = heap.is_heap & ~ndimage.binary_erosion(heap.is_heap)
    if not rim.any() or z[heap.is_heap].max() <= 2 * _CUT_OFF_MM:
        return
    is_cut_off = ~ndimage.binary_erosion(is_in_ring, iterations=2) & (z > _CUT_OFF_MM)
    if is_cut_off[rim].mean() > _MOST_CUT_OFF_SHARE:
        raise CaptureError(
            "markers_covered",
            "the heap spreads over the markers: centre the funnel, or use a wider mat",
        )
