"""The compiled loops over the points of a profile. All of them pass over missing points."""

import math

import numpy as np

from surfgrade.analysis.kernel import exact_kernel, kernel
from surfgrade.analysis.surfaces.arrays import Floats


@kernel
def power_sums(z: Floats) -> tuple[float, float, float, float, float]:
    """Return the number of measured points, and the sums of |z|, z², z³ and z⁴."""
    count = absolute = second = third = fourth = 0.0
    for index in range(len(z)):
        is_measured = z[index] == z[index]
        height = z[index] if is_measured else 0.0
        square = height * height
        count += 1.0 if is_measured else 0.0
        absolute += abs(height)
        second += square
        third += square * height
        fourth += square * square
    return count, absolute, second, third, fourth


@kernel
def slope_sums(z: Floats, seven_points: bool) -> tuple[float, float, float]:
    """Return the number of slopes, and the sums of their sizes and squares, for a pitch of 1."""
    count = absolute = second = 0.0
    for i in range(len(z) - (6 if seven_points else 1)):
        if seven_points:  # the formula of ISO 4287, at point i + 3
            slope = (z[i + 6] - z[i] - 9 * (z[i + 5] - z[i + 1]) + 45 * (z[i + 4] - z[i + 2])) / 60
        else:
            slope = z[i + 1] - z[i]
        is_known = slope == slope
        slope = slope if is_known else 0.0
        count += 1.0 if is_known else 0.0
        absolute += abs(slope)
        second += slope * slope
    return count, absolute, second


@exact_kernel
def element_sums(z: Floats, least_peak: float, least_pit: float) -> tuple[int, float, float]:
    """Return the number of profile elements, and the sums of their widths (in points) and heights.

    A hill must rise above `least_peak`, and a dale must fall below `least_pit`; smaller ones are
    part of their neighbours. An element is a whole hill with the whole dale after it, or a dale
    with its hill, so the result does not depend on the direction. No element spans a gap.
    """
    count = 0
    widths = heights = 0.0
    side = 0  # 1 in a hill, -1 in a dale, and 0 while that is not known
    extreme = previous_extreme = 0.0
    start = previous_start = math.nan  # of this hill or dale, and of the one before it
    first_crossing = last_crossing = math.nan  # since the last point beyond a threshold
    for index in range(len(z)):
        height = z[index]
        if height != height:
            side = 0
            start = previous_start = first_crossing = last_crossing = math.nan
            continue
        before = z[max(index - 1, 0)]
        if (before <= 0 < height) or (height <= 0 < before):
            last_crossing = index - height / (height - before)
            if np.isnan(first_crossing):
                first_crossing = last_crossing
        if not (height > least_peak or height < least_pit):
            continue
        new_side = 1 if height > 0 else -1
        if new_side != side:
            border = (first_crossing + last_crossing) / 2 if side else math.nan
            if not np.isnan(previous_start):
                count += 1
                widths += border - previous_start
                heights += extreme + previous_extreme
            previous_start = start
            previous_extreme = extreme
            start = border
            extreme = 0.0
            side = new_side
        extreme = max(extreme, abs(height))
        first_crossing = math.nan
    return count, widths, heights
