"""The heap's colour against the mat's white, and its dark specks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.parameter_names import COLOUR, SPECKS, Features
from surfgrade.analysis.photos.reconstruction.net import Net
from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, LINEAR, Picture
from surfgrade.analysis.photos.reconstruction.sampling import Grid
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.surfaces import Mask

_SAMPLES = 60_000
_BRIGHTEST_WHITE = 0.97  # above it, the paper is clipped and no reference
_TOP, _FLATTEST = 98, 70  # percentiles: of the heights, then of the normals' upward part
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_SPECK_SHADE = 0.5  # of the light from the powder around it
_LEAST_SPECK_MM, _SPECK_SURROUND_MM, _SPECK_APART_MM = 0.2, 3.0, 0.6


def colour(views: Views, net: Net, is_heap: Mask) -> Features:
    """CIE L*a*b*, with the paper as white.

    Hue is the whole flank's. But a slope catches other light than the mat, so lightness comes
    from the flattest parts of the top, which nothing shades, carried on to what lies level.
    """
    whites = np.array([shot.sighting.white for shot in views.shots])
    if np.median(whites.max(axis=1)) > _BRIGHTEST_WHITE:
        return dict.fromkeys(COLOUR)
    points = net.listed(net.points)
    chosen = np.flatnonzero(is_heap.flat[net.order] & (points[:, 2] > 0.2 * points[:, 2].max()))
    chosen = chosen[:: len(chosen) // _SAMPLES + 1]
    weights = (net.weights[:, chosen] / np.float32(255)) ** 2 + 1e-9
    rgb = np.empty((len(chosen), 3))
    for n in range(3):
        pictures = [shot.photo.colour[..., n] for shot in views.shots]
        codes = _codes(views, pictures, COLOUR_STEP, np.zeros(2), points[chosen])
        rgb[:, n] = np.average(
            LINEAR[np.rint(codes).astype(np.uint8)] / whites[:, n, None], axis=0, weights=weights
        )
    xyz = rgb @ _TO_XYZ.T / _TO_XYZ.sum(axis=1)
    upward = net.listed(net.normals(max(1, 0.3 / net.pitch_mm)))[chosen, 2]
    is_top = points[chosen, 2] >= np.percentile(points[chosen, 2], _TOP)
    flattest = is_top & (upward >= np.percentile(upward[is_top], _FLATTEST))
    tilts = np.column_stack([upward**0, 1 - upward])[flattest]
    level = np.linalg.lstsq(tilts, xyz[flattest, 1])[0][0]
    ratios = level * np.median(xyz / np.maximum(xyz[:, 1:2], 1e-6), axis=0)
    x, y, z = np.where(
        ratios > (6 / 29) ** 3, np.cbrt(ratios), ratios * 841 / 108 + 4 / 29
    ).tolist()
    return dict(zip(COLOUR, (116 * y - 16, 500 * (x - y), 200 * (y - z)), strict=True))


def specks(views: Views, net: Net, is_heap: Mask) -> Features:
    """Spots that are less than half as bright as the powder around them, from every side."""
    points, kept = net.listed(net.points), list(range(0, len(views), max(1, len(views) // 10)))
    few, weights = views.only(kept), (net.weights[kept] / np.float32(255)) ** 2 + 1e-9
    corners, (width, height) = few.windows(points, 1, 50)
    pictures = [
        shot.photo.grey[top : top + height, left : left + width]
        for shot, (left, top) in zip(few.shots, corners, strict=True)
    ]
    codes = np.einsum("vn,vn->n", _codes(few, pictures, 1, corners, points), weights) / weights.sum(
        0
    )
    shade = net.laid_out(codes).astype(np.uint8)
    surround = cv2.medianBlur(shade, 2 * round(_SPECK_SURROUND_MM / net.pitch_mm / 2) + 1)
    is_dark = is_heap & (LINEAR[shade] < _SPECK_SHADE * LINEAR[surround])
    least = np.ones((max(1, round(_LEAST_SPECK_MM / net.pitch_mm)),) * 2)  # creases are thinner
    is_dark = cv2.morphologyEx(is_dark.astype(np.uint8), cv2.MORPH_OPEN, least)
    reach = 2 * round(_SPECK_APART_MM / net.pitch_mm / 2) + 1
    count = cv2.connectedComponents(cv2.dilate(is_dark, np.ones((reach, reach))))[0] - 1
    return dict(
        zip(SPECKS, (float(count), float(100 * is_dark.sum() / is_heap.sum())), strict=True)
    )


def _codes(
    views: Views, pictures: list[Picture], step: int, corners_px: NDArray[np.generic], points: Grid
) -> Grid:
    signed = np.array(pictures)
    signed ^= 128  # as the bytes of a texture are
    return views.seen(views.pictures(signed.view(np.int8), step, corners_px), points) + 128
