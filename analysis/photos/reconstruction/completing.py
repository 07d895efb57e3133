"""Completes a rough heap where the powder was too smooth for the first, coarse search."""

import numpy as np
from scipy import ndimage

from surfgrade.analysis.photos.reconstruction.locating import RoughHeap
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces.cones import straight_cone

_FURTHEST_BELOW_MM = 2.0
_FURTHEST_ABOVE_MM = 4.0  # lumps stand on the cone
_LEAST_SHARE_ON_CONE = 0.6
_LEAST_POINTS = 100
_LEAST_SLOPE = 0.25  # No powder lies this flat, and the foot of such a cone would be far away.
_FOOT_MM = 2.0
_ROUNDS = 3
_BRIDGING_MM = 4.0


def completed(rough: RoughHeap) -> RoughHeap:
    """Points that are missing, or far from the heap's cone, are put on that cone.

    This is only the start of the fit. Anything that is not a cone is returned as it is.
    """
    places_mm = rough.points[..., :2].astype(np.float64)
    heights_mm = rough.points[..., 2]
    is_raised = rough.is_heap & (heights_mm > _FOOT_MM)
    is_on_cone = is_raised
    for _ in range(_ROUNDS):
        if is_on_cone.sum() < _LEAST_POINTS:
            return rough
        slope, axis_mm, _ = straight_cone(places_mm[is_on_cone], heights_mm[is_on_cone])
        cone_mm = -slope * np.linalg.norm(places_mm - axis_mm, axis=-1)
        cone_mm += np.median((heights_mm - cone_mm)[is_on_cone])
        above_mm = heights_mm - cone_mm
        is_on_cone = is_raised & (above_mm > -_FURTHEST_BELOW_MM) & (above_mm < _FURTHEST_ABOVE_MM)
    if slope < _LEAST_SLOPE or is_on_cone.sum() < _LEAST_SHARE_ON_CONE * is_raised.sum():
        return rough

    # A real heap departs from its cone, so the gaps take the departure of the points around them.
    sigma = _BRIDGING_MM / rough.pitch_mm
    cover = blurred(is_on_cone.astype(np.float64), sigma)
    cone_mm += blurred(above_mm * is_on_cone, sigma) / (cover + 0.01)
    points = rough.points.copy()
    points[..., 2] = np.where(is_on_cone, heights_mm, np.maximum(cone_mm, 0))
    return RoughHeap(points, ndimage.binary_fill_holes(is_on_cone | (cone_mm > 0)))
