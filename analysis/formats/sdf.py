"""SDF (ISO 25178-71), text and binary, through sdfio."""

import re
import struct
from pathlib import Path

import numpy as np
import sdfio

from surfgrade.analysis.errors import library_errors
from surfgrade.analysis.surfaces import SIMULATED_MARK, HeightMap, check_shape


def read(path: Path) -> HeightMap:
    with library_errors("SDF"):
        _check_claim(path)
        file = sdfio.read(path)
    header, simulated = file.header, SIMULATED_MARK in str(file.trailer)
    pitch_um = (header.y_scale * 1e6, header.x_scale * 1e6)
    return HeightMap(file.data * 1e6, pitch_um if all(pitch_um) else None, simulated)


def write(path: Path, surface: HeightMap) -> None:
    dy, dx = surface.known_pitch_um()
    sdfio.write(
        path,
        np.multiply(surface.heights_um, 1e-6, dtype=np.float64),
        x_scale=dx / 1e6,
        y_scale=dy / 1e6,
        metadata=sdfio.Metadata(sdfio.Revision("ISO-1.0"), "surfgrade"),  # which more programs read
        trailer=f"Origin = {SIMULATED_MARK}\r\n" * surface.simulated,
    )


def _check_claim(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(4096)
    if head[:1] in b"bB":
        check_shape(struct.unpack_from("<II" if head[5:8] == b"2.0" else "<HH", head, 42)[::-1])
    elif len(sizes := re.findall(rb"(?i)Num(?:Points|Profiles)\s*=\s*(\d{1,18})", head)) == 2:
        check_shape((int(sizes[1]), int(sizes[0])))
