"""The heap's colour against the mat's white, and its dark specks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.parameter_names import COLOUR, SPECKS, Features
from surfgrade.analysis.photos.reconstruction.kernels import Singles, Weights
from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, LINEAR, Picture
from surfgrade.analysis.photos.reconstruction.surface_grid import SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.surfaces import Floats, Mask

_MOST_COLOUR_POINTS = 60_000
_BRIGHTEST_WHITE = 0.97  # Brighter paper is clipped, and cannot serve as a reference.
_TOP_PERCENTILE = 98  # of the heights
_FLATTEST_PERCENTILE = 70  # of the normals' upward part, within the top
_RGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)
_SPECK_VIEWS = 10
_BRIGHTEST_SPECK = 0.5  # of the light from the powder around it
_SMALLEST_SPECK_MM = 0.2
_SPECK_SURROUND_MM = 3.0
_SAME_SPECK_MM = 0.6


def colour(views: Views, grid: SurfaceGrid, is_heap: Mask) -> Features:
    """CIE L*a*b*, with the paper as white.

    The hue is that of the whole flank. But a slope catches other light than the mat does. So the
    lightness comes from the flattest parts of the top, extrapolated to a level surface.
    """
    whites = np.array([prepared.markers.white for prepared in views.photos])
    if np.median(whites.max(axis=1)) > _BRIGHTEST_WHITE:
        return dict.fromkeys(COLOUR)
    points = grid.free_points
    z = points[:, 2]
    chosen = np.flatnonzero(is_heap.flat[grid.free_indices] & (z > 0.2 * z.max()))
    chosen = chosen[:: len(chosen) // _MOST_COLOUR_POINTS + 1]
    weights = _favouring_square_views(grid.weights[:, chosen])
    rgb = np.empty((len(chosen), 3))
    for channel in range(3):
        pictures = [prepared.photo.colour[..., channel] for prepared in views.photos]
        codes = _codes_at(views, pictures, COLOUR_STEP, np.zeros(2), points[chosen])
        reflectances = LINEAR[np.rint(codes).astype(np.uint8)] / whites[:, channel, None]
        rgb[:, channel] = np.average(reflectances, axis=0, weights=weights)
    xyz = rgb @ _RGB_TO_XYZ.T / _RGB_TO_XYZ.sum(axis=1)
    upward = grid.to_list(grid.normals(max(1, 0.3 / grid.pitch_mm)))[chosen, 2]
    luminance = _level_luminance(xyz[:, 1], z[chosen], upward)
    hue = np.median(xyz / np.maximum(xyz[:, 1:2], 1e-6), axis=0)
    return dict(zip(COLOUR, _lab(luminance * hue), strict=True))


def specks(views: Views, grid: SurfaceGrid, is_heap: Mask) -> Features:
    """Spots that are less than half as bright as the powder around them, from every side."""
    shade = _mean_grey(views, grid)
    surround = cv2.medianBlur(shade, _odd_side(_SPECK_SURROUND_MM, grid.pitch_mm))
    is_dark = is_heap & (LINEAR[shade] < _BRIGHTEST_SPECK * LINEAR[surround])
    # The opening removes the shadows in creases, which are thinner than any speck.
    side = max(1, round(_SMALLEST_SPECK_MM / grid.pitch_mm))
    spots = cv2.morphologyEx(is_dark.astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side)))
    side = _odd_side(_SAME_SPECK_MM, grid.pitch_mm)
    regions, _ = cv2.connectedComponents(cv2.dilate(spots, np.ones((side, side))))
    count = float(regions - 1)  # The background is a region too.
    cover_percent = float(100 * spots.sum() / is_heap.sum())
    return dict(zip(SPECKS, (count, cover_percent), strict=True))


def specks_at_half_pitch(views: Views, grid: SurfaceGrid, is_heap: Mask) -> Features:
    """`specks` for a grid that is coarser than the photos, whose points would miss small ones."""
    views = views.only(_speck_views(views))
    fine = grid.refined()
    fine.update_weights(views, kept=list(range(len(views))))
    return specks(views, fine, is_heap.repeat(2, 0).repeat(2, 1))


def _speck_views(views: Views) -> list[int]:
    return list(range(0, len(views), max(1, len(views) // _SPECK_VIEWS)))


def _level_luminance(luminances: Floats, z: Floats, upward: Floats) -> float:
    is_top = z >= np.percentile(z, _TOP_PERCENTILE)
    is_flattest = is_top & (upward >= np.percentile(upward[is_top], _FLATTEST_PERCENTILE))
    design = np.column_stack([np.ones_like(upward), 1 - upward])[is_flattest]
    return float(np.linalg.lstsq(design, luminances[is_flattest])[0][0])


def _lab(xyz_over_white: Floats) -> tuple[float, float, float]:
    """By CIE 15."""
    linear_part = xyz_over_white * 841 / 108 + 4 / 29
    x, y, z = np.where(
        xyz_over_white > (6 / 29) ** 3, np.cbrt(xyz_over_white), linear_part
    ).tolist()
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def _mean_grey(views: Views, grid: SurfaceGrid) -> Picture:
    """[row, column]: each point's grey code, averaged over some views from all around."""
    kept = _speck_views(views)
    views = views.only(kept)
    points = grid.free_points
    weights = _favouring_square_views(grid.weights[kept])
    corners_px, (width, height) = views.windows(points, step=1, margin_px=50)
    pictures = [
        prepared.photo.grey[top : top + height, left : left + width]
        for prepared, (left, top) in zip(views.photos, corners_px, strict=True)
    ]
    codes = _codes_at(views, pictures, 1, corners_px, points)
    means = np.einsum("vn,vn->n", codes, weights) / weights.sum(axis=0)
    return grid.to_grid(means).astype(np.uint8)


def _favouring_square_views(weights: Weights) -> Floats:
    return np.asarray((weights / np.float32(255)) ** 2 + 1e-9)


def _odd_side(length_mm: float, pitch_mm: float) -> int:
    return 2 * round(length_mm / pitch_mm / 2) + 1


def _codes_at(
    views: Views,
    pictures: list[Picture],
    step: int,
    corners_px: NDArray[np.generic],
    points: Singles,
) -> Singles:
    """[view, point], from 0 to 255."""
    pixels = np.array(pictures)
    pixels ^= 128  # The kernel reads signed bytes. As those, the pixels are now 128 less.
    return views.values_at(views.pictures(pixels.view(np.int8), step, corners_px), points) + 128
