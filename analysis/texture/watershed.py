"""Divides a height map into hills by watershed, with Wolf pruning (ISO 25178-2, ISO 16610-85).

Every point climbs by its steepest slope, among eight neighbours, to a summit. Then the passes
between the hills are visited from the highest down. At each, the hill with the lower summit joins
its neighbour if it rises less than the threshold above the pass. Only the passes are sorted.

The kernels see the map as one line of points. Its frame of NaN saves all checks of bounds.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import exact_kernel, inlined
from surfgrade.analysis.surfaces import Floats, Mask

Indices = NDArray[np.int32]
Directions = NDArray[np.int8]

# Rows and columns. Each pair is opposite, so that `direction ^ 1` leads back.
_NEIGHBOURS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
_NO_WAY_UP = -1
_MISSING = -2
_NO_HILL = -1


@dataclass(frozen=True, slots=True, eq=False)
class Hills:
    """The hills that are left after pruning. Each array has one value for each hill."""

    summits: Indices  # places in the flattened map; of a flat top, the point nearest its middle
    points: NDArray[np.int64]  # how many points belong to the hill
    height_sums: NDArray[np.float64]  # of the heights above the hill's highest saddle
    touches_edge: Mask


def find_hills(
    framed: Floats, pitch_um: tuple[float, float], least_rise: float, edge: NDArray[np.intp]
) -> Hills:
    """Segment a map whose outermost points are NaN. `edge` lists the places that are its edge.

    A hill that has no neighbour, such as one on an island among gaps, rises from its lowest point.
    """
    columns = framed.shape[1]
    heights = framed.reshape(-1)
    steps = np.array([row * columns + column for row, column in _NEIGHBOURS])
    distances = [math.hypot(row * pitch_um[0], column * pitch_um[1]) for row, column in _NEIGHBOURS]
    directions = _steepest_directions(heights, steps, 1 / np.array(distances))
    queue = np.empty(np.count_nonzero(directions == _NO_WAY_UP), np.int32)
    _lead_across_flats(heights, steps, directions, queue)
    labels = np.full(len(heights), _NO_HILL, np.int32)
    summits = _label_tops(directions, steps, columns, labels, queue)
    _label_slopes(directions, steps, labels)
    del directions, queue

    passes = _find_passes(heights, steps, labels)
    passes = passes[np.argsort(heights[passes])[::-1]]
    tops = heights[summits].astype(np.float64)
    owners, saddles = _prune(heights, steps, labels, passes, tops, least_rise)
    del passes
    points, height_sums, bases = _sum_hills(heights, labels, owners, saddles)
    touches_edge = np.zeros(len(summits), bool)
    touches_edge[owners[labels[edge]]] = True
    rises = tops - bases
    is_hill = (points > 0) & (rises >= least_rise) & (rises > 0)
    return Hills(summits[is_hill], points[is_hill], height_sums[is_hill], touches_edge[is_hill])


@exact_kernel
def _steepest_directions(heights: Floats, steps: Indices, per_um: Floats) -> Directions:
    directions = np.full(len(heights), _MISSING, np.int8)
    for point in range(len(heights)):
        height = heights[point]
        if height != height:
            continue
        steepest = 0.0
        best = _NO_WAY_UP
        for direction in range(8):
            slope = (heights[point + steps[direction]] - height) * per_um[direction]
            if slope > steepest:
                steepest = slope
                best = direction
        directions[point] = best
    return directions


@exact_kernel
def _lead_across_flats(
    heights: Floats, steps: Indices, directions: Directions, queue: Indices
) -> None:
    """Lead each point of a flat to its nearest way up, so that the hills around it share it."""
    exits = np.empty(len(queue), np.int8)
    end = 0
    for point in range(len(heights)):
        if directions[point] != _NO_WAY_UP:
            continue
        for direction in range(8):
            other = point + steps[direction]
            if heights[other] == heights[point] and directions[other] >= 0:
                queue[end] = point
                exits[end] = direction
                end += 1
                break
    for index in range(end):
        directions[queue[index]] = exits[index]
    start = 0
    while start < end:
        point = queue[start]
        start += 1
        for direction in range(8):
            other = point + steps[direction]
            if directions[other] == _NO_WAY_UP and heights[other] == heights[point]:
                directions[other] = direction ^ 1
                queue[end] = other
                end += 1


@exact_kernel
def _label_tops(
    directions: Directions, steps: Indices, columns: int, labels: Indices, queue: Indices
) -> Indices:
    """Number the tops, which are the connected points with no way up. Returns their summits."""
    summits = np.empty(len(queue), np.int32)
    count = 0
    for first in range(len(directions)):
        if directions[first] != _NO_WAY_UP or labels[first] != _NO_HILL:
            continue
        labels[first] = count
        queue[0] = first
        start = 0
        end = 1
        while start < end:
            for direction in range(8):
                other = queue[start] + steps[direction]
                if directions[other] == _NO_WAY_UP and labels[other] == _NO_HILL:
                    labels[other] = count
                    queue[end] = other
                    end += 1
            start += 1
        summits[count] = first if end == 1 else _middle(queue[:end], columns)
        count += 1
    return summits[:count].copy()


@exact_kernel
def _middle(points: Indices, columns: int) -> int:
    """Of these points, the one that is nearest to their centroid."""
    row = 0.0
    column = 0.0
    for point in points:
        row += point // columns / len(points)
        column += point % columns / len(points)
    nearest = 0
    least = math.inf
    for point in points:
        distance = math.hypot(point // columns - row, point % columns - column)
        if distance < least:
            least = distance
            nearest = point
    return nearest


@exact_kernel
def _label_slopes(directions: Directions, steps: Indices, labels: Indices) -> None:
    """Give each point the label of the top to which it climbs."""
    for first in range(len(directions)):
        if directions[first] < 0:
            continue
        point = first
        while labels[point] == _NO_HILL:
            point += steps[directions[point]]
        label = labels[point]
        point = first
        while labels[point] == _NO_HILL:
            labels[point] = label
            point += steps[directions[point]]


@exact_kernel
def _find_passes(heights: Floats, steps: Indices, labels: Indices) -> Indices:
    """The points from which another hill is reached without a step down."""
    passes = np.empty(len(heights), np.int32)  # takes memory only as far as it is filled
    count = 0
    for point in range(len(heights)):
        label = labels[point]
        if label == _NO_HILL:
            continue
        is_pass = False
        for direction in range(8):
            other = point + steps[direction]
            is_pass |= (labels[other] != label) & (heights[other] >= heights[point])
        if is_pass:
            passes[count] = point
            count += 1
    return passes[:count]


@inlined
def _owner(owners: Indices, label: int) -> int:
    """The hill that this one has become a part of."""
    while owners[label] != label:
        owners[label] = owners[owners[label]]
        label = owners[label]
    return label


@exact_kernel
def _prune(
    heights: Floats,
    steps: Indices,
    labels: Indices,
    passes: Indices,
    tops: Floats,
    least_rise: float,
) -> tuple[Indices, Floats]:
    """Return the hill that each label belongs to, and each hill's highest saddle or -inf."""
    owners = np.arange(len(tops)).astype(np.int32)
    saddles = np.full(len(tops), -np.inf)
    for point in passes:
        level = heights[point]
        for direction in range(8):
            other = point + steps[direction]
            if labels[other] == labels[point] or not heights[other] >= level:
                continue
            lower = _owner(owners, labels[point])
            higher = _owner(owners, labels[other])
            if lower == higher:
                continue
            if tops[lower] > tops[higher]:
                lower, higher = higher, lower
            if tops[lower] - level < least_rise:
                owners[lower] = higher
            else:
                saddles[lower] = max(saddles[lower], level)
                saddles[higher] = max(saddles[higher], level)
    for label in range(len(owners)):
        owners[label] = _owner(owners, label)
    return owners, saddles


@exact_kernel
def _sum_hills(
    heights: Floats, labels: Indices, owners: Indices, saddles: Floats
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """Return each hill's number of points, its summed heights above its base, and that base."""
    points = np.zeros(len(owners), np.int64)
    bases = np.full(len(owners), np.inf)
    for point in range(len(heights)):
        if labels[point] != _NO_HILL:
            hill = owners[labels[point]]
            points[hill] += 1
            bases[hill] = min(bases[hill], heights[point])
    for hill in range(len(owners)):
        if saddles[hill] > -np.inf:
            bases[hill] = saddles[hill]
    height_sums = np.zeros(len(owners))
    for point in range(len(heights)):
        if labels[point] != _NO_HILL:
            hill = owners[labels[point]]
            height_sums[hill] += max(heights[point] - bases[hill], 0.0)
    return points, height_sums, bases
