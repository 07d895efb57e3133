"""The Gaussian filter of ISO 16610-61, applied by its exact gain in the cosine domain.

A cosine transform mirrors the map at its edges, as MountainsMap does, and one forward transform
serves every band. A sampled kernel would be wrong for cutoffs of a few pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.fourier import fft

_NEGLIGIBLE_GAIN = 1e-8
_REACH = 0.75  # in cutoffs; the weights beyond it sum to under 1e-4
_ROWS_AT_ONCE = 128


def gaussian_gain(cycles_per_px: Floats, cutoff_px: float) -> Floats:
    """The share of a wave's amplitude that the low-pass keeps: one half at the cutoff."""
    return np.exp2(-((cutoff_px * cycles_per_px) ** 2))


@dataclass(frozen=True, slots=True)
class Passband:
    """The cutoffs of one band: any number of low-pass filters, and at most one high-pass."""

    lowpasses_um: tuple[float, ...] = ()
    highpass_um: float | None = None

    @property
    def longest_um(self) -> float:
        """The longest cutoff, or 0 for a band without filters."""
        return max((*self.lowpasses_um, self.highpass_um or 0))


class GaussianBank:
    """Passbands of one map without gaps. Safe to use from several threads."""

    def __init__(
        self, heights: Floats, pitch_um: tuple[float, float], bands: Sequence[Passband]
    ) -> None:
        self._shape = heights.shape
        self._pitch_um = pitch_um
        # A side whose length is slow to transform is extended by its mirror image, further than
        # the filter reaches. Short cutoffs need a short extension, and long ones need few
        # coefficients, so each of the two groups gets its own transform.
        side_um = min(n * step for n, step in zip(heights.shape, pitch_um, strict=True))
        limit_um = side_um / 12 / _REACH if self._lengths(1) != heights.shape else math.inf
        self._spectra: dict[Passband, tuple[tuple[int, ...], Floats]] = {}
        for is_long in (False, True):
            group = [band for band in bands if (band.longest_um > limit_um) == is_long]
            if group:
                lengths = self._lengths(max(band.longest_um for band in group))
                needed = [[gain.shape[1] for gain in self._gains(band, lengths)] for band in group]
                kept = np.max(needed, axis=0)
                spectrum = _transform(heights, lengths, kept.tolist())
                self._spectra |= dict.fromkeys(group, (lengths, spectrum))

    def filtered(self, band: Passband, clip_px: int = 0) -> Floats:
        """Return one of the bank's bands, less `clip_px` points at each edge."""
        lengths, spectrum = self._spectra[band]
        along_y, along_x = self._gains(band, lengths)
        passed = np.empty((along_y.shape[1], along_x.shape[1]), np.float32)
        _apply_gains(spectrum, along_y, along_x, passed)
        rows, columns = (slice(clip_px, n - clip_px) for n in self._shape)
        passed = fft.idct(passed, n=lengths[0], axis=0, overwrite_x=True)[rows]
        result = np.empty((len(passed), columns.stop - columns.start), np.float32)
        for start in range(0, len(passed), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            result[block] = fft.idct(passed[block], n=lengths[1], overwrite_x=True)[:, columns]
        return result

    def _lengths(self, cutoff_um: float) -> tuple[int, ...]:
        """The length of the transform along each axis, for cutoffs up to this one."""
        lengths = []
        for n, step in zip(self._shape, self._pitch_um, strict=True):
            margin = max(32, math.ceil(_REACH * cutoff_um / step))
            as_it_is = fft.next_fast_len(n) == n or margin > n or n < 256
            lengths.append(n if as_it_is else fft.next_fast_len(n + margin, real=True))
        return tuple(lengths)

    def _gains(self, band: Passband, lengths: tuple[int, ...]) -> list[NDArray[np.float32]]:
        """Per axis, the gain of the low-passes and of the low-pass that the high-pass removes."""
        gains = []
        for n, step in zip(lengths, self._pitch_um, strict=True):
            frequency = np.arange(n) / (2 * n)
            gain = np.stack([np.ones(n), np.zeros(n)])
            for cutoff_um in band.lowpasses_um:
                gain[0] *= gaussian_gain(frequency, cutoff_um / step)
            if band.highpass_um:
                gain[1] = gaussian_gain(frequency, band.highpass_um / step)
            gain[gain < _NEGLIGIBLE_GAIN] = 0  # denormal numbers are slow
            gains.append(gain[:, : np.count_nonzero(gain[0])].astype(np.float32, order="C"))
        return gains


def _transform(heights: Floats, lengths: tuple[int, ...], kept: Sequence[int]) -> Floats:
    rows, columns = heights.shape
    spectrum = np.empty((lengths[0], kept[1]), np.float32)
    for start in range(0, rows, _ROWS_AT_ONCE):
        block = heights[start : start + _ROWS_AT_ONCE]
        block = np.pad(block, ((0, 0), (0, lengths[1] - columns)), mode="symmetric")
        spectrum[start : start + len(block)] = fft.dct(block, overwrite_x=True)[:, : kept[1]]
    mirrored = np.pad(np.arange(rows), (0, lengths[0] - rows), mode="symmetric")[rows:]
    spectrum[rows:] = spectrum[mirrored]
    return np.asarray(fft.dct(spectrum, axis=0, overwrite_x=True)[: kept[0]])


@kernel
def _apply_gains(spectrum: Floats, along_y: Floats, along_x: Floats, passed: Floats) -> None:
    for row in range(passed.shape[0]):
        low = along_y[0, row]
        both = along_y[0, row] * along_y[1, row]
        for column in range(passed.shape[1]):
            gain = along_x[0, column] * (low - both * along_x[1, column])
            passed[row, column] = spectrum[row, column] * gain
