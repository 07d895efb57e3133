"""The non-periodic spline filter of ISO 16610-22, along each axis in turn."""

import numpy as np
from scipy import linalg, sparse

from surfgrade.analysis.surfaces import Floats

_LINES_AT_ONCE = 256


def spline_lowpass(heights: Floats, cutoff_px: tuple[float, float], tension: float) -> Floats:
    """Solves (1 + b a² P + (1 − b) a⁴ Q) w = z, whose free ends leave a slope as it is."""
    smooth = heights.copy()
    for lines, cutoff in ((smooth.T, cutoff_px[0]), (smooth, cutoff_px[1])):
        if cutoff >= 2 and lines.shape[1] > 2:  # a shorter cutoff has nothing to remove
            factor = linalg.cholesky_banded(_system(lines.shape[1], cutoff, tension))
            for start in range(0, len(lines), _LINES_AT_ONCE):
                block = lines[start : start + _LINES_AT_ONCE]
                block[:] = linalg.cho_solve_banded((factor, False), block.T, check_finite=False).T
    return smooth


def _system(points: int, cutoff_px: float, tension: float) -> Floats:
    alpha = 1 / (2 * np.sin(np.pi / cutoff_px))
    first = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(points - 1, points))
    second = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(points - 2, points))
    stiffness = tension * alpha**2 * first.T @ first + (1 - tension) * alpha**4 * second.T @ second
    diagonals = [np.pad(stiffness.diagonal(above), (above, 0)) for above in (2, 1, 0)]
    diagonals[2] += 1
    return np.array(diagonals)
