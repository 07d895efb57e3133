"""What the Zygo formats share."""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import HeightMap

_MISSING_PHASE = 2147483640
_COUNTS_PER_FRINGE = {0: 4096, 1: 32768, 2: 131072}


def fringe_um(scale: float, wavelength_m: float, obliquity: float) -> float:
    length_um = scale * wavelength_m * obliquity * 1e6
    if not 1e-6 < abs(length_um) < 1e6:
        raise InputError(
            f"has no usable height scale: wavelength {wavelength_m:g} m, "
            f"scale factor {scale:g}, obliquity {obliquity:g}"
        )
    return length_um


def from_phase(
    phase: NDArray[np.integer], fringe_um: float, resolution: int, pitch_m: float
) -> HeightMap:
    if resolution not in _COUNTS_PER_FRINGE:
        raise InputError(f"has an unknown phase resolution code, {resolution}")
    refuse_zero_tail(phase)
    heights_um = phase * (fringe_um / _COUNTS_PER_FRINGE[resolution])
    heights_um[phase >= _MISSING_PHASE] = np.nan
    return HeightMap(heights_um, (pitch_m * 1e6, pitch_m * 1e6) if pitch_m else None)


def refuse_zero_tail(values: np.ndarray) -> None:
    """A copy that reserves its length first reads without error, as zeros. No instrument does."""
    if not values[-1].any():
        raise UnfinishedFile("unfinished: its last row of heights is all zeros, as in a cut copy")
