"""The straight cone that lies beneath the lumps of a heap."""

import numpy as np

from surfgrade.analysis.surfaces import Floats

_ITERATIONS = 25


def straight_cone(places_mm: Floats, z: Floats) -> tuple[float, Floats, float]:
    """Its slope, the x and y of its axis, and the points' greatest distance from that axis."""
    axis = places_mm.mean(axis=0)
    weights: Floats = np.ones(len(z))
    for _ in range(_ITERATIONS):
        offsets = places_mm - axis
        radii = np.hypot(*offsets.T) + 1e-9
        # The unknowns are the apex's height, the slope, and the axis's shift times the slope.
        design = np.column_stack([np.ones(len(z)), -radii, offsets / radii[:, None]])
        weighted = design.T * weights**2
        solution = np.linalg.lstsq(weighted @ design, weighted @ z)[0]
        slope = float(solution[1])
        weights = _root_weights_without_lumps(z - design @ solution)
        longest_shift = 0.2 * radii.max()
        axis += np.clip(solution[2:] / max(slope, 0.1), -longest_shift, longest_shift)
    return slope, axis, float(radii.max())


def _root_weights_without_lumps(residuals: Floats) -> Floats:
    """Lumps only add height, so the powder's own scatter is estimated from the lower half."""
    middle = np.median(residuals)
    scatter = 1.5 * np.median(middle - residuals[residuals <= middle]) + 1e-6
    return np.asarray(np.maximum(1 - (np.maximum(residuals, 0) / (2.5 * scatter)) ** 2, 0))
