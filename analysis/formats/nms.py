"""NanoFocus NMS: a header of fixed size, and then uint16 heights. It has no public specification.

The pitch is in nm, as surfalize reads it. SurfaceTopography takes it for mm, which makes the field
of a confocal microscope hundreds of metres wide.
"""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.formats.checks import check_length, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import HeightMap, check_shape

_HEADER_BYTES = 3468
_COUNTS_IN_RANGE = 2**16 - 2
_MISSING = 0


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the heights. An intensity image may follow them, and is not read."""
    data = path.read_bytes()
    check_length(len(data), _HEADER_BYTES)
    lowest_um, highest_um = struct.unpack_from("<dd", data, 16)
    columns, rows, dx_nm, dy_nm = struct.unpack_from("<IIdd", data, 1368)
    check_shape((rows, columns))
    check_length(len(data), _HEADER_BYTES + 2 * rows * columns)
    counts = np.frombuffer(data, "<u2", rows * columns, _HEADER_BYTES).reshape(rows, columns)
    heights_um = lowest_um + counts * ((highest_um - lowest_um) / _COUNTS_IN_RANGE)
    heights_um[counts == _MISSING] = np.nan
    return with_plausible_scale(HeightMap(heights_um, (dy_nm / 1e3, dx_nm / 1e3)))
