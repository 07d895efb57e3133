"""Turns bare numbers into heights, and finds the numbers that only mark missing points."""

import re
from collections.abc import Iterable

import numpy as np

from surfgrade.analysis.surfaces import Floats

# No height is this large in any unit. Programs write such values as 3e15, 1.70141e38 or 1.8e308.
_NEVER_A_HEIGHT = 1e14
# -9999, -999.999, 1000000, and the limits of 16-bit and 32-bit integers.
_USUAL_MARKER = re.compile(r"9{2,}\.9+|9{3,}|10{4,}|3276[78]|65535|214748364\d|4294967295")
_OUTLIER_DISTANCE_IN_RANGES = 20


def heights_um_from(numbers: Floats, unit_um: float, markers: Iterable[float] = ()) -> Floats:
    """Return a new array of heights in µm, with NaN in place of each marker of a missing point.

    Besides the `markers` that a file states, the usual ones count if they lie far from all heights.
    """
    heights = np.where(np.abs(numbers) < _NEVER_A_HEIGHT, numbers, np.nan)
    for marker in markers:
        heights[heights == marker] = np.nan
    for extreme in (np.fmin.reduce(heights, axis=None), np.fmax.reduce(heights, axis=None)):
        digits = np.format_float_positional(abs(extreme), trim="-")
        if _USUAL_MARKER.fullmatch(digits) and is_outlier(float(extreme), heights):
            heights[heights == extreme] = np.nan
    heights *= unit_um
    return heights


def is_outlier(value: float, numbers: Floats) -> bool:
    """Say whether a value occurs among the numbers, and lies far from nearly all the others."""
    is_value = numbers == value
    if not is_value.any():
        return False
    others = numbers[~is_value & np.isfinite(numbers)]
    if not others.size:
        return False
    low, high = np.quantile(others, [0.01, 0.99])
    distance = max(low - value, value - high)
    return bool(high > low and distance > _OUTLIER_DISTANCE_IN_RANGES * (high - low))
