"""Least-squares form removal and spike removal, on measured points only."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats


def level(heights: Floats, degree: int, spike_sigma: float | None, dtype: DTypeLike) -> Floats:
    """Subtract the polynomial of that total degree; drop the spikes, once; subtract it again."""
    heights = np.ascontiguousarray(heights)
    residual = np.empty(heights.shape, dtype)
    rms = _remove_form(heights, degree, residual)
    if spike_sigma and _drop_beyond(residual.reshape(-1), spike_sigma * rms):
        _remove_form(residual, degree, residual)
    return residual


def _remove_form(heights: Floats, degree: int, residual: Floats) -> float:
    rows, columns = heights.shape
    powers = np.arange(2 * degree + 1)[:, None]
    y, x = np.linspace(-1, 1, rows) ** powers, np.linspace(-1, 1, columns) ** powers
    counts, sums = np.empty((rows, len(x))), np.empty((rows, degree + 1))
    _row_moments(heights, x, counts, sums)
    counts, sums = y @ counts, y @ sums
    i, j = np.array([(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]).T
    if counts[0, 0] < max(4, len(i)):
        raise InputError(f"has {counts[0, 0]:.0f} measured points, too few to measure")
    if not abs(sums[0, 0]) < 1e12 * counts[0, 0]:
        raise InputError("damaged: its heights are too large to be lengths")
    form = np.zeros((degree + 1, degree + 1))
    form[i, j] = np.linalg.lstsq(counts[i + i[:, None], j + j[:, None]], sums[i, j])[0]
    by_row = np.ascontiguousarray(y[: degree + 1].T @ form)
    rms = math.sqrt(_subtract(heights, x, by_row, np.empty(columns), residual) / counts[0, 0])
    if not rms < 1e12:
        raise InputError("damaged: its heights are too large to be lengths")
    if rms < max(float(np.finfo(heights.dtype).eps) / 2, 1e-13) * np.abs(form).sum():
        residual *= 0  # what is left is rounding, whose skewness and direction would mean nothing
    return rms


@kernel
def _row_moments(
    heights: Floats, x: NDArray[np.float64], counts: NDArray[np.float64], sums: NDArray[np.float64]
) -> None:
    for row in range(len(heights)):
        for power in range(len(x)):
            count = total = 0.0
            for column in range(heights.shape[1]):
                z, term = heights[row, column], x[power, column]
                count += term if z == z else 0.0
                total += z * term if z == z else 0.0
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
