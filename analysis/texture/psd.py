"""The non-directional power spectral density: the areal one, averaged around each ring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.surfaces import HeightMap, Mask
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.surfaces.gaps import bridge
from surfgrade.analysis.texture.direction import hann

_RINGS_PER_DECADE = 24
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, slots=True, eq=False)
class Psd:
    """A non-directional power spectral density. Sq² is the integral of 2π f × density over f."""

    frequency_per_um: NDArray[np.float64]
    density_um4: NDArray[np.float64]


def radial_psd(surface: HeightMap, recipe: Texture) -> Psd:
    """Return the spectrum after form and spike removal, unfiltered, under a Hann window."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    heights = level(surface.heights_um, recipe.form_degree, recipe.spike_sigma, np.float32)
    along_y = hann(rows)
    along_x = hann(columns)
    missing = np.isnan(heights)
    bridge(heights)
    # A filled single point has its normal share of the power, but a wide gap has almost none.
    counted = ~_wide(missing)
    energy = float(np.einsum("i,ij,j", along_y**2, counted, along_x**2, dtype=np.float64))
    heights *= along_y[:, None]
    heights *= along_x
    spectrum = fft.rfft2(heights, overwrite_x=True)
    del heights
    lowest = 1 / min(rows * dy, columns * dx)
    highest = 0.5 / max(dy, dx)
    rings = max(1, int(_RINGS_PER_DECADE * np.log10(highest / lowest)) + 1)
    fy = fft.fftfreq(rows, dy)
    fx = fft.rfftfreq(columns, dx)
    sums = np.zeros((3, rings))
    multiplicity = np.where(fx > 0, 2.0, 1.0)  # the half of the spectrum that is not stored
    for start in range(0, rows, _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        frequency = np.sqrt(fy[block, None] ** 2 + fx**2)
        inside = (frequency >= 0.999 * lowest) & (frequency <= highest)
        frequency = frequency[inside]
        count = np.broadcast_to(multiplicity, inside.shape)[inside]
        ring = (_RINGS_PER_DECADE * np.log10(frequency / lowest)).astype(int).clip(0, rings - 1)
        power = np.abs(spectrum[block][inside]).astype(np.float64) ** 2
        sums += [np.bincount(ring, count * each, rings) for each in (1, frequency, power)]
    count, frequency, power = sums[:, sums[0] > 0]
    return Psd(frequency / count, power / count * dy * dx / energy)


def _wide(missing: Mask) -> Mask:
    """The missing points whose neighbours in the row and column are missing too."""
    wide = missing.copy()
    wide[1:-1] &= missing[2:] & missing[:-2]
    wide[:, 1:-1] &= missing[:, 2:] & missing[:, :-2]
    return wide
