"""Zygo ASCII, format 2: fourteen header lines, then intensity and phase, each closed by `#`."""

import re
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.zygo import fringe_um, from_phase
from surfgrade.analysis.surfaces import HeightMap, check_shape


def read(path: Path) -> HeightMap:
    with path.open("rb") as file:
        header = [file.readline(1024) for _ in range(14)]
        if not re.search(rb"(?i)Zygo ASCII Data File - Format 2\s*$", header[0]):
            raise InputError("is a Zygo text format other than ASCII format 2: export .datx")
        if not header[-1].endswith(b"\n"):
            raise UnfinishedFile("truncated: the file ends within its header")
        try:
            _, _, columns, rows = map(int, header[3].split())
            _, scale, wavelength_m, _, obliquity, _, pitch_m = map(float, header[7].split()[:7])
            resolution = int(header[10].split()[0])
        except (ValueError, IndexError) as error:
            raise InputError(f"damaged header, in line 4, 8 or 11: {error}") from error
        check_shape((rows, columns))
        blocks = file.read().split(b"#", 3)
    if len(blocks) < 4:
        raise UnfinishedFile("truncated: the heights have no closing #")
    try:
        phase = np.fromstring(blocks[2], np.int64, sep=" ")
    except ValueError as error:
        raise InputError("damaged: not all of its heights are whole numbers") from error
    if len(phase) != rows * columns:
        raise InputError(f"damaged: it has {len(phase)} heights, not {rows} × {columns}")
    length_um = fringe_um(scale, wavelength_m, obliquity)
    return from_phase(phase.reshape(rows, columns), length_um, resolution, pitch_m)
