"""SDF (ISO 25178-71), text and binary, through the library sdfio."""

import re
import struct
from pathlib import Path

import numpy as np
import sdfio

from surfgrade.analysis.errors import library_errors
from surfgrade.analysis.formats.checks import check_size, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.libraries import silence_libraries
from surfgrade.analysis.formats.marks import (
    NOMINAL_SCALE_MARK,
    comment_for,
    marked_resolution_um,
    marks_of,
)
from surfgrade.analysis.surfaces import SIMULATED_MARK, HeightMap, Profile


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read an SDF file. All its lengths are in metres."""
    silence_libraries()
    with library_errors("SDF"):
        _check_stated_shape(path)
        file = sdfio.read(path)
    pitch_um = (file.header.y_scale * 1e6, file.header.x_scale * 1e6)
    trailer = str(file.trailer)
    if len(file.data) == 1:
        profile = Profile(file.data[0] * 1e6, pitch_um[1] or None, SIMULATED_MARK in trailer)
        return with_plausible_scale(profile)
    surface = HeightMap(
        file.data * 1e6,
        pitch_um if all(pitch_um) else None,
        simulated=SIMULATED_MARK in trailer,
        nominal_scale=NOMINAL_SCALE_MARK in trailer,
        resolution_um=marked_resolution_um(trailer),
    )
    return with_plausible_scale(surface)


def write(path: Path, surface: HeightMap) -> None:
    """Write binary SDF in its first revision, which more programs can read than the second."""
    dy, dx = surface.known_pitch_um()
    sdfio.write(
        path,
        np.multiply(surface.heights_um, 1e-6, dtype=np.float64),
        x_scale=dx / 1e6,
        y_scale=dy / 1e6,
        metadata=sdfio.Metadata(sdfio.Revision("ISO-1.0"), "surfgrade"),
        trailer=f"Origin = {comment_for(surface)}\r\n" if marks_of(surface) else "",
    )


def _check_stated_shape(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(4096)
    if head[:1] in b"bB":
        layout = "<II" if head[5:8] == b"2.0" else "<HH"
        columns, rows = struct.unpack_from(layout, head, 42)
        check_size((rows, columns))
        return
    sizes = re.findall(rb"(?i)Num(?:Points|Profiles)\s*=\s*(\d{1,18})", head)
    if len(sizes) == 2:
        check_size((int(sizes[1]), int(sizes[0])))
