"""Std: the direction in which the Fourier amplitude, summed along a ray, is largest."""

import math

import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.fourier import fft

_RAYS = 720


def direction_deg(heights: Floats, mean: float, pitch_um: tuple[float, float]) -> float:
    """Return Std: the direction across the grooves, anticlockwise from x with row 0 at the top.

    Without the window, the map's own edges would put a cross at 0° and 90° into the spectrum.
    """
    lengths = [fft.next_fast_len(side, True) for side in heights.shape]
    windowed = np.zeros(lengths, np.float32)
    _window(heights, mean, hann(heights.shape[0]), hann(heights.shape[1]), windowed)
    spectrum = fft.rfft(windowed)
    del windowed
    amplitude = np.abs(fft.fft(spectrum, axis=0, overwrite_x=True))
    extent_y, extent_x = np.multiply(lengths, pitch_um)
    longest = max(extent_y, extent_x)
    sums = np.zeros(_RAYS)
    rings = int(longest / max(pitch_um) / 2)
    _sum_rays(amplitude, extent_y / longest, extent_x / longest, rings, sums)
    return round(-_peak(sums) * 180 / _RAYS, 2) % 180 if np.ptp(sums) > 0 else math.nan


def _peak(sums: Floats) -> float:
    """The centroid of the highest peak's upper half. The maximum itself is biased to the grid."""
    top = int(np.argmax(sums))
    middle = len(sums) // 2
    above = np.roll(sums, middle - top) - (sums.max() + np.median(sums)) / 2
    lobes = np.cumsum(above < 0)
    weights = np.where((lobes == lobes[middle]) & (above >= 0), above + 1e-300, 0)
    return top + float(np.average(np.arange(len(sums)) - middle, weights=weights))


def hann(points: int) -> Floats:
    """Return a Hann window without the zeros at its ends."""
    return np.hanning(points + 2)[1:-1].astype(np.float32)


@kernel
def _window(heights: Floats, mean: float, y: Floats, x: Floats, windowed: Floats) -> None:
    for row in range(len(y)):
        for column in range(len(x)):
            z = heights[row, column] - mean
            windowed[row, column] = z * y[row] * x[column] if z == z else 0


@kernel
def _sum_rays(amplitude: Floats, bins_y: float, bins_x: float, rings: int, sums: Floats) -> None:
    """Far from the centre, each ray is the mean of several lines, so that no peak is missed."""
    length_y = amplitude.shape[0]
    last_x = amplitude.shape[1] - 1
    rings_per_line = int(len(sums) / math.pi)
    for first in range(1, rings, rings_per_line):
        lines = first // rings_per_line + 1
        for line in range(len(sums) * lines):
            angle = math.pi * (line - (lines - 1) / 2) / (len(sums) * lines)
            step_y = math.sin(angle) * bins_y
            step_x = math.cos(angle) * bins_x
            if step_x < 0:  # the spectrum is symmetric, and half of it is stored
                step_y = -step_y
                step_x = -step_x
            total = 0.0
            for ring in range(first, min(first + rings_per_line, rings)):
                x = ring * step_x
                y = ring * step_y + (length_y if step_y < 0 else 0)
                r = min(int(y), length_y - 1)
                c = min(int(x), last_x - 1)
                after = r + 1 if r + 1 < length_y else 0
                near = amplitude[r, c] + (x - c) * (amplitude[r, c + 1] - amplitude[r, c])
                far = amplitude[after, c] + (x - c) * (
                    amplitude[after, c + 1] - amplitude[after, c]
                )
                total += near + (y - r) * (far - near)
            sums[line // lines] += total / lines
