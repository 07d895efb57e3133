"""Where the mat lies in a nearly level height map, and which part of the map is the heap."""

import numpy as np
from scipy import ndimage

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.regions import largest_region

_STEEPEST_MAT = 0.15  # slope
_LEAST_MAT_SHARE = 0.03  # of the measured points
_LEAST_MAT_POINTS = 20
_LEAST_PLATE_SHARE = 0.1  # of the raised region
_PLATE_FLATNESS_MM = 0.5


def outline(above_mm: Floats, foot_mm: float) -> Mask:
    """The heap, which is the largest region more than `foot_mm` above the mat."""
    inside = largest_region(above_mm > foot_mm)
    if not inside.any():
        raise InputError(f"no heap: nothing stands more than {foot_mm:g} mm above the mat")
    return inside


def above_mat(heights_mm: Floats, pitch_mm: float, foot_mm: float) -> Floats:
    """The heights less the mat's plane.

    Blank paper has no texture, so it may be missing from a surface. Then the mat is at z = 0 if
    the heap reaches down to there, and otherwise at the heap's lowest points.
    """
    plane = mat_plane(heights_mm, pitch_mm, foot_mm)
    if plane is not None:
        return above_plane(heights_mm, plane)
    step = _step_for_1_mm(pitch_mm)
    sparse_mm = heights_mm[::step, ::step]
    if np.isnan(sparse_mm).all():
        return heights_mm
    lowest_mm = float(np.nanpercentile(sparse_mm, 0.5))
    return heights_mm if abs(lowest_mm) < foot_mm else heights_mm - lowest_mm


def mat_plane(heights_mm: Floats, pitch_mm: float, foot_mm: float) -> Floats | None:
    """The plane through the low, flat points, or None if there are too few of them."""
    step = _step_for_1_mm(pitch_mm)
    sparse_mm = heights_mm[::step, ::step]
    if np.isnan(sparse_mm).all():
        return None
    is_flat = np.hypot(*np.gradient(sparse_mm, step * pitch_mm)) < _STEEPEST_MAT
    span_mm = np.nanmax(sparse_mm) - np.nanmin(sparse_mm)
    is_mat = is_flat & (sparse_mm <= np.nanpercentile(sparse_mm, 0.5) + span_mm / 4)
    if is_mat.sum() <= max(_LEAST_MAT_SHARE * np.isfinite(sparse_mm).sum(), _LEAST_MAT_POINTS):
        return None
    plane = fit_plane(sparse_mm, is_mat)
    above_mm = above_plane(sparse_mm, plane)
    if np.median(np.abs(above_mm[is_mat])) > _PLATE_FLATNESS_MM:
        # The plane runs between two levels. The heap stands on the upper one.
        plane = fit_plane(sparse_mm, is_mat & (above_mm > 0))
    is_plate = _raised_plate(above_plane(sparse_mm, plane), is_flat, foot_mm)
    if is_plate is not None:
        plane = fit_plane(sparse_mm, is_plate)
    return np.asarray(plane / np.array([1, step, step]))


def fit_plane(heights_mm: Floats, chosen: Mask) -> Floats:
    """The plane through most of the chosen points, ignoring those that lie far from it.

    A plane is its height at the first point, its rise per row and its rise per column.
    """
    rows, columns = np.nonzero(chosen)
    design = np.column_stack([np.ones(len(rows)), rows, columns])
    values_mm = heights_mm[chosen]
    is_kept = np.ones(len(rows), bool)
    for _ in range(5):
        plane = np.linalg.lstsq(design[is_kept], values_mm[is_kept])[0]
        residuals_mm = np.abs(values_mm - design @ plane)
        is_kept = residuals_mm <= 2.5 * np.median(residuals_mm)
    return np.asarray(plane)


def above_plane(heights_mm: Floats, plane: Floats) -> Floats:
    """The heights less a plane from `fit_plane`."""
    rows, columns = map(np.arange, heights_mm.shape)
    return np.asarray(heights_mm - (plane[0] + plane[1] * rows)[:, None] - plane[2] * columns)


def _raised_plate(above_mm: Floats, is_flat: Mask, foot_mm: float) -> Mask | None:
    """The top of a plate that carries the heap, if the lower table around it was scanned too."""
    raised = largest_region(above_mm > foot_mm)
    core = ndimage.binary_erosion(raised)
    border_mm = above_mm[core & ~ndimage.binary_erosion(core) & np.isfinite(above_mm)]
    if not len(border_mm):
        return None
    level_mm = np.median(border_mm)
    is_plate = raised & is_flat & (np.abs(above_mm - level_mm) < _PLATE_FLATNESS_MM)
    is_large = is_plate.sum() > max(_LEAST_PLATE_SHARE * raised.sum(), _LEAST_MAT_POINTS)
    carries_heap = np.nanmax(above_mm[raised]) > level_mm + 2 * foot_mm
    return is_plate if is_large and carries_heap else None


def _step_for_1_mm(pitch_mm: float) -> int:
    return max(1, round(1 / pitch_mm))
