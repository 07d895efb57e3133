"""Zygo MetroPro .dat, formats 1 to 3: a big-endian header, intensity frames, then int32 phase."""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.zygo import fringe_um, from_phase
from surfgrade.analysis.surfaces import HeightMap, check_shape

_SHORTEST_HEADER = 834


def read(path: Path) -> HeightMap:
    with path.open("rb") as file:
        header = file.read(_SHORTEST_HEADER)
        if len(header) < _SHORTEST_HEADER:
            raise UnfinishedFile(f"truncated: the file ends after {len(header)} bytes of header")
        (header_bytes,) = struct.unpack_from(">I", header, 6)
        intensity_bytes, columns, rows, phase_bytes = struct.unpack_from(">I4xHHI", header, 60)
        scale, wavelength_m, obliquity, pitch_m = struct.unpack_from(">ff4xf4xf", header, 164)
        (resolution,) = struct.unpack_from(">h", header, 218)
        check_shape((rows, columns))
        if header_bytes < _SHORTEST_HEADER or phase_bytes != 4 * rows * columns:
            raise InputError(
                f"damaged: a header of {header_bytes} bytes announces {phase_bytes} bytes "
                f"for {rows} × {columns} heights"
            )
        start, size = header_bytes + intensity_bytes, path.stat().st_size
        if size < start + phase_bytes:
            raise UnfinishedFile(f"truncated: {size} of {start + phase_bytes} bytes are there")
        file.seek(start)
        phase = np.fromfile(file, ">i4", rows * columns).reshape(rows, columns)
    return from_phase(phase, fringe_um(scale, wavelength_m, obliquity), resolution, pitch_m)
