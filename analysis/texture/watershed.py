"""Divides a height map into hills by watershed, with Wolf pruning (ISO 25178-2, ISO 16610-85).

Every point climbs by its steepest slope, among eight neighbours, to a summit. Then the passes
between the hills are visited from the highest down. At each, the hill with the lower summit joins
its neighbour if it rises less than the threshold above the pass. Only the passes are sorted,
and a point is followed to its summit only when something depends on it.

The kernels see the map as one line of points. Its frame of NaN saves all checks of bounds.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import exact_kernel, inlined
from surfgrade.analysis.surfaces import Floats, Mask

Indices = NDArray[np.int32]
Directions = NDArray[np.int8]
Ways = NDArray[np.uint8]  # for each point, a set of directions as bits

# Rows and columns. Each pair is opposite, so that `direction ^ 1` leads back.
_NEIGHBOURS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
_FIRST_DIRECTION = np.array([(bits & -bits).bit_length() - 1 for bits in range(256)], np.int8)
_NO_WAY_UP = -1
_MISSING = -2
_NO_HILL = -1


class Hills:
    """The hills that are left after pruning. Each array has one value for each hill.

    `summits` are places in the flattened map. That of a flat top is the point nearest its middle.
    A hill that has no neighbour, such as one on an island among gaps, rises from its lowest point.
    """

    def __init__(self, framed: Floats, pitch_um: tuple[float, float], least_rise: float) -> None:
        """Segment a map whose outermost points are NaN. It must not change while this is used."""
        columns = framed.shape[1]
        heights = framed.reshape(-1)
        steps = np.array([row * columns + column for row, column in _NEIGHBOURS])
        per_um = (1 / pitch_um[1], 1 / pitch_um[0], 1 / math.hypot(*pitch_um))
        directions = np.full(len(heights), _MISSING, np.int8)
        ways = np.zeros(len(heights), np.uint8)
        _survey(framed, per_um, directions.reshape(-1, columns), ways.reshape(-1, columns))
        level_points = np.flatnonzero(directions == _NO_WAY_UP).astype(np.int32)
        queue = np.empty_like(level_points)
        _lead_across_flats(heights, steps, directions, level_points, queue)
        labels = np.full(len(heights), _NO_HILL, np.int32)
        summits = _label_tops(directions, steps, columns, labels, level_points, queue)
        del level_points, queue

        places = np.flatnonzero(ways != 0).astype(np.int32)
        ways = ways[places]
        count = _keep_ways_to_other_hills(steps, directions, labels, places, ways)
        levels, sides = _list_passes(heights, steps, labels, places, ways, count)
        del places, ways
        order = np.argsort(levels)
        tops = heights[summits].astype(np.float64)
        self._owners, self._saddles = _prune(levels[order], sides.take(order, 0), tops, least_rise)
        del levels, sides, order
        self._heights = heights
        self._slopes = (steps, directions, labels)
        self._is_hill: Mask = self._owners == np.arange(len(tops))
        if np.isinf(self._saddles[self._is_hill]).any():
            rises = tops - self._sums[2]
            self._is_hill &= (rises >= least_rise) & (rises > 0)
        self.summits: Indices = summits[self._is_hill]

    @property
    def points(self) -> NDArray[np.int64]:
        """How many points belong to each hill."""
        return self._sums[0][self._is_hill]

    @property
    def height_sums(self) -> NDArray[np.float64]:
        """The sum of each hill's heights above its highest saddle."""
        return self._sums[1][self._is_hill]

    def touching(self, places: NDArray[np.intp]) -> Mask:
        """Whether each hill holds any of these points, which must not be missing ones."""
        touches = np.zeros(len(self._owners), bool)
        touches[self._owners[_labels_at(*self._slopes, places)]] = True
        return touches[self._is_hill]

    @cached_property
    def _sums(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        _label_all(*self._slopes)
        return _sum_hills(self._heights, self._slopes[2], self._owners, self._saddles)


@exact_kernel
def _steeper(steepest: float, best: int, slope: float, direction: int) -> tuple[float, int]:
    is_steeper = slope > steepest
    return (slope if is_steeper else steepest), (direction if is_steeper else best)


@exact_kernel
def _start_of_rise(side: float, corner: float, next_side: float, bits: tuple[int, int]) -> int:
    """On the way around a point, the bit of the neighbour at which higher ground starts, or 0."""
    bit = bits[0] if corner > 0 else (bits[1] if next_side > 0 else 0)
    return 0 if side > 0 else bit


@exact_kernel
def _bit_if_level(rise: float, direction: int) -> int:
    return 1 << direction if rise == 0 else 0


@exact_kernel
def _survey(
    heights: Floats, per_um: tuple[float, float, float], directions: Directions, ways: Ways
) -> None:
    """Find each point's steepest way up, and the ways on which it could join two hills.

    Those lead to level neighbours, and to each group of higher neighbours if there are several.
    The loop has no branches, so that it is compiled to vector instructions.
    """
    along_x, along_y, diagonal = per_um
    for row in range(heights.shape[0] - 2):
        for column in range(heights.shape[1] - 2):
            height = heights[row + 1, column + 1]
            east = heights[row + 1, column + 2] - height
            west = heights[row + 1, column] - height
            south = heights[row + 2, column + 1] - height
            north = heights[row, column + 1] - height
            south_east = heights[row + 2, column + 2] - height
            north_west = heights[row, column] - height
            south_west = heights[row + 2, column] - height
            north_east = heights[row, column + 2] - height
            steepest, best = _steeper(0.0, _NO_WAY_UP, east * along_x, 0)
            steepest, best = _steeper(steepest, best, west * along_x, 1)
            steepest, best = _steeper(steepest, best, south * along_y, 2)
            steepest, best = _steeper(steepest, best, north * along_y, 3)
            steepest, best = _steeper(steepest, best, south_east * diagonal, 4)
            steepest, best = _steeper(steepest, best, north_west * diagonal, 5)
            steepest, best = _steeper(steepest, best, south_west * diagonal, 6)
            steepest, best = _steeper(steepest, best, north_east * diagonal, 7)
            directions[row + 1, column + 1] = best if height == height else _MISSING
            rises = (
                _start_of_rise(east, north_east, north, (1 << 7, 1 << 3))
                | _start_of_rise(north, north_west, west, (1 << 5, 1 << 1))
                | _start_of_rise(west, south_west, south, (1 << 6, 1 << 2))
                | _start_of_rise(south, south_east, east, (1 << 4, 1 << 0))
            )
            level = _bit_if_level(east, 0) | _bit_if_level(south, 2)
            level |= _bit_if_level(south_east, 4) | _bit_if_level(south_west, 6)
            has_several_rises = rises & (rises - 1) != 0
            ways[row + 1, column + 1] = level | (rises if has_several_rises else 0)


@exact_kernel
def _lead_across_flats(
    heights: Floats, steps: Indices, directions: Directions, level_points: Indices, queue: Indices
) -> None:
    """Lead each point of a flat to its nearest way up, so that the hills around it share it."""
    exits = np.empty(len(queue), np.int8)
    end = 0
    for point in level_points:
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
    directions: Directions,
    steps: Indices,
    columns: int,
    labels: Indices,
    level_points: Indices,
    queue: Indices,
) -> Indices:
    """Number the tops, which are the connected points with no way up. Returns their summits."""
    summits = np.empty(len(queue), np.int32)
    count = 0
    for first in level_points:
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


@inlined
def _label_of(steps: Indices, directions: Directions, labels: Indices, first: int) -> int:
    """The label of the top to which a point climbs. All points on the way get it too."""
    point = np.intp(first)
    while labels[point] == _NO_HILL:
        point += steps[directions[point]]
    label = int(labels[point])
    point = np.intp(first)
    while labels[point] == _NO_HILL:
        labels[point] = label
        point += steps[directions[point]]
    return label


@exact_kernel
def _labels_at(
    steps: Indices, directions: Directions, labels: Indices, places: NDArray[np.intp]
) -> Indices:
    for point in places:
        _label_of(steps, directions, labels, point)
    return labels[places]


@exact_kernel
def _label_all(steps: Indices, directions: Directions, labels: Indices) -> None:
    for point in range(len(directions)):
        if directions[point] >= 0:
            _label_of(steps, directions, labels, point)


@exact_kernel
def _keep_ways_to_other_hills(
    steps: Indices, directions: Directions, labels: Indices, places: Indices, ways: Ways
) -> int:
    """Clear the ways that stay within a point's own hill. Returns how many are left."""
    count = 0
    for index, point in enumerate(places):
        label = _label_of(steps, directions, labels, point)
        untried = int(ways[index])
        while untried:
            direction = _FIRST_DIRECTION[untried]
            untried &= untried - 1
            stays = _label_of(steps, directions, labels, point + steps[direction]) == label
            ways[index] ^= 1 << direction if stays else 0
            count += 0 if stays else 1
    return count


@exact_kernel
def _list_passes(
    heights: Floats, steps: Indices, labels: Indices, places: Indices, ways: Ways, count: int
) -> tuple[Floats, Indices]:
    """Return the height of each pass, and the labels on its two sides."""
    levels = np.empty(count, heights.dtype)
    sides = np.empty((count, 2), np.int32)
    filled = 0
    for index, point in enumerate(places):
        unlisted = int(ways[index])
        while unlisted:
            levels[filled] = heights[point]
            sides[filled, 0] = labels[point]
            sides[filled, 1] = labels[point + steps[_FIRST_DIRECTION[unlisted]]]
            unlisted &= unlisted - 1
            filled += 1
    return levels, sides


@inlined
def _owner(owners: Indices, label: int) -> int:
    """The hill that this one has become a part of."""
    while owners[label] != label:
        owners[label] = owners[owners[label]]
        label = owners[label]
    return label


@exact_kernel
def _prune(
    rising_levels: Floats, sides: Indices, tops: Floats, least_rise: float
) -> tuple[Indices, Floats]:
    """Return the hill that each label belongs to, and each hill's highest saddle or -inf."""
    owners = np.arange(len(tops)).astype(np.int32)
    saddles = np.full(len(tops), -np.inf)
    for index in range(len(sides) - 1, -1, -1):
        level = rising_levels[index]
        lower = _owner(owners, sides[index, 0])
        higher = _owner(owners, sides[index, 1])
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
