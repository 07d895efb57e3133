"""The non-periodic spline filter of ISO 16610-22, along each axis in turn."""

import numpy as np
from scipy import linalg, sparse

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import Floats

_LINES_AT_ONCE = 256
_LONGEST_PX = 20_000  # beyond this the system is singular in float64


def spline_lowpass(heights: Floats, cutoff_px: tuple[float, float], tension: float) -> Floats:
    """Return the mean surface w, from (1 + b a² P + (1 − b) a⁴ Q) w = z. A slope stays as it is."""
    smooth = heights.copy()
    for lines, cutoff in ((smooth.T, cutoff_px[0]), (smooth, cutoff_px[1])):
        if cutoff > _LONGEST_PX:
            raise InputError(f"a spline cutoff of {cutoff:.0f} points is above {_LONGEST_PX}")
        if cutoff >= 2 and lines.shape[1] > 2:  # a shorter cutoff has nothing to remove
            _smooth_lines(lines, cutoff, tension)
    return smooth


def _smooth_lines(lines: Floats, cutoff_px: float, tension: float) -> None:
    points = lines.shape[1]
    alpha = 1 / (2 * np.sin(np.pi / cutoff_px))
    first = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(points - 1, points))
    second = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(points - 2, points))
    terms = [(tension * alpha**2, first.tocsr()), ((1 - tension) * alpha**4, second.tocsr())]
    system = sum((weight * (d.T @ d) for weight, d in terms), sparse.eye_array(points))
    upper = [np.pad(system.diagonal(above), (above, 0)) for above in (2, 1, 0)]
    factor = linalg.cholesky_banded(upper), False
    for start in range(0, len(lines), _LINES_AT_ONCE):
        z = lines[start : start + _LINES_AT_ONCE].T
        w = linalg.cho_solve_banded(factor, z, check_finite=False)
        # With a long cutoff the 1 is nearly lost beside a⁴; differences taken apart recover it.
        for _ in range(int(np.log2(max(1, cutoff_px / 500)))):
            rest = z - w - sum(weight * (d.T @ (d @ w)) for weight, d in terms)
            w += linalg.cho_solve_banded(factor, rest, check_finite=False)
        z[:] = w
