"""Ssw: the wavelength of the largest Fourier amplitude."""

import math

import numpy as np

from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.fourier import fft


def dominant_wavelength_um(heights: Floats, mean: float, pitch_um: tuple[float, float]) -> float:
    """Return Ssw. A wave that does not fit the map a whole number of times is interpolated."""
    rows, columns = heights.shape
    centred = (heights - mean).astype(np.float32, copy=False)
    np.putmask(centred, np.isnan(centred), 0)
    spectrum = fft.rfft2(centred, overwrite_x=True)
    del centred
    spectrum[0, 0] = 0
    row, column = divmod(int(np.abs(spectrum).argmax()), spectrum.shape[1])
    if spectrum[row, column] == 0:
        return math.nan
    if row > rows // 2:
        row -= rows

    def term(y: int, x: int) -> complex:
        """Only half of the spectrum is stored. The other half is its conjugate."""
        if 0 <= x < spectrum.shape[1]:
            return complex(spectrum[y % rows, x])
        return complex(spectrum[-y % rows, -x % columns]).conjugate()

    waves_y = float(row)
    waves_x = float(column)
    if max(abs(row), column) > 1:  # next to the mean, the neighbours say nothing about the peak
        peak = term(row, column)
        waves_y += _offset(term(row - 1, column), peak, term(row + 1, column))
        waves_x += _offset(term(row, column - 1), peak, term(row, column + 1))
    return 1 / math.hypot(waves_y / (rows * pitch_um[0]), waves_x / (columns * pitch_um[1]))


def _offset(before: complex, peak: complex, after: complex) -> float:
    """Where a wave lies between the terms, by Jacobsen's estimator."""
    curvature = 2 * peak - before - after
    if curvature == 0:
        return 0.0
    return min(max(((before - after) / curvature).real, -0.5), 0.5)
