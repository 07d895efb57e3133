"""Where the outlines of lumps lie in the photos, and how the heights must move to meet them.

Shading says little about a steep wall, and so little about how high a lump stands. But wherever a
line of sight grazes a lump, the photo shows an edge, which light that spreads in the powder does
not blur. That edge gives the place of the surface to a fraction of a pixel.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from surfgrade.analysis.kernel import inlined, kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.surfaces import Floats

# Finding the points that a line of sight grazes. Lengths without a unit are in pitches.
_LOWEST_MM = 1.0
_FURTHEST_OBSTACLE_MM = 40
_LEAST_DROP = 1.5  # of the ground behind a grazed point, below the line of sight
_DROP_REACHES = (2.0, 3.5, 6.0)
_MOST_POINTS = 30_000  # in one view
_SLOPE_BLUR = 0.5

# A profile crosses the outline, from inside to outside. Its lengths are in samples.
_SAMPLES_PER_PITCH = 3
_ACROSS = np.arange(-8, 9)
_ALONG = np.array([-1.3, 0, 1.3])
_WINDOW = np.exp(-((_ACROSS / 12) ** 2))
_SHIFT_STEP = 0.5
_SHIFTS = np.arange(-4, 4.1, _SHIFT_STEP)
_EDGE_BLUR = 0.9
_LIMB_RIDGE = 0.04  # prefers a plain step to a shaded limb
_LEAST_RIVAL_DISTANCE = 1.5
_LEAST_UNEXPLAINED = 0.05  # in squared codes

# Weighing the edges that were found. Lengths are in pitches again.
_HALF_TRUSTED_CLARITY = 2.5
_STRENGTH = 2000  # per squared pitch, beside the shading
_COARSEST_TRUSTED_PITCH_MM = 0.2  # A coarser grid cuts off the shoulders of lumps.
_OUTLIER_SHIFT = 0.5
_STEEPEST_TRUSTED = 2.0  # as the secant of the slope; a grid cannot show a steeper wall
_SHARING_BLUR = 0.8
_USUAL_SHIFT = 0.04  # of an outline from a true grid, whose cells average the heights


class OutlineTerms(NamedTuple):
    """What the outlines add to each point's normal equation for its height. [row, column]"""

    weight: Singles
    gradient: Singles


def outline_terms(views: Views, grid: Grid, heights_mm: Singles) -> OutlineTerms:
    """Compares the outlines of these heights with the edges in every photo."""
    slopes = np.array(grid.slopes(blurred(heights_mm, _SLOPE_BLUR)))
    origin_mm = np.array([grid.x_mm[0], grid.y_mm[0], 0])
    heights = heights_mm / f4(grid.pitch_mm)
    eyes = (views.cameras.positions_mm - origin_mm) / grid.pitch_mm

    def measure(view: int) -> Floats:
        found = np.empty((_MOST_POINTS, 6))
        found = found[: _find_grazed(heights, slopes, eyes[view], grid.pitch_mm, found)]
        if not len(found):
            return np.empty((3, 0))
        points, normals = np.hsplit(found, 2)
        points_mm = origin_mm + grid.pitch_mm * points
        steps_mm = normals * (grid.pitch_mm / _SAMPLES_PER_PITCH)
        shifts, clarities = _edges(_profiles(views, view, points_mm, steps_mm))
        shifts = shifts / _SAMPLES_PER_PITCH - _USUAL_SHIFT
        weights = clarities**2 / (clarities**2 + _HALF_TRUSTED_CLARITY**2)
        weights /= 1 + (shifts / _OUTLIER_SHIFT) ** 2
        weights /= 1 + (normals[:, 2] * _STEEPEST_TRUSTED) ** -4
        return np.array([points[:, 1] * grid.shape[1] + points[:, 0], weights, shifts])

    places, weights, shifts = np.hstack(views.for_each(measure))

    def shared_with_neighbours(values: Floats) -> Singles:
        sums = np.bincount(places.astype(np.intp), values, heights.size).reshape(grid.shape)
        return blurred(sums.astype(np.float32), _SHARING_BLUR)

    # A move of the height shifts the surface along its normal by the cosine of the slope.
    cosines = 1 / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
    strength = _STRENGTH * min(1, _COARSEST_TRUSTED_PITCH_MM / grid.pitch_mm)
    return OutlineTerms(
        weight=f4(strength / grid.pitch_mm**2) * cosines**2 * shared_with_neighbours(weights),
        gradient=f4(-strength / grid.pitch_mm) * cosines * shared_with_neighbours(weights * shifts),
    )


def _profiles(views: Views, view: int, points_mm: Floats, steps_mm: Floats) -> Singles:
    """[point, sample]: the photo's codes across the outline, averaged a little way along it."""
    camera = views.cameras[[view]]
    centres_px = camera.project(points_mm)[0]
    across_px = camera.project(points_mm + steps_mm)[0] - centres_px
    along_px = across_px[:, ::-1] * [-1, 1]
    lines_px = (centres_px[:, None] + _ACROSS[:, None] * across_px[:, None]).astype(np.float32)
    profiles = np.zeros(lines_px.shape[:2], np.float32)
    for distance in _ALONG:
        places_px = lines_px + (distance * along_px[:, None]).astype(np.float32)
        profiles += cv2.remap(
            views.photos[view].photo.grey,
            places_px,
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return np.asarray(profiles / f4(len(_ALONG)))


def _edges(profiles: Singles) -> tuple[Floats, Floats]:
    """For each profile, how far out its edge lies, and how clearly that place beats any other."""
    without_trend, templates = _templates()
    detail = (profiles - profiles[:, :1]) @ without_trend
    scores = ((detail @ templates) ** 2).sum(axis=0)
    best = scores.argmax(axis=1)
    middle = np.clip(best, 1, len(_SHIFTS) - 2)
    inner, peak, outer = (scores[np.arange(len(best)), middle + side] for side in (-1, 0, 1))
    fractions = (outer - inner) / (2 * np.maximum(2 * peak - inner - outer, 1e-6))

    is_rival = np.abs(_SHIFTS - _SHIFTS[middle, None]) >= _LEAST_RIVAL_DISTANCE
    unexplained = (detail**2).sum(axis=1) - peak
    unexplained += np.median(unexplained) + _LEAST_UNEXPLAINED
    clarities = (peak - (scores * is_rival).max(axis=1)) / unexplained
    is_inside = best == middle
    return is_inside * (_SHIFTS[middle] + _SHIFT_STEP * fractions), is_inside * clarities


@cache
def _templates() -> tuple[Singles, Singles]:
    """A matrix that windows a profile and takes out its parabola, and [2, sample, shift].

    At each shift, two orthonormal shapes describe an edge. One is a step. The other grows with the
    root of the depth inside the outline, as the shading of any round thing does near its limb.
    """
    trend = np.linalg.qr(np.vander(_ACROSS, 3) * _WINDOW[:, None])[0]
    without_trend = _WINDOW[:, None] * (np.eye(len(_ACROSS)) - trend @ trend.T)
    fine_step = 0.02
    fine = np.arange(-20, 20, fine_step) + fine_step / 2
    sharp = np.array([fine < 0, np.sqrt(np.maximum(-fine, 0))])
    soft = ndimage.gaussian_filter1d(sharp, _EDGE_BLUR / fine_step, mode="nearest")
    templates = []
    for shift in _SHIFTS:
        shapes = np.array([np.interp(_ACROSS - shift, fine, each) for each in soft]) @ without_trend
        root = np.linalg.cholesky(shapes @ shapes.T + np.diag([0, _LIMB_RIDGE]))
        templates.append(np.linalg.solve(root, shapes))
    return without_trend.astype(np.float32), np.stack(templates, axis=-1).astype(np.float32)


Sight = tuple[float, float, float]
"""A step of one pitch in plan towards the camera, as x, y and z."""


@kernel
def _find_grazed(
    heights: Singles, slopes: Singles, eye: Floats, pitch_mm: float, found: Floats
) -> int:
    """Fills `found` with the points that a free line of sight grazes, and returns their number.

    Each gets its column, row and height, and its unit normal. All lengths are in pitches.
    """
    count = 0
    for row in range(len(heights)):
        for column in range(heights.shape[1]):
            height = heights[row, column]
            slope_x = slopes[0, row, column]
            slope_y = slopes[1, row, column]
            to_x = eye[0] - column
            to_y = eye[1] - row
            to_z = eye[2] - height
            faces_camera = slope_x * to_x + slope_y * to_y < 0.3 * to_z
            if faces_camera or height * pitch_mm < _LOWEST_MM or count == len(found):
                continue
            distance = math.sqrt(to_x * to_x + to_y * to_y)
            x, y, z = to_x / distance, to_y / distance, to_z / distance
            front = _above_sight(heights, row, column, (x, y, z), 1.0)
            back = _above_sight(heights, row, column, (x, y, z), -1.0)
            if front >= 0 or back > 0 or not _is_outline(heights, row, column, (x, y, z), pitch_mm):
                continue
            top = -((front - back) ** 2) / (8 * (front + back))  # of the parabola through the three
            sideways = slope_y * x - slope_x * y
            cosine = 1 / math.sqrt(1 + z * z + sideways * sideways)
            found[count, 0] = column
            found[count, 1] = row
            found[count, 2] = height + top
            found[count, 3] = cosine * (sideways * y - z * x)
            found[count, 4] = cosine * (-sideways * x - z * y)
            found[count, 5] = cosine
            count += 1
    return count


@inlined
def _is_outline(heights: Singles, row: int, column: int, sight: Sight, pitch_mm: float) -> bool:
    """Whether the ground drops away behind the point, and nothing in front comes near the line."""
    drop = 0.0
    for reach in _DROP_REACHES:
        drop = max(drop, -_above_sight(heights, row, column, sight, -reach))
    is_free = drop >= _LEAST_DROP
    reach = 2.0
    while is_free and reach * pitch_mm < _FURTHEST_OBSTACLE_MM:
        clearance = min(0.12 * (reach - 2), 1.5)
        is_free = _above_sight(heights, row, column, sight, reach) <= -clearance
        reach *= 1.4
    return is_free


@inlined
def _above_sight(heights: Singles, row: int, column: int, sight: Sight, reach: float) -> float:
    """How far the ground rises above a point's line of sight, so far towards the camera."""
    x = min(max(column + reach * sight[0], 0.0), heights.shape[1] - 1.001)
    y = min(max(row + reach * sight[1], 0.0), heights.shape[0] - 1.001)
    left = int(x)
    top = int(y)
    upper = heights[top, left] + (x - left) * (heights[top, left + 1] - heights[top, left])
    lower = heights[top + 1, left]
    lower += (x - left) * (heights[top + 1, left + 1] - lower)
    return float(upper + (y - top) * (lower - upper) - heights[row, column] - reach * sight[2])
