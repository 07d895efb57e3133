"""Piston and tilt of every field from all overlaps at once, and the blend across the seams."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import combinations

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.placing import Pair, loose
from surfgrade.analysis.stitching.tile import Patch, shared
from surfgrade.analysis.surfaces import Floats

_LEAST_SHARED_POINTS = 50
_SPIKE_WEIGHT = 1e-12  # a spike shows only where no other field saw that point


def level_together(patches: Sequence[Patch], pool: Executor) -> float:
    """Adds a plane to each patch, and returns the RMS difference left in the overlaps."""

    def moments(pair: Pair) -> Floats | None:
        """Sums of products of the first's (1, y, x), the second's negated, and the difference."""
        a, b = patches[pair[0]], patches[pair[1]]
        here, there = shared(a.heights.shape, b.heights.shape, b.corner - a.corner)
        rows, columns = np.nonzero(a.sound[here] & b.sound[there])
        if len(rows) < _LEAST_SHARED_POINTS or min(np.ptp(rows), np.ptp(columns)) < 3:
            return None
        terms = np.empty((7, len(rows)))
        for at, sign, patch, window in ((0, 1, a, here), (3, -1, b, there)):
            y, x = _coordinates(patch)
            terms[at], terms[at + 1], terms[at + 2] = 1, y[window[0]][rows], x[window[1]][columns]
            terms[at : at + 3] *= sign
        terms[6] = (a.heights[here] - b.heights[there])[rows, columns]
        return np.asarray(terms @ terms.T)

    pairs = list(combinations(range(len(patches)), 2))
    found = {p: m for p, m in zip(pairs, pool.map(moments, pairs), strict=True) if m is not None}
    if apart := loose(len(patches), found):
        raise InputError(
            f"{patches[apart[0]].name}: shares no measured points with the rest of the stitch, "
            "so its height against them is unknown"
        )
    total = np.zeros((3 * len(patches) + 1,) * 2)
    for (a, b), sums in found.items():
        places = [*range(3 * a, 3 * a + 3), *range(3 * b, 3 * b + 3), -1]
        total[np.ix_(places, places)] += sums
    # One plane common to all is free; the solution of least norm leaves the stitch about level.
    planes = np.linalg.lstsq(total[:-1, :-1], -total[:-1, -1], rcond=1e-12)[0]
    for patch, (piston, tilt_y, tilt_x) in zip(patches, planes.reshape(-1, 3), strict=True):
        y, x = _coordinates(patch)
        patch.heights += (piston + tilt_y * y[:, None] + tilt_x * x).astype(np.float32)
    squares = total[-1, -1] + planes @ total[:-1, -1]
    return float(np.sqrt(max(squares, 0) / sum(sums[0, 0] for sums in found.values())))


def blend(patches: Sequence[Patch]) -> Floats:
    """Each field counts for less towards its edges. What no field saw stays missing."""
    shape = np.max([patch.corner + patch.heights.shape for patch in patches], axis=0).tolist()
    total, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for patch in patches:
        y, x = (1.001 - np.abs(axis).astype(np.float32) for axis in _coordinates(patch))
        weight = y[:, None] * x * patch.sound
        weight[patch.spikes] = _SPIKE_WEIGHT
        window = shared(total.shape, weight.shape, patch.corner)[0]
        total[window] += weight * patch.heights
        weights[window] += weight
    with np.errstate(invalid="ignore"):
        total /= weights
    return total


def _coordinates(patch: Patch) -> tuple[Floats, Floats]:
    rows, columns = patch.heights.shape
    return np.linspace(-1, 1, rows), np.linspace(-1, 1, columns)
