"""The robust Gaussian regression filter of ISO 16610-71, of second order.

Around each point a quadratic is fitted with Gaussian weights, again and again, with less weight
each time for points far from the last result. So pits and spikes do not drag the mean surface.

Two things make this quick. The mean surface is smooth, so it is fitted only at nodes, and is
interpolated between them. And a Gaussian is the convolution of two narrower ones: the first gathers
the points into a coarse grid of knots, and the second sums those knots around each node.
"""

import math

import numpy as np
from numpy.polynomial import HermiteE
from numpy.typing import DTypeLike, NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.texture.banded import Banded

LEAST_CUTOFF_PX = 8  # under this there are too few points to tell an outlier from the fit
_SIGMA_PER_CUTOFF = 0.7309 / math.sqrt(2 * math.pi)  # gives a gain of one half at the cutoff
_TERMS = np.array([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)])  # powers of y and x
_LEAST_WEIGHT = 1e-7  # keeps the fit defined deep inside a gap
_BIWEIGHT_LIMIT_PER_MEDIAN = 4.4478  # from the standard
_MOST_ROUNDS = 20
# These four are in standard deviations of the Gaussian weights.
_KNOT_STEP = 0.45  # the sums are then right to about 1e-8
_NODE_STEP = 0.6
_FINE_NODE_STEP = 0.25
_REACH = 4.5
_FEWEST_NODES = 48  # so few cost next to nothing
_NODES_PER_POLYNOMIAL = 8
_ERROR_PER_DIFFERENCE = 35 / 32768  # of such a polynomial, per eighth difference of the nodes
_MOST_ERROR_PER_LIMIT = 0.25
_CHECKED_ROUNDS = 3
_FEW_GAPS = 0.1  # as a share of the points


def robust_lowpass(heights: Floats, cutoff_px: tuple[float, float], missing: Mask | None) -> Floats:
    """Return the mean surface of a map whose gaps are filled. `missing` marks those gaps."""
    heights = np.ascontiguousarray(heights, np.float32)
    gaps = np.empty(0, np.intp) if missing is None else np.flatnonzero(missing)
    return _mean_surface(heights, cutoff_px, gaps, _NODE_STEP)


def _mean_surface(
    heights: Floats, cutoff_px: tuple[float, float], gaps: NDArray[np.intp], node_step: float
) -> Floats:
    # A fit to a strip that is much narrower than the cutoff needs more digits.
    is_wide = all(np.greater_equal(heights.shape, cutoff_px))
    dtype = np.float32 if is_wide and len(gaps) < _FEW_GAPS * heights.size else np.float64
    y = _Axis(heights.shape[0], cutoff_px[0], node_step, dtype)
    x = _Axis(heights.shape[1], cutoff_px[1], node_step, dtype)
    distances = np.zeros(heights.shape, np.float32)  # from the mean surface; infinite in gaps
    distances.flat[gaps] = np.inf
    weighted = np.empty((2, *heights.shape), dtype)
    median_rank = (heights.size - len(gaps)) // 2
    limit = 1.0
    rounding = 0.0
    nodes = None
    for round_number in range(_MOST_ROUNDS):
        previous = nodes
        _weigh(heights, distances, np.float32(1 / limit), weighted)
        nodes = _fit(x.to_knots.along_x(y.to_knots.along_y(weighted)), y, x)
        smooth = y.to_points.along_y(x.to_points.along_x(nodes))
        np.subtract(heights, smooth, out=distances)
        np.abs(distances, out=distances)
        distances.flat[gaps] = np.inf
        median = np.partition(distances, median_rank, axis=None)[median_rank]
        limit = _BIWEIGHT_LIMIT_PER_MEDIAN * float(median)
        rounding = max(rounding, 2e-6 * float(np.abs(nodes).max()))
        if limit <= rounding:
            break
        if node_step == _NODE_STEP and round_number < _CHECKED_ROUNDS:
            # At a tall step or crater, errors of interpolation would decide which points count.
            error = max(_interpolation_error(nodes), _interpolation_error(nodes.T))
            if error > _MOST_ERROR_PER_LIMIT * limit:
                del weighted, distances, smooth
                return _mean_surface(heights, cutoff_px, gaps, _FINE_NODE_STEP)
        if previous is not None and np.sqrt(np.mean((nodes - previous) ** 2)) < 1e-3 * limit:
            break
    return smooth


class _Axis:
    """The matrices that lead from the points to the knots, on to the nodes, and back."""

    def __init__(self, points: int, cutoff_px: float, node_step: float, dtype: DTypeLike) -> None:
        places = np.arange(points) / (_SIGMA_PER_CUTOFF * cutoff_px)
        length = float(places[-1])
        # The knots that join a point to a node lie around the middle between the two.
        margin = _REACH / math.sqrt(2)
        knots = np.arange(-margin, length + margin + _KNOT_STEP / 2, _KNOT_STEP)
        nodes = np.linspace(0, length, max(_FEWEST_NODES, math.ceil(length / node_step)))
        # The surface bends more near the edges, where it is fitted from one side.
        halfway = (nodes[:-1] + nodes[1:]) / 2
        nodes = np.union1d(nodes, halfway[[0, 1, -2, -1]])
        if points <= len(nodes):
            nodes = places
        self.node_count = len(nodes)
        self.to_knots = _gaussian_sums(places, knots, 0, dtype)
        self.to_nodes = [_gaussian_sums(knots, nodes, power, dtype) for power in range(5)]
        self.to_points = _interpolation(nodes, places)


def _gaussian_sums(sources: Floats, targets: Floats, power: int, dtype: DTypeLike) -> Banded:
    """Return one of the two narrower Gaussians, for sums with this power of the offset.

    Summed over the knots, the Hermite polynomial of twice a knot's offset from the node gives
    exactly that power of the point's offset.
    """
    hermite = HermiteE.basis(power)

    def entries(outputs: slice, inputs: slice) -> Floats:
        offsets = sources[inputs] - targets[outputs, None]
        weights = np.exp(-(offsets**2)) * hermite(2 * offsets)
        return np.where(np.abs(offsets) <= _REACH, weights, 0).astype(dtype)

    starts = np.searchsorted(sources, targets - _REACH)
    stops = np.searchsorted(sources, targets + _REACH)
    return Banded(starts, stops, entries)


def _interpolation(nodes: Floats, places: Floats) -> Banded:
    """Return the matrix that interpolates by Lagrange's polynomial through the nearest nodes."""
    count = min(_NODES_PER_POLYNOMIAL, len(nodes))
    starts = (np.searchsorted(nodes, places) - count // 2).clip(0, len(nodes) - count)
    nearest = starts[:, None] + np.arange(count)
    shares = np.ones(nearest.shape)
    for shift in range(1, count):
        other = nodes[np.roll(nearest, shift, axis=1)]
        shares *= (places[:, None] - other) / (nodes[nearest] - other)

    def entries(outputs: slice, inputs: slice) -> Floats:
        block = np.zeros((outputs.stop - outputs.start, inputs.stop - inputs.start), np.float32)
        np.put_along_axis(block, nearest[outputs] - inputs.start, shares[outputs], axis=1)
        return block

    return Banded(starts, starts + count, entries)


def _interpolation_error(fitted: Floats) -> float:
    """Estimate the largest error between the nodes, along the first axis."""
    evenly_spaced = fitted[4:-4]
    differences = np.diff(evenly_spaced, _NODES_PER_POLYNOMIAL, axis=0)
    return _ERROR_PER_DIFFERENCE * float(np.abs(differences).max(initial=0))


def _fit(knots: Floats, y: _Axis, x: _Axis) -> Floats:
    """Return the height at each node, from the weights and the weighted heights at the knots."""
    # The weights need powers up to 4, and the weighted heights only up to 2.
    along_x = [
        matrix.along_x(knots if power <= 2 else knots[:1])
        for power, matrix in enumerate(x.to_nodes)
    ]
    fitted = np.empty((y.node_count, x.node_count), np.float32)
    system = np.empty((6, 7, x.node_count), knots.dtype)
    ridge = np.float32(1e-7 if knots.dtype == np.float32 else 1e-9)
    for blocks in zip(*(matrix.blocks for matrix in y.to_nodes), strict=True):
        rows, inputs, _ = blocks[0]
        sums = np.empty((5, 5, 2, rows.stop - rows.start, x.node_count), knots.dtype)
        for i, block in enumerate(blocks):
            for j in range(5 - i):
                kinds = 2 if i + j <= 2 else 1
                np.matmul(block.entries, along_x[j][:kinds, inputs], out=sums[i, j, :kinds])
        _solve(sums, _TERMS, ridge, system, fitted[rows])
    return fitted


@kernel
def _weigh(heights: Floats, distances: Floats, per_limit: np.float32, weighted: Floats) -> None:
    """Store each point's biweight, and its height times that weight."""
    one = np.float32(1)
    for row in range(heights.shape[0]):
        for column in range(heights.shape[1]):
            share = min(distances[row, column] * per_limit, one)
            root = one - share * share
            weighted[0, row, column] = max(root * root, np.float32(_LEAST_WEIGHT))
        for column in range(heights.shape[1]):
            weighted[1, row, column] = weighted[0, row, column] * heights[row, column]


@kernel
def _solve(
    sums: Floats, terms: NDArray[np.intp], ridge: np.float32, system: Floats, fitted: Floats
) -> None:
    """Solve the normal equations of a row of nodes at once, from the last term to the constant.

    `system` holds their lower triangle and, as its last column, their right side. `ridge` lets a
    term drop out if the points do not determine it.
    """
    nodes = fitted.shape[1]
    for row in range(fitted.shape[0]):
        for a in range(6):
            for b in range(a + 1):
                total = sums[terms[a, 0] + terms[b, 0], terms[a, 1] + terms[b, 1], 0, row]
                for node in range(nodes):
                    system[a, b, node] = total[node]
            total = sums[terms[a, 0], terms[a, 1], 1, row]
            for node in range(nodes):
                system[a, 6, node] = total[node]
        factor = system[0, 1]  # this place lies above the triangle, so it is free
        for a in range(5, 0, -1):
            for b in range(a):
                for node in range(nodes):
                    pivot = system[a, a, node] + ridge * sums[0, 0, 0, row, node]
                    factor[node] = system[a, b, node] / pivot
                for c in range(7):
                    if c <= b or c == 6:
                        for node in range(nodes):
                            system[b, c, node] -= factor[node] * system[a, c, node]
        for node in range(nodes):
            fitted[row, node] = system[0, 6, node] / system[0, 0, node]
