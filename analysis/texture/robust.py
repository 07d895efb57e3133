"""The robust Gaussian regression filter of ISO 16610-71, of second order.

Around each point a quadratic is fitted with Gaussian weights, again and again, with less weight
each time for points far from the last result. So pits and spikes do not drag the mean surface. It
is smooth, so it is fitted at nodes a quarter of the weights' width apart, and interpolated.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import make_interp_spline

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats, Mask

LEAST_CUTOFF_PX = 8  # under this there are too few points to tell an outlier from the fit
_SIGMA_PER_CUTOFF = 0.7309 / math.sqrt(2 * math.pi)  # gives a gain of one half at the cutoff
_TERMS = np.array([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)])
_LEAST_WEIGHT = 1e-7  # keeps the fit defined deep inside a gap
_BIWEIGHT_LIMIT_PER_MEDIAN = 4.4478  # from the standard
_MOST_ROUNDS = 20
_NODES_AT_ONCE = 1 << 18


def robust_lowpass(heights: Floats, cutoff_px: tuple[float, float], missing: Mask | None) -> Floats:
    """Return the mean surface of a map whose gaps are filled. `missing` marks those gaps."""
    y, x = (_Axis(n, cutoff) for n, cutoff in zip(heights.shape, cutoff_px, strict=True))
    measured = np.ones(heights.shape, bool) if missing is None else ~missing
    weights = measured.astype(np.float32)
    nodes = None
    for _ in range(_MOST_ROUNDS):
        previous = nodes
        nodes = _fit(heights, np.maximum(weights, _LEAST_WEIGHT), y, x)
        smooth = x.interpolate(y.interpolate(nodes).T).T.astype(np.float32, order="C")
        residual = np.abs(heights - smooth)
        limit = _BIWEIGHT_LIMIT_PER_MEDIAN * float(np.median(residual[measured]))
        if limit <= 1e-6 * float(np.ptp(nodes)):
            break
        if previous is not None and np.sqrt(np.mean((nodes - previous) ** 2)) < 1e-3 * limit:
            break
        weights = measured * (1 - np.minimum(residual / limit, 1) ** 2) ** 2
    return smooth


class _Axis:
    """The nodes along one axis, and the matrices that sum weighted powers of offsets at them."""

    def __init__(self, points: int, cutoff_px: float) -> None:
        sigma = _SIGMA_PER_CUTOFF * cutoff_px
        count = min(points, max(4, math.ceil(points / max(1, sigma / 4))))
        self._points = points
        self.nodes = np.linspace(0, points - 1, count)
        reach = min(points, math.ceil(4.5 * sigma))
        places = np.round(self.nodes).astype(int)[:, None] + np.arange(-reach, reach + 1)
        node, tap = np.nonzero((places >= 0) & (places < points))
        offsets = (places[node, tap] - self.nodes[node]) / sigma
        self.moments = [
            sparse.csr_array(
                (np.exp(-(offsets**2) / 2) * offsets**power, (node, places[node, tap]))
            )
            for power in range(5)
        ]

    def interpolate(self, values: Floats) -> Floats:
        """From the nodes, which run down the first axis, to every point."""
        if len(self.nodes) == self._points:
            return values
        return np.asarray(make_interp_spline(self.nodes, values)(np.arange(self._points)))


def _fit(heights: Floats, weights: Floats, y: _Axis, x: _Axis) -> Floats:
    fitted = np.empty((len(y.nodes), len(x.nodes)))
    step = max(1, _NODES_AT_ONCE // heights.shape[1])
    for start in range(0, len(y.nodes), step):
        kernels = [moment[start : start + step] for moment in y.moments]
        rows = slice(kernels[0].indices.min(), kernels[0].indices.max() + 1)
        weight = weights[rows].astype(np.float64)
        sums = np.zeros((2, 5, 5, len(x.nodes), kernels[0].shape[0]))
        for kind, values, degree in ((0, weight, 4), (1, weight * heights[rows], 2)):
            for i in range(degree + 1):
                along_y = np.ascontiguousarray((kernels[i][:, rows] @ values).T)
                for j in range(degree + 1 - i):
                    sums[kind, i, j] = x.moments[j] @ along_y
        _solve(sums, _TERMS, np.empty((6, 7)), fitted[start : start + step])
    return fitted


@kernel
def _solve(sums: Floats, terms: NDArray[np.intp], system: Floats, fitted: Floats) -> None:
    """The normal equations at each node, eliminated from the last term to the constant one."""
    for column in range(fitted.shape[1]):
        for row in range(fitted.shape[0]):
            for a in range(6):
                for b in range(6):
                    i = terms[a, 0] + terms[b, 0]
                    j = terms[a, 1] + terms[b, 1]
                    system[a, b] = sums[0, i, j, column, row]
                system[a, 6] = sums[1, terms[a, 0], terms[a, 1], column, row]
            for a in range(5, 0, -1):
                pivot = system[a, a] + 1e-13 * sums[0, 0, 0, column, row]
                for b in range(a):
                    factor = system[b, a] / pivot
                    for c in range(a):
                        system[b, c] -= factor * system[a, c]
                    system[b, 6] -= factor * system[a, 6]
            fitted[row, column] = system[0, 6] / system[0, 0]
