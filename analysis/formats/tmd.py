"""TrueMap TMD: a signature, a comment that ends in NUL, a short header, and float32 heights.

The file states no unit. Its lengths are in mm, as Gwyddion and SurfaceTopography read them.
"""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.checks import check_length, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.numbers import heights_um_from
from surfgrade.analysis.surfaces import MAX_POINTS, HeightMap, check_shape

_SIGNATURE_BYTES = 32
_USUAL_COMMENT_BYTES = 24
_HEADER = struct.Struct("<IIff8x")  # columns, rows, width, height, and two offsets
_MISSING = -1e10


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the heights, whatever the length of the comment."""
    data = path.read_bytes()
    start = _header_start(data)
    check_length(len(data), start + _HEADER.size)
    columns, rows, width_mm, height_mm = _HEADER.unpack_from(data, start)
    check_shape((rows, columns))
    check_length(len(data), start + _HEADER.size + 4 * rows * columns)
    if not (width_mm > 0 and height_mm > 0):
        raise InputError(f"its header states a field of {width_mm:g} × {height_mm:g} mm")
    heights_mm = np.frombuffer(data, "<f4", rows * columns, start + _HEADER.size)
    heights_mm = heights_mm.reshape(rows, columns).astype(np.float64)
    pitch_um = (1e3 * height_mm / rows, 1e3 * width_mm / columns)
    return with_plausible_scale(HeightMap(heights_um_from(heights_mm, 1e3, [_MISSING]), pitch_um))


def _header_start(data: bytes) -> int:
    """Some writers pad the comment to 24 bytes with NULs, or fill those bytes without a NUL."""
    after_nul = data.find(b"\0", _SIGNATURE_BYTES) + 1
    if not after_nul:
        raise UnfinishedFile("truncated: the file ends within its comment")
    after_padding = _SIGNATURE_BYTES + _USUAL_COMMENT_BYTES
    if len(data) >= after_padding + _HEADER.size:
        columns, rows, _, _ = _HEADER.unpack_from(data, after_padding)
        fits_exactly = len(data) == after_padding + _HEADER.size + 4 * rows * columns
        is_padded = after_nul < after_padding and not any(data[after_nul:after_padding])
        if rows * columns <= MAX_POINTS and (fits_exactly or is_padded):
            return after_padding
    return after_nul
