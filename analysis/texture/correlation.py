"""Sal and Str, from the autocorrelation.

The autocorrelation is linear, not circular, and each lag is divided by its number of measured
pairs. Lags reach to half the field, but only those needed are computed: a sparse preview says how
far the decay reaches, and the map is padded by just that much.
"""

import math

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.texture.fourier import fft

THRESHOLD = 0.2
_DECAY_RAYS = 360
_PREVIEW_SIDE = 128
_LINES_AT_ONCE = 64
_GAP_PAIRS_PER_POINT = 4  # up to this, pairs of gaps are counted one by one

Indices = NDArray[np.intp]
Lags = tuple[int, int]
Pitch = tuple[float, float]


def correlation_parameters(heights: Floats, mean: float, pitch_um: Pitch) -> dict[str, float]:
    """Return Sal and Str. Each is NaN where the autocorrelation does not decay within the map."""
    lags = lags_needed(heights, mean, pitch_um)
    decays_um = _decays(heights, mean, pitch_um, lags)
    if np.isnan(decays_um).any() and lags != _longest_lags(heights):
        decays_um = _decays(heights, mean, pitch_um, _longest_lags(heights))
    shortest_um = float(np.fmin.reduce(decays_um))
    return {"Sal": shortest_um, "Str": shortest_um / float(decays_um.max())}


def _longest_lags(heights: Floats) -> Lags:
    return heights.shape[0] // 2, heights.shape[1] // 2


def lags_needed(heights: Floats, mean: float, pitch_um: Pitch) -> Lags:
    """Estimate from a thinned map how far the slowest decay reaches, with a margin."""
    stride = min(heights.shape) // _PREVIEW_SIDE
    half = _longest_lags(heights)
    if stride < 2:
        return half
    preview = heights[::stride, ::stride]
    longest_um = _decays(preview, mean, pitch_um, _longest_lags(preview)).max() * stride
    if np.isnan(longest_um):
        return half
    y, x = (int(1.25 * longest_um / step) + 2 * stride for step in pitch_um)
    return min(y, half[0]), min(x, half[1])


def _decays(heights: Floats, mean: float, pitch_um: Pitch, lags: Lags) -> Floats:
    """For each direction, the distance at which the autocorrelation falls to the threshold."""
    products = autocorrelation(heights, mean, lags)
    at_zero = products[0, lags[1]]
    decays_um = np.full(_DECAY_RAYS, np.nan)
    if at_zero > 0:
        _first_falls(products, THRESHOLD * at_zero, *pitch_um, decays_um)
    return decays_um


def autocorrelation(heights: Floats, mean: float, lags: Lags) -> Floats:
    """Return the mean products at lags [0 … y, -x … x]. They are not scaled to 1 at lag 0."""
    rows, columns = heights.shape
    lag_y, lag_x = lags
    lengths = fft.next_fast_len(rows + lag_y, True), fft.next_fast_len(columns + lag_x, True)
    pairs = _measured_pairs(np.isnan(heights), lengths, lags)
    products = _correlate(heights, mean, lengths, lags)
    products /= pairs
    return products


def _measured_pairs(missing: Mask, lengths: Lags, lags: Lags) -> Floats:
    """The number of pairs at each lag, or NaN where they are too few to estimate from."""
    rows, columns = missing.shape
    lag_y, lag_x = lags
    gap_count = np.count_nonzero(missing)
    if gap_count**2 > _GAP_PAIRS_PER_POINT * missing.size:
        pairs = _correlate(~missing, 0.0, lengths, lags)
    else:
        pairs = np.zeros((lag_y + 1, 2 * lag_x + 1), np.float32)
        gap_rows, gap_columns = np.divmod(np.flatnonzero(missing), columns)
        _count_pairs(gap_rows, gap_columns, rows, columns, pairs)
    pairs[pairs < max(0.5, 0.01 * pairs[0, lag_x])] = np.nan
    return pairs


@kernel
def _count_pairs(
    gap_rows: Indices, gap_columns: Indices, rows: int, columns: int, pairs: Floats
) -> None:
    """Take from all pairs those that start or end in a gap. With few gaps, this beats an FFT.

    The gaps are in the order of their rows, and `pairs` starts as zeros.
    """
    lag_y = pairs.shape[0] - 1
    lag_x = pairs.shape[1] // 2
    # A gap spoils one pair at each lag within two rectangles, which both start at the first row.
    # Mark where those begin and end in their last row, and add the marks up.
    for gap in range(len(gap_rows)):
        for flip in range(2):
            below = gap_rows[gap] if flip else rows - 1 - gap_rows[gap]
            right = gap_columns[gap] if flip else columns - 1 - gap_columns[gap]
            left = columns - 1 - right
            pairs[min(below, lag_y), max(lag_x - left, 0)] += 1
            if right < lag_x:
                pairs[min(below, lag_y), lag_x + right + 1] -= 1
    for y in range(lag_y - 1, -1, -1):
        for x in range(pairs.shape[1]):
            pairs[y, x] += pairs[y + 1, x]
    for y in range(lag_y + 1):
        spoiled = 0.0
        for x in range(pairs.shape[1]):
            spoiled += pairs[y, x]
            pairs[y, x] = (rows - y) * (columns - abs(x - lag_x)) - spoiled
    # A pair of two gaps has been taken away twice.
    first = 0
    for gap in range(len(gap_rows)):
        if gap_rows[gap] != gap_rows[first]:
            first = gap
        for other in range(first, len(gap_rows)):
            y = gap_rows[other] - gap_rows[gap]
            x = gap_columns[other] - gap_columns[gap]
            if y > lag_y:
                break
            if abs(x) <= lag_x:
                pairs[y, lag_x + x] += 1


def _correlate(values: np.ndarray, mean: float, lengths: Lags, lags: Lags) -> Floats:
    """Sums of products at lags [0 … y, -x … x].

    Lines go through in blocks that fit the cache, and neither padding nor unused lags are stored.
    """
    length_y, length_x = lengths
    lag_y, lag_x = lags
    by_kx = np.empty((length_x // 2 + 1, len(values)), np.complex64)
    padded = np.zeros((_LINES_AT_ONCE, length_x), np.float32)
    for start in range(0, len(values), _LINES_AT_ONCE):
        block = values[start : start + _LINES_AT_ONCE]
        centred = padded[: len(block), : block.shape[1]]
        np.subtract(block, np.asarray(mean, np.result_type(block, np.float32)), out=centred)
        _zero_gaps(padded)
        by_kx[:, start : start + len(block)] = fft.rfft(padded[: len(block)]).T
    power = np.empty((_LINES_AT_ONCE, length_y), np.float32)
    by_lag = np.empty((lag_y + 1, len(by_kx)), np.complex64)
    for start in range(0, len(by_kx), _LINES_AT_ONCE):
        lines = slice(start, start + _LINES_AT_ONCE)
        spectrum = fft.fft(by_kx[lines], n=length_y)
        _square(spectrum, power[: len(spectrum)])
        by_lag[:, lines] = fft.ihfft(power[: len(spectrum)])[:, : lag_y + 1].T
    del by_kx
    products = fft.irfft(by_lag, n=length_x, overwrite_x=True)
    return np.hstack([products[:, length_x - lag_x :], products[:, : lag_x + 1]])


@kernel
def _zero_gaps(block: Floats) -> None:
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            value = block[row, column]
            block[row, column] = value if value == value else 0


@kernel
def _square(spectrum: np.ndarray, power: Floats) -> None:
    for row in range(power.shape[0]):
        for column in range(power.shape[1]):
            value = spectrum[row, column]
            power[row, column] = value.real * value.real + value.imag * value.imag


@kernel
def _first_falls(acf: Floats, threshold: float, dy: float, dx: float, decays: Floats) -> None:
    """Walk out along each ray in half-pixel steps, and interpolate between the lags."""
    lag_y = acf.shape[0] - 1
    lag_x = acf.shape[1] // 2
    for ray in range(len(decays)):
        angle = math.pi * ray / len(decays)
        per_um_y = math.sin(angle) / dy
        per_um_x = math.cos(angle) / dx
        step_um = 0.5 / max(per_um_y, abs(per_um_x))
        before = acf[0, lag_x]
        distance_um = step_um
        while distance_um * per_um_y <= lag_y and distance_um * abs(per_um_x) <= lag_x:
            y = distance_um * per_um_y
            x = lag_x + distance_um * per_um_x
            r = min(int(y), lag_y - 1)
            c = min(int(x), 2 * lag_x - 1)
            near = acf[r, c] + (x - c) * (acf[r, c + 1] - acf[r, c])
            far = acf[r + 1, c] + (x - c) * (acf[r + 1, c + 1] - acf[r + 1, c])
            value = near + (y - r) * (far - near)
            if not value > threshold:  # a lag with too few pairs is NaN, and so is its decay
                decays[ray] = distance_um - step_um * (threshold - value) / (before - value)
                break
            before = value
            distance_um = distance_um + step_um
