"""Checks that several readers make before they trust a file."""

import zipfile
from pathlib import Path
from typing import TypeVar

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import HeightMap, Profile, check_shape
from surfgrade.analysis.surfaces.height_map import is_one_line
from surfgrade.analysis.surfaces.profile import check_point_count

Heights = TypeVar("Heights", HeightMap, Profile)

_MAX_SIDE_UM = 6e6
_MAX_HEIGHT_RANGE_IN_SIDES = 10
_MIN_POINTS_TO_JUDGE_RANGE = 100  # the standards' own examples are a few arbitrary numbers
_MOST_WORKBOOK_MIB = 256
_ADVICE = "Its units may be stored or read wrongly: export it again in another format"


def check_length(size: int, expected: int) -> None:
    """Raise UnfinishedFile if a file has fewer bytes than its header announces."""
    if size < expected:
        raise UnfinishedFile(f"truncated: {size} of {expected} bytes are there")


def check_workbook_size(path: Path) -> None:
    """Refuse a workbook that unpacks to more than can be read in reasonable time and memory."""
    with zipfile.ZipFile(path) as archive:
        unpacked_mib = sum(member.file_size for member in archive.infolist()) / (1 << 20)
    if unpacked_mib > _MOST_WORKBOOK_MIB:
        raise InputError(
            f"unpacks to {unpacked_mib:.0f} MiB, and the limit for a workbook is "
            f"{_MOST_WORKBOOK_MIB} MiB: save it as CSV"
        )


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse a stated shape that is neither a height map nor a profile, or is too large."""
    if is_one_line(shape):
        check_point_count(max(shape))
    else:
        check_shape(shape)


def with_plausible_scale(surface: Heights) -> Heights:
    """Return the map or profile, or refuse it if no surface instrument could have measured it.

    Programs disagree about the units of several formats, by factors of a thousand or a million.
    """
    if surface.pitch_um is None:
        return surface
    pitch_um = float(np.max(surface.pitch_um))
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
