"""The non-directional power spectral density: the areal one, averaged around each ring."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.surfaces.gaps import bridge
from surfgrade.analysis.texture.direction import hann
from surfgrade.analysis.texture.fourier import fft

_RINGS_PER_DECADE = 24


@dataclass(frozen=True, slots=True, eq=False)
class Psd:
    """A non-directional power spectral density. Sq² is the integral of 2π f × density over f."""

    frequency_per_um: NDArray[np.float64]
    density_um4: NDArray[np.float64]


def radial_psd(surface: HeightMap, recipe: Texture) -> Psd:
    """Return the spectrum after form and spike removal, unfiltered, under a Hann window."""
    pitch_um = surface.known_pitch_um()
    heights = level(surface.heights_um, recipe.form_degree, recipe.spike_sigma, np.float32)
    missing = np.isnan(heights)
    bridge(heights)
    return psd_of_filled(heights, missing, pitch_um)


def psd_of_filled(heights: Floats, missing: Mask, pitch_um: tuple[float, float]) -> Psd:
    """Return the spectrum of a levelled map whose gaps are filled. This overwrites `heights`."""
    dy, dx = pitch_um
    rows, columns = heights.shape
    along_y = hann(rows)
    along_x = hann(columns)
    # A filled single point has its normal share of the power, but a wide gap has almost none.
    counted = ~_wide(missing)
    energy = float(np.einsum("i,ij,j", along_y**2, counted, along_x**2, dtype=np.float64))
    heights *= along_y[:, None]
    heights *= along_x
    spectrum = fft.rfft2(heights, overwrite_x=True)
    lowest = 1 / min(rows * dy, columns * dx)
    highest = 0.5 / max(dy, dx)
    rings = max(1, int(_RINGS_PER_DECADE * np.log10(highest / lowest)) + 1)
    fy = fft.fftfreq(rows, dy)
    fx = fft.rfftfreq(columns, dx)
    sums = np.zeros((3, rings))
    _sum_rings(spectrum, fy, fx, lowest, highest, sums)
    count, frequency, power = sums[:, sums[0] > 0]
    return Psd(frequency / count, power / count * dy * dx / energy)


@exact_kernel
def _sum_rings(
    spectrum: np.ndarray, fy: Floats, fx: Floats, lowest: float, highest: float, sums: Floats
) -> None:
    """Add up each ring's number of points, their frequencies and their power."""
    for row in range(len(fy)):
        for column in range(len(fx)):
            frequency = math.sqrt(fy[row] ** 2 + fx[column] ** 2)
            if 0.999 * lowest <= frequency <= highest:
                ring = int(_RINGS_PER_DECADE * math.log10(frequency / lowest))
                ring = min(ring, sums.shape[1] - 1)
                count = 2.0 if column else 1.0  # half of the spectrum is not stored
                value = np.complex128(spectrum[row, column])
                sums[0, ring] += count
                sums[1, ring] += count * frequency
                sums[2, ring] += count * (value.real**2 + value.imag**2)


def _wide(missing: Mask) -> Mask:
    """The missing points whose neighbours in the row and column are missing too."""
    wide = missing.copy()
    wide[1:-1] &= missing[2:] & missing[:-2]
    wide[:, 1:-1] &= missing[:, 2:] & missing[:, :-2]
    return wide
