"""Form removal and the Gaussian filter of ISO 16610-21, for one line of heights."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces.arrays import Floats
from surfgrade.analysis.texture.fourier import fft
from surfgrade.analysis.texture.gaussian import gaussian_gain

_MOST_DEGREE = 6
_LARGEST_HEIGHT_UM = 1e12
_NEGLIGIBLE_GAIN = 1e-12
_LEAST_MIRRORED_POINTS = 32


def without_form(heights: Floats, degree: int) -> Floats:
    """Return the heights less their least-squares polynomial, which only measured points decide."""
    if not 0 <= degree <= _MOST_DEGREE:
        raise InputError(f"the degree of a form must be from 0 to {_MOST_DEGREE}, not {degree}")
    is_measured = ~np.isnan(heights)
    measured = heights[is_measured].astype(np.float64, copy=False)
    if len(measured) < degree + 2:
        raise InputError(f"has {len(measured)} measured points, too few to measure")
    largest = np.abs(measured).max()
    if largest > _LARGEST_HEIGHT_UM:
        raise InputError("is damaged: its heights are too large to be lengths")
    terms = _orthonormal_terms(len(heights), degree)
    factors: Floats
    if len(measured) == len(heights):
        factors = terms @ measured
    else:
        factors = np.linalg.lstsq(terms.T[is_measured], measured)[0]
    levelled: Floats = heights - factors @ terms
    rounding = max(float(np.finfo(heights.dtype).eps), 1e-12) * largest
    if np.fmax.reduce(np.abs(levelled)) <= rounding:
        levelled *= 0  # the skewness and spacing of rounding errors would mean nothing
    return levelled


def band_passed(
    heights: Floats, pitch_um: float, short_um: float | None, long_um: float | None
) -> Floats:
    """Return the wavelengths between the cutoffs. Either cutoff may be None."""
    cutoffs_um = [cutoff for cutoff in (short_um, long_um) if cutoff is not None]
    length_um = len(heights) * pitch_um
    if not cutoffs_um or not all(0 < cutoff <= length_um for cutoff in cutoffs_um):
        raise InputError(f"give short_um or long_um, within the length of {length_um:.6g} µm")
    if short_um and long_um and short_um >= long_um:
        raise InputError("short_um must be less than long_um")
    primary, mean_line = primary_and_mean_line(heights, pitch_um, short_um, long_um)
    return primary if mean_line is None else primary - mean_line


def primary_and_mean_line(
    heights: Floats, pitch_um: float, short_um: float | None, long_um: float | None
) -> tuple[Floats, Floats | None]:
    """Return the heights low-passed at λs, and those again low-passed at λc if there is one.

    The ends are mirrored. A straight line bridges each gap, which is a gap again in the results.
    """
    longest_um = long_um or short_um
    is_missing = np.isnan(heights)
    if longest_um is None or is_missing.all():
        return heights, None
    count = len(heights)
    bridged = np.asarray(heights, np.float64)
    if is_missing.any():
        known = np.flatnonzero(~is_missing)
        bridged = np.interp(np.arange(count), known, heights[known])
    spectrum = fft.dct(_at_quick_length(bridged, longest_um / pitch_um))

    def inverse(coefficients: Floats) -> Floats:
        filtered: Floats = fft.idct(coefficients)[:count]
        filtered[is_missing] = np.nan
        return filtered

    primary = heights
    if short_um:
        spectrum *= _gains(len(spectrum), short_um / pitch_um)
        primary = inverse(spectrum)
    if not long_um:
        return primary, None
    return primary, inverse(spectrum * _gains(len(spectrum), long_um / pitch_um))


def _at_quick_length(heights: Floats, cutoff_px: float) -> Floats:
    """Extend a line that is slow to transform by its mirror image, beyond the filter's reach."""
    count = len(heights)
    if fft.next_fast_len(count, real=True) == count:
        return heights
    margin = max(_LEAST_MIRRORED_POINTS, math.ceil(min(cutoff_px, count)))
    added = fft.next_fast_len(count + margin, real=True) - count
    if added > count:
        return heights
    return np.concatenate([heights, heights[::-1][:added]])


@lru_cache(maxsize=4)
def _gains(count: int, cutoff_px: float) -> Floats:
    gains = gaussian_gain(np.arange(count) / (2 * count), cutoff_px)
    return np.where(gains < _NEGLIGIBLE_GAIN, 0, gains)  # denormal numbers are slow


@lru_cache(maxsize=2)
def _orthonormal_terms(count: int, degree: int) -> Floats:
    """One row for each term of the polynomial."""
    terms = np.linalg.qr(legendre.legvander(np.linspace(-1, 1, count), degree)).Q
    return np.ascontiguousarray(terms.T)
