"""Height and material-ratio parameters, from every measured point in sorted order."""

import math

import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats


def sorted_heights(heights: Floats) -> Floats:
    """The measured heights, lowest first."""
    ordered = np.sort(heights, axis=None)
    return ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]


def mean_of(values: Floats) -> float:
    """The mean, summed in float64 without a copy of the values."""
    return _total(values) / len(values)


def height_parameters(points: Floats, mean: float, is_sorted: bool = True) -> dict[str, float]:
    """Return Sa, Sq, Ssk, Sku, Sp, Sv and Sz of the measured heights."""
    absolute, second, third, fourth = (s / len(points) for s in _central_sums(points, mean))
    lowest = float(points[0] if is_sorted else points.min())
    highest = float(points[-1] if is_sorted else points.max())
    flat = lowest == highest or second**2 == 0
    return {
        "Sa": absolute,
        "Sq": math.sqrt(second),
        "Ssk": math.nan if flat else third / second**1.5,
        "Sku": math.nan if flat else fourth / second**2,
        "Sp": highest - mean,
        "Sv": mean - lowest,
        "Sz": highest - lowest,
    }


def material_parameters(ordered: Floats) -> dict[str, float]:
    """Return the Sk family, the volume parameters and Sxp of the sorted heights."""
    # The core is the 40% of the curve that drops least. Sk comes from a line fitted to it.
    last = len(ordered) - 1
    width = max(1, round(0.4 * last))
    start = _flattest_window(ordered, width)
    core = ordered[start : start + width + 1]
    centre = mean_of(core)
    slope = _ramp_sum(core, centre) * 12 / (width * (width + 1) * (width + 2))
    bottom = centre - slope * (start + width / 2)
    top = bottom + slope * last
    peaks, peak_volume = _above(ordered, top)
    dales, dale_volume = _below(ordered, bottom)
    at_10 = height_at(ordered, 0.1)
    at_80 = height_at(ordered, 0.8)
    vmp = _above(ordered, at_10)[1]
    vvv = _below(ordered, at_80)[1]
    return {
        "Sk": top - bottom,
        "Spk": 2 * peak_volume / peaks if peaks else math.nan,
        "Svk": 2 * dale_volume / dales if dales else math.nan,
        "Smr1": 100 * peaks,
        "Smr2": 100 * (1 - dales),
        "Vmp": vmp,
        "Vmc": _above(ordered, at_80)[1] - vmp,
        "Vvc": _below(ordered, at_10)[1] - vvv,
        "Vvv": vvv,
        "Sxp": height_at(ordered, 0.025) - height_at(ordered, 0.5),
    }


def height_at(ordered: Floats, ratio: float) -> float:
    """The height that this share of the points exceeds."""
    rank = (1 - ratio) * (len(ordered) - 1)
    low = float(ordered[math.floor(rank)])
    high = float(ordered[math.ceil(rank)])
    return low + (high - low) * (rank % 1)


def _above(ordered: Floats, height: float) -> tuple[float, float]:
    """The share of the points above a height, and the material above it per unit area."""
    part = ordered[np.searchsorted(ordered, ordered.dtype.type(height), side="right") :]
    return len(part) / len(ordered), (_total(part) - height * len(part)) / len(ordered)


def _below(ordered: Floats, height: float) -> tuple[float, float]:
    part = ordered[: np.searchsorted(ordered, ordered.dtype.type(height))]
    return len(part) / len(ordered), (height * len(part) - _total(part)) / len(ordered)


@kernel
def _total(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@kernel
def _ramp_sum(values: Floats, mean: float) -> float:
    total = 0.0
    for index in range(len(values)):
        total += index * (values[index] - mean)
    return total


@kernel
def _central_sums(values: Floats, mean: float) -> tuple[float, float, float, float]:
    absolute = second = third = fourth = 0.0
    for index in range(len(values)):
        z = values[index] - mean
        square = z * z
        absolute += abs(z)
        second += square
        third += square * z
        fourth += square * square
    return absolute, second, third, fourth


@kernel
def _flattest_window(ordered: Floats, width: int) -> int:
    """Of equally flat windows the highest, as ISO 13565-2 has it."""
    best = 0
    least = ordered[width] - ordered[0]
    for start in range(len(ordered) - width):
        drop = ordered[start + width] - ordered[start]
        if drop <= least:
            best = start
            least = drop
    return best
