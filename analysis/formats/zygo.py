"""What the Zygo formats share: heights are stored as the phase of the light, in fringes."""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import HeightMap

_MISSING_PHASE = 2147483640
_COUNTS_PER_FRINGE = {0: 4096, 1: 32768, 2: 131072}  # by the header's resolution code


def fringe_height_um(scale: float, wavelength_m: float, obliquity: float) -> float:
    """Return the height that one fringe stands for."""
    height_um = scale * wavelength_m * obliquity * 1e6
    if not 1e-6 < abs(height_um) < 1e6:
        raise InputError(
            f"has no usable height scale: wavelength {wavelength_m:g} m, "
            f"scale factor {scale:g}, obliquity {obliquity:g}"
        )
    return height_um


def square_pitch_um(pitch_m: float) -> tuple[float, float] | None:
    """Return (dy, dx). An instrument without lateral calibration stores a pitch of 0."""
    return (pitch_m * 1e6, pitch_m * 1e6) if pitch_m else None


def from_phase(
    phase: NDArray[np.integer], *, fringe_um: float, resolution: int, pitch_m: float
) -> HeightMap:
    """Turn counts of phase into a height map."""
    if resolution not in _COUNTS_PER_FRINGE:
        raise InputError(f"has an unknown phase resolution code, {resolution}")
    refuse_zero_last_row(phase)
    heights_um = phase * (fringe_um / _COUNTS_PER_FRINGE[resolution])
    heights_um[phase >= _MISSING_PHASE] = np.nan
    return HeightMap(heights_um, square_pitch_um(pitch_m))


def refuse_zero_last_row(values: np.ndarray) -> None:
    """Refuse a file whose space was reserved, but not yet filled.

    Such a file reads without error, and ends in zeros. No instrument measures a row of zeros.
    """
    if not values[-1].any():
        raise UnfinishedFile("unfinished: its last row of heights is all zeros, as in a cut copy")
