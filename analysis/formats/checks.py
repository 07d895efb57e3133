"""Checks that several readers make before they trust a file."""

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import HeightMap

_MAX_SIDE_UM = 6e6
_MAX_HEIGHT_RANGE_IN_SIDES = 10
_MIN_POINTS_TO_JUDGE_RANGE = 100  # the standards' own examples are a few arbitrary numbers
_ADVICE = "Its units may be stored or read wrongly: export it again in another format"


def check_length(size: int, expected: int) -> None:
    """Raise UnfinishedFile if a file has fewer bytes than its header announces."""
    if size < expected:
        raise UnfinishedFile(f"truncated: {size} of {expected} bytes are there")


def with_plausible_scale(surface: HeightMap) -> HeightMap:
    """Return the map, or refuse it if no surface instrument could have measured it.

    Programs disagree about the units of several formats, by factors of a thousand or a million.
    """
    if surface.pitch_um is None:
        return surface
    pitch_um = max(surface.pitch_um)
    side_um = float(np.multiply(surface.heights_um.shape, surface.pitch_um).max())
    if side_um > _MAX_SIDE_UM:
        raise InputError(
            f"a pitch of {pitch_um:.6g} µm, for a field {side_um / 1e3:.4g} mm wide, "
            f"is not plausible. {_ADVICE}"
        )
    if surface.heights_um.size < _MIN_POINTS_TO_JUDGE_RANGE:
        return surface
    highest = np.fmax.reduce(surface.heights_um, axis=None)
    lowest = np.fmin.reduce(surface.heights_um, axis=None)
    if highest - lowest > _MAX_HEIGHT_RANGE_IN_SIDES * side_um:
        raise InputError(
            f"a height range of {highest - lowest:.4g} µm, in a field {side_um:.4g} µm wide, "
            f"is not plausible. {_ADVICE}"
        )
    return surface
