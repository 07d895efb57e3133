"""Levels placed fields against each other, and blends them across their seams."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import combinations

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.placing import unconnected
from surfgrade.analysis.stitching.tile import Patch
from surfgrade.analysis.stitching.windows import overlap
from surfgrade.analysis.surfaces import Floats

_MIN_SHARED_POINTS = 50
_SPIKE_WEIGHT = 1e-12  # a spike shows only where no other field measured that point


def level_together(patches: Sequence[Patch], pool: Executor) -> float:
    """Add to each patch the plane that fits all overlaps best. Return the RMS difference left."""
    pairs = list(combinations(range(len(patches)), 2))
    results = pool.map(lambda pair: _overlap_sums(patches[pair[0]], patches[pair[1]]), pairs)
    sums_by_pair = {
        pair: sums for pair, sums in zip(pairs, results, strict=True) if sums is not None
    }
    apart = unconnected(len(patches), sums_by_pair)
    if apart:
        raise InputError(
            f"{patches[apart[0]].name}: shares no measured points with the rest of the stitch, "
            "so its height against them is unknown"
        )
    # The normal equations: three unknowns for each patch, and a last row and column for the data.
    size = 3 * len(patches) + 1
    total = np.zeros((size, size))
    for (a, b), sums in sums_by_pair.items():
        places = [*range(3 * a, 3 * a + 3), *range(3 * b, 3 * b + 3), -1]
        total[np.ix_(places, places)] += sums
    # One plane common to all is free. The solution of least norm leaves the stitch about level.
    planes = np.linalg.lstsq(total[:-1, :-1], -total[:-1, -1], rcond=1e-12)[0]
    for patch, (piston, tilt_y, tilt_x) in zip(patches, planes.reshape(-1, 3), strict=True):
        y, x = _coordinates(patch)
        patch.heights += (piston + tilt_y * y[:, None] + tilt_x * x).astype(np.float32)
    sum_of_squares = total[-1, -1] + planes @ total[:-1, -1]
    shared_points = sum(sums[0, 0] for sums in sums_by_pair.values())
    return float(np.sqrt(max(sum_of_squares, 0) / shared_points))


def blend(patches: Sequence[Patch]) -> Floats:
    """Average the patches, each with less weight towards its edges. Other points stay missing."""
    shape = np.max([patch.corner + patch.heights.shape for patch in patches], axis=0).tolist()
    total = np.zeros(shape, np.float32)
    weights = np.zeros(shape, np.float32)
    for patch in patches:
        y_weight, x_weight = (
            1.001 - np.abs(axis).astype(np.float32) for axis in _coordinates(patch)
        )
        weight = y_weight[:, None] * x_weight
        weight[~patch.usable] = 0
        weight[patch.spikes] = _SPIKE_WEIGHT
        window, _ = overlap(total.shape, weight.shape, patch.corner)
        total[window] += weight * patch.heights
        weights[window] += weight
    with np.errstate(invalid="ignore"):
        total /= weights
    return total


def _overlap_sums(a: Patch, b: Patch) -> Floats | None:
    """Return the 7 × 7 sums of products over the shared points, or None if there are too few.

    The seven terms are a's (1, y, x), b's (-1, -y, -x), and the difference of the heights.
    """
    in_a, in_b = overlap(a.heights.shape, b.heights.shape, b.corner - a.corner)
    rows, columns = np.nonzero(a.usable[in_a] & b.usable[in_b])
    if len(rows) < _MIN_SHARED_POINTS or min(np.ptp(rows), np.ptp(columns)) < 3:
        return None
    terms = np.empty((7, len(rows)))
    for first_term, patch, window in ((0, a, in_a), (3, b, in_b)):
        y, x = _coordinates(patch)
        terms[first_term] = 1
        terms[first_term + 1] = y[window[0]][rows]
        terms[first_term + 2] = x[window[1]][columns]
    terms[3:6] *= -1
    terms[6] = (a.heights[in_a] - b.heights[in_b])[rows, columns]
    return np.asarray(terms @ terms.T)


def _coordinates(patch: Patch) -> tuple[Floats, Floats]:
    """Return y and x, each from -1 to 1 across the patch."""
    rows, columns = patch.heights.shape
    return np.linspace(-1, 1, rows), np.linspace(-1, 1, columns)
