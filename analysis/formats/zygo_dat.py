"""Zygo MetroPro .dat, formats 1 to 3: a big-endian header, intensity frames, then int32 phase."""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.checks import check_length
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.zygo import fringe_height_um, from_phase
from surfgrade.analysis.surfaces import HeightMap, check_shape

_MIN_HEADER_BYTES = 834


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the phase as heights, and skip the intensity frames."""
    with path.open("rb") as file:
        header = file.read(_MIN_HEADER_BYTES)
        if len(header) < _MIN_HEADER_BYTES:
            raise UnfinishedFile(f"truncated: the file ends after {len(header)} bytes of header")
        (header_bytes,) = struct.unpack_from(">I", header, 6)
        intensity_bytes, columns, rows, phase_bytes = struct.unpack_from(">I4xHHI", header, 60)
        scale, wavelength_m, obliquity, pitch_m = struct.unpack_from(">ff4xf4xf", header, 164)
        (resolution,) = struct.unpack_from(">h", header, 218)
        check_shape((rows, columns))
        if header_bytes < _MIN_HEADER_BYTES or phase_bytes != 4 * rows * columns:
            raise InputError(
                f"damaged: a header of {header_bytes} bytes announces {phase_bytes} bytes "
                f"for {rows} × {columns} heights"
            )
        phase_start = header_bytes + intensity_bytes
        check_length(path.stat().st_size, phase_start + phase_bytes)
        file.seek(phase_start)
        phase = np.fromfile(file, ">i4", rows * columns).reshape(rows, columns)
    fringe_um = fringe_height_um(scale, wavelength_m, obliquity)
    return from_phase(phase, fringe_um=fringe_um, resolution=resolution, pitch_m=pitch_m)
