"""Zygo's two text formats. Each has fourteen header lines, and then blocks that end in `#`.

ASCII (.asc) has a block of intensities and a block of phase counts. XYZ (.xyz) has one block, with
a line for each point: its column, its row, and its height in µm or the words "No Data".
"""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.zygo import fringe_height_um, from_phase, square_pitch_um
from surfgrade.analysis.surfaces import HeightMap, check_shape

_HEADER_LINES = 14
_TITLE = re.compile(rb"(?i)Zygo (ASCII Data File - Format 2|XYZ Data File - Format 1)\s*$")


@dataclass(frozen=True, slots=True, kw_only=True)
class _Header:
    origin: tuple[int, int]  # (row, column) of the map within the camera's frame
    shape: tuple[int, int]
    scale: float
    wavelength_m: float
    obliquity: float
    pitch_m: float
    resolution: int


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read ASCII format 2 or XYZ format 1."""
    with path.open("rb") as file:
        lines = [file.readline(1024) for _ in range(_HEADER_LINES)]
        title = _TITLE.search(lines[0])
        if not title and lines[0].endswith(b"\n"):
            raise UnknownFormat(
                "is a Zygo text format other than ASCII format 2 or XYZ format 1: export .datx"
            )
        if not title or not lines[-1].endswith(b"\n"):
            raise UnfinishedFile("truncated: the file ends within its header")
        header = _parse_header(lines)
        check_shape(header.shape)
        body = file.read()
    if title[1].upper().startswith(b"XYZ"):
        return _from_points(_closed_block(body, 1), header)
    return _from_counts(_closed_block(body, 2), header)


def _parse_header(lines: list[bytes]) -> _Header:
    try:
        left, top, columns, rows = map(int, lines[3].split())
        _, scale, wavelength_m, _, obliquity, _, pitch_m = map(float, lines[7].split()[:7])
        resolution = int(lines[10].split()[0])
    except (ValueError, IndexError) as error:
        raise InputError(f"damaged header, in line 4, 8 or 11: {error}") from error
    return _Header(
        origin=(top, left),
        shape=(rows, columns),
        scale=scale,
        wavelength_m=wavelength_m,
        obliquity=obliquity,
        pitch_m=pitch_m,
        resolution=resolution,
    )


def _closed_block(body: bytes, number: int) -> bytes:
    blocks = body.split(b"#", number + 1)
    if len(blocks) < number + 2:
        raise UnfinishedFile("truncated: the heights have no closing #")
    return blocks[number]


def _from_counts(block: bytes, header: _Header) -> HeightMap:
    try:
        phase = np.fromstring(block, np.int64, sep=" ")
    except ValueError as error:
        raise InputError("damaged: not all of its heights are whole numbers") from error
    rows, columns = header.shape
    if len(phase) != rows * columns:
        raise InputError(f"damaged: it has {len(phase)} heights, not {rows} × {columns}")
    return from_phase(
        phase.reshape(header.shape),
        fringe_um=fringe_height_um(header.scale, header.wavelength_m, header.obliquity),
        resolution=header.resolution,
        pitch_m=header.pitch_m,
    )


def _from_points(block: bytes, header: _Header) -> HeightMap:
    if not block.strip():
        raise InputError("holds no points")
    try:
        text = io.BytesIO(block.lower().replace(b"no data", b"nan"))
        columns, rows, z_um = np.loadtxt(text, ndmin=2, unpack=True)
    except ValueError as error:
        raise InputError(f"damaged: a line is not a column, row and height: {error}") from error
    places = np.column_stack([rows, columns])
    if (places >= header.origin).all():  # points are counted in the camera's frame, or from 0
        places -= header.origin
    if not ((places >= 0) & (places < header.shape) & (places % 1 == 0)).all():
        raise InputError("damaged: a point lies outside the grid that its header states")
    heights_um = np.full(header.shape, np.nan)
    heights_um[*places.astype(np.intp).T] = z_um
    return HeightMap(heights_um, square_pitch_um(header.pitch_m))
