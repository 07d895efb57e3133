"""The non-periodic spline filter of ISO 16610-22, along each axis in turn."""

import math

import numpy as np
from scipy import linalg

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats

_LINES_AT_ONCE = 64
_LONGEST_PX = 20_000  # beyond this the system is singular in float64


def spline_lowpass(heights: Floats, cutoff_px: tuple[float, float], tension: float) -> Floats:
    """Return the mean surface w, from (1 + b a² P + (1 − b) a⁴ Q) w = z. A slope stays as it is."""
    smooth = heights.copy()
    for lines, cutoff in ((smooth, cutoff_px[0]), (smooth.T, cutoff_px[1])):
        if cutoff > _LONGEST_PX:
            raise InputError(f"a spline cutoff of {cutoff:.0f} points is above {_LONGEST_PX}")
        if cutoff >= 2 and len(lines) > 2:  # a shorter cutoff has nothing to remove
            _smooth_columns(lines, cutoff, tension)
    return smooth


def _smooth_columns(heights: Floats, cutoff_px: float, tension: float) -> None:
    alpha = 1 / (2 * math.sin(math.pi / cutoff_px))
    slope_weight = tension * alpha**2
    bend_weight = (1 - tension) * alpha**4
    factor = _cholesky_factor(len(heights), slope_weight, bend_weight)
    for start in range(0, heights.shape[1], _LINES_AT_ONCE):
        z = heights[:, start : start + _LINES_AT_ONCE]
        w = z.astype(np.float64, order="C")
        _substitute(factor, w)
        # With a long cutoff the 1 is nearly lost beside a⁴; differences taken apart recover it.
        for _ in range(int(math.log2(max(1, cutoff_px / 500)))):
            stiffness = slope_weight * _penalty(w, order=1) + bend_weight * _penalty(w, order=2)
            rest = np.ascontiguousarray(z - w - stiffness)
            _substitute(factor, rest)
            w += rest
        z[:] = w


def _penalty(w: Floats, order: int) -> Floats:
    """Return P w for the first order, and Q w for the second."""
    differences = np.pad(np.diff(w, order, axis=0), ((order, order), (0, 0)))
    return np.diff(differences if order == 2 else -differences, order, axis=0)


def _cholesky_factor(points: int, slope_weight: float, bend_weight: float) -> Floats:
    """Return the main diagonal of the system's lower factor, and the two below it."""
    slopes = np.full(points - 1, slope_weight)
    bends = np.full(points - 2, bend_weight)
    diagonals = np.zeros((3, points))
    diagonals[0] = 1 + np.convolve(slopes, [1, 1]) + np.convolve(bends, [1, 4, 1])
    diagonals[1, :-1] = -slopes + np.convolve(bends, [-2, -2])
    diagonals[2, :-2] = bends
    return np.ascontiguousarray(linalg.cholesky_banded(diagonals, lower=True))


@kernel
def _substitute(factor: Floats, values: Floats) -> None:
    """Solve for all columns side by side, in place. LAPACK takes them one by one, far slower."""
    last = len(values) - 1
    for row in range(last + 1):
        near = factor[1, row - 1] if row >= 1 else 0.0
        far = factor[2, row - 2] if row >= 2 else 0.0
        before = values[max(row - 1, 0)]
        earlier = values[max(row - 2, 0)]
        line = values[row]
        for column in range(len(line)):
            rest = line[column] - near * before[column] - far * earlier[column]
            line[column] = rest / factor[0, row]
    for row in range(last, -1, -1):
        near = factor[1, row] if row < last else 0.0
        far = factor[2, row] if row < last - 1 else 0.0
        after = values[min(row + 1, last)]
        later = values[min(row + 2, last)]
        line = values[row]
        for column in range(len(line)):
            rest = line[column] - near * after[column] - far * later[column]
            line[column] = rest / factor[0, row]
