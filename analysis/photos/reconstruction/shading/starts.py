"""Other heights to start from, for places where small steps would never reach the right ones."""

import cv2
import numpy as np

from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.optimising import laplacian
from surfgrade.analysis.photos.reconstruction.shading.grid import FLANK_MM, Grid
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces.cones import straight_cone

_LEAST_CONE_POINTS = 100
_TOLERANCES_MM = (2.0, 1.0, 0.5, 0.3)  # of a point from the smooth cone, in each round
_BROAD_SHAPE_MM = 5.0
_ROUNDING_MM = 2.5  # of the cone's tip
_TIP_RADIUS_MM = 5.0
_TIP_HEIGHT_MM = 1.5  # above the rim of that radius
_STEEPENING_STEPS = 2
_LEAST_WALL_SLOPE = 1.2


def without_lumps(grid: Grid, heights_mm: Singles) -> Singles:
    """The cone and its broad shape. On very smooth powder, matching invents lumps and ridges."""
    places_mm = grid.points(heights_mm)[..., :2].astype(np.float64)
    is_flank = heights_mm > FLANK_MM
    is_near = is_flank
    smooth_mm = heights_mm
    for tolerance_mm in _TOLERANCES_MM:
        if is_near.sum() < _LEAST_CONE_POINTS:
            break
        slope, axis_mm, _ = straight_cone(places_mm[is_near], heights_mm[is_near])
        from_axis_mm = np.linalg.norm(places_mm - axis_mm, axis=-1)
        cone_mm = (-slope * np.hypot(from_axis_mm, _ROUNDING_MM)).astype(np.float32)
        cone_mm += np.median((heights_mm - cone_mm)[is_near])
        above_mm = heights_mm - cone_mm
        cover = (is_near & (np.abs(above_mm) < _TOLERANCES_MM[0])).astype(np.float32)
        shape_mm = grid.broadly_blurred(above_mm * cover, _BROAD_SHAPE_MM)
        shape_mm /= grid.broadly_blurred(cover, _BROAD_SHAPE_MM) + f4(0.1)
        smooth_mm = np.maximum(cone_mm + shape_mm, 0) * grid.is_free
        is_near = is_flank & (np.abs(heights_mm - smooth_mm) < tolerance_mm)
    return smooth_mm


def with_round_tip(grid: Grid, heights_mm: Singles) -> Singles:
    """A smooth tip shows only its outline, on which matching tends to build a peak."""
    side = 2 * round(_TIP_RADIUS_MM / grid.pitch_mm) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    highest_mm = cv2.erode(heights_mm, disc).max() + _TIP_HEIGHT_MM
    return np.asarray(np.minimum(heights_mm, highest_mm))


def steepened(grid: Grid, heights_mm: Singles) -> Singles:
    """A coarse grid makes a ramp of a lump's wall, and small steps are slow to undo that.

    So the upper half of each steep ramp is raised, and its lower half is lowered.
    """
    for _ in range(_STEEPENING_STEPS):
        smooth_mm = blurred(heights_mm, 1)
        slope = np.hypot(*grid.slopes(heights_mm))
        excess_mm = np.maximum(slope - _LEAST_WALL_SLOPE, 0) * f4(grid.pitch_mm / 2)
        moved_mm = heights_mm - excess_mm * np.tanh(laplacian(smooth_mm) / f4(grid.pitch_mm / 4))
        around = np.ones((3, 3), np.uint8)
        heights_mm = np.clip(
            moved_mm, cv2.erode(heights_mm, around), cv2.dilate(heights_mm, around)
        )
    return heights_mm
