"""Least-squares form removal and spike removal, on measured points only."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats

_LARGEST_HEIGHT_UM = 1e12
_NOT_LENGTHS = "is damaged: its heights are too large to be lengths"


def level(heights: Floats, degree: int, spike_sigma: float | None, dtype: DTypeLike) -> Floats:
    """Return a new map of that `dtype`, without its form and, if asked, without its spikes."""
    levelled, rms_um = remove_form(heights, degree, dtype)
    if spike_sigma:
        remove_spikes(levelled, degree, spike_sigma * rms_um)
    return levelled


def remove_form(heights: Floats, degree: int, dtype: DTypeLike) -> tuple[Floats, float]:
    """Subtract the best polynomial of that total degree. Returns the new map and its RMS."""
    levelled = np.empty(heights.shape, dtype)
    rms_um = _subtract_form(np.ascontiguousarray(heights), degree, levelled)
    return levelled, rms_um


def remove_spikes(levelled: Floats, degree: int, limit_um: float) -> None:
    """Mark the points beyond the limit as missing, and fit the form again without them."""
    if _drop_beyond(levelled.reshape(-1), limit_um):
        _subtract_form(levelled, degree, levelled)


def _subtract_form(heights: Floats, degree: int, residual: Floats) -> float:
    """Solve the normal equations, which are built from sums along each row. Returns the RMS."""
    rows, columns = heights.shape
    powers = np.arange(2 * degree + 1)[:, None]
    y_powers = np.linspace(-1, 1, rows) ** powers
    x_powers = np.linspace(-1, 1, columns) ** powers
    row_counts = np.empty((rows, len(powers)))
    row_sums = np.empty((rows, degree + 1))
    _row_moments(heights, x_powers, row_counts, row_sums)
    counts = y_powers @ row_counts  # [i, j] is the sum of y^i x^j over the measured points
    sums = y_powers @ row_sums  # [i, j] is the sum of z y^i x^j
    measured = counts[0, 0]
    i, j = np.array([(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]).T
    if measured < max(4, len(i)):
        raise InputError(f"has {measured:.0f} measured points, too few to measure")
    if not abs(sums[0, 0]) < _LARGEST_HEIGHT_UM * measured:
        raise InputError(_NOT_LENGTHS)
    form = np.zeros((degree + 1, degree + 1))
    form[i, j] = np.linalg.lstsq(counts[i + i[:, None], j + j[:, None]], sums[i, j])[0]
    by_row = np.ascontiguousarray(y_powers[: degree + 1].T @ form)
    squares = _subtract(heights, x_powers, by_row, np.empty(columns), residual)
    rms = math.sqrt(squares / measured)
    if not rms < _LARGEST_HEIGHT_UM:
        raise InputError(_NOT_LENGTHS)
    rounding = max(float(np.finfo(heights.dtype).eps) / 2, 1e-13) * np.abs(form).sum()
    if rms < rounding:
        residual *= 0  # the skewness and direction of rounding errors would mean nothing
    return rms


@kernel
def _row_moments(
    heights: Floats, x: NDArray[np.float64], counts: NDArray[np.float64], sums: NDArray[np.float64]
) -> None:
    for row in range(len(heights)):
        for power in range(len(x)):
            count = total = 0.0
            for column in range(heights.shape[1]):
                z = heights[row, column]
                is_measured = 1.0 if z == z else 0.0
                known = z if z == z else 0.0
                count += is_measured * x[power, column]
                total += known * x[power, column]
            counts[row, power] = count
            if power < sums.shape[1]:
                sums[row, power] = total


@kernel
def _subtract(
    heights: Floats,
    x: NDArray[np.float64],
    by_row: NDArray[np.float64],
    line: NDArray[np.float64],
    residual: Floats,
) -> float:
    squares = 0.0
    for row in range(len(heights)):
        for column in range(len(line)):
            line[column] = heights[row, column]
        for power in range(by_row.shape[1]):
            factor = by_row[row, power]
            for column in range(len(line)):
                line[column] -= factor * x[power, column]
        for column in range(len(line)):
            z = line[column]
            residual[row, column] = z
            squares += z * z if z == z else 0.0
    return squares


@kernel
def _drop_beyond(values: Floats, limit: float) -> int:
    dropped = 0
    for index in range(len(values)):
        if abs(values[index]) > limit:
            values[index] = np.nan
            dropped += 1
    return dropped
