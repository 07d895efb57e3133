"""Random surfaces with a chosen spectrum."""

from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from scipy import fft
else:
    fft = lazy_module("scipy.fft")

Field = NDArray[np.float32]
"""Values on a grid, in single precision."""


class Stream(IntEnum):
    """Each part of a scene has its own stream of random numbers, so none depends on another."""

    REPOSE = 0
    POWDER = 1
    SCANNER = 2
    LUMPS = 3
    SPECKS = 4
    COLOUR_GRAIN = 5
    FACETS = 6
    WAVE = 7
    STRAY_LUMPS = 8
    DUST = 9
    SMUDGE = 10


def random_field(
    rng: np.random.Generator,
    shape: tuple[int, int],
    pitch: float,
    amplitude: Callable[[Field, Field], Field],
) -> Field:
    """Gaussian heights whose power spectral density is amplitude(fy, fx)²; f in cycles per unit."""
    fy = fft.fftfreq(shape[0], pitch).astype(np.float32)[:, None]
    fx = fft.rfftfreq(shape[1], pitch).astype(np.float32)
    white = fft.rfft2(rng.standard_normal(shape, np.float32))
    return np.asarray(fft.irfft2(white * amplitude(fy, fx), shape) / pitch, np.float32)


def ring_density(frequency: Field, wavelength: float, rms: float, octaves: float = 0.7) -> Field:
    """An isotropic density of that RMS, spread log-normally about one wavelength."""
    width = octaves * float(np.log(2))
    frequency = np.maximum(frequency, np.float32(1e-3 / wavelength))
    bell = np.exp(-0.5 * np.minimum((np.log(frequency * wavelength) / width) ** 2, 100))
    return np.asarray(rms**2 * bell / (frequency**2 * (2 * np.pi) ** 1.5 * width), np.float32)
