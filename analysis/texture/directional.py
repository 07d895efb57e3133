"""How a surface's power and correlation depend on direction, as a report draws them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.surfaces.gaps import bridge
from surfgrade.analysis.texture.correlation import autocorrelation, lags_needed
from surfgrade.analysis.texture.direction import hann
from surfgrade.analysis.texture.fourier import fft

_MOST_LINES = 512
_MOST_SIDE = 1024
_MOST_LAGS = 96
_LEAST_LAGS = 8


@dataclass(frozen=True, slots=True, eq=False)
class LinePsd:
    """The mean one-sided PSD of a map's lines. Its integral over f is the lines' variance."""

    frequency_per_um: Floats
    density_um3: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Correlation:
    """The autocorrelation around lag 0, where it is 1. The first row has the most negative y."""

    values: Floats
    reach_um: tuple[float, float]  # the longest lags (y, x)


@dataclass(frozen=True, slots=True, eq=False)
class Directionality:
    """The spectra and the autocorrelation of one band."""

    along_x: LinePsd
    along_y: LinePsd
    amplitude_by_direction: Floats  # summed along the ray at each degree of Std, from 0 to 179
    correlation: Correlation


def directionality(
    heights_um: Floats, mean: float, pitch_um: tuple[float, float]
) -> Directionality:
    """Analyse a band. Of a large map, only as many points are used as a picture can show."""
    correlation = _correlation(heights_um, mean, pitch_um)
    filled = (heights_um - mean).astype(np.float32, copy=False)
    bridge(filled)
    return Directionality(
        along_x=_line_psd(filled, pitch_um[1]),
        along_y=_line_psd(filled.T, pitch_um[0]),
        amplitude_by_direction=_amplitude_by_direction(_middle(filled), pitch_um),
        correlation=correlation,
    )


def _line_psd(heights: Floats, pitch_um: float) -> LinePsd:
    lines = heights[:: -(-len(heights) // _MOST_LINES)]
    window = hann(lines.shape[1])
    spectra = fft.rfft((lines - lines.mean(axis=1, keepdims=True)) * window)
    power = np.mean(np.abs(spectra) ** 2, axis=0, dtype=np.float64)
    density = np.asarray(2 * power * pitch_um / float(window @ window))
    return LinePsd(fft.rfftfreq(len(window), pitch_um)[1:], density[1:])


def _amplitude_by_direction(heights: Floats, pitch_um: tuple[float, float]) -> Floats:
    rows, columns = heights.shape
    amplitude = np.abs(fft.rfft2(heights * hann(rows)[:, None] * hann(columns)))
    extent_um = (rows * pitch_um[0], columns * pitch_um[1])
    frequency = np.arange(1 / min(extent_um), 0.5 / max(pitch_um), 1 / max(extent_um))
    angle = np.radians(np.arange(180))[:, None]
    # Only half of the spectrum is stored, so a ray to the left is taken in the opposite direction.
    side = np.where(np.cos(angle) < 0, -1, 1)
    y = -side * np.sin(angle) * frequency * extent_um[0] % rows
    x = side * np.cos(angle) * frequency * extent_um[1]
    rays = ndimage.map_coordinates(amplitude, [y, x], order=1, mode="grid-wrap")
    return np.asarray(rays.sum(axis=1, dtype=np.float64))


def _correlation(heights: Floats, mean: float, pitch_um: tuple[float, float]) -> Correlation:
    """The lags reach about three times as far as the slowest decay."""
    wanted = [
        min(max(2 * needed, _LEAST_LAGS), side // 2)
        for needed, side in zip(lags_needed(heights, mean, pitch_um), heights.shape, strict=True)
    ]
    step_y, step_x = (-(-lags // _MOST_LAGS) for lags in wanted)
    lag_y = wanted[0] // step_y
    lag_x = wanted[1] // step_x
    half = autocorrelation(_middle(heights[::step_y, ::step_x]), mean, (lag_y, lag_x))
    values = np.vstack([half[:0:-1, ::-1], half])
    at_zero = half[0, lag_x]
    return Correlation(
        values / at_zero if at_zero > 0 else np.full_like(values, np.nan),
        (lag_y * step_y * pitch_um[0], lag_x * step_x * pitch_um[1]),
    )


def _middle(heights: Floats) -> Floats:
    row, column = (max(side - _MOST_SIDE, 0) // 2 for side in heights.shape)
    return heights[row : row + _MOST_SIDE, column : column + _MOST_SIDE]
