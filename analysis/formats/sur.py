"""Digital Surf SUR, as MountainsMap and many instruments write it, plain or compressed.

A file is a series of objects. Each has a little-endian header of 512 bytes, a comment, a private
block, and then its points as 16-bit or 32-bit integers.
"""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats.channels import Channel, choose_height_channel
from surfgrade.analysis.formats.checks import check_length, check_size, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import HeightMap, Profile
from surfgrade.analysis.surfaces.height_map import PROFILE_CAUSE
from surfgrade.analysis.units import unit_length_um

_SIGNATURES = (b"DIGITAL SURF", b"DSCOMPRESSED")
_HEADER_BYTES = 512
_HEADER_FIELDS = {  # name: (type, offset)
    "signature": ("S12", 0),
    "objects": ("<u2", 14),
    "kind": ("<u2", 18),
    "has_missing": ("<u2", 86),
    "bits": ("<u2", 98),
    "lowest": ("<i4", 100),
    "columns": ("<u4", 108),
    "rows": ("<u4", 112),
    "x_step": ("<f4", 120),
    "y_step": ("<f4", 124),
    "z_step": ("<f4", 128),
    "z_name": ("S16", 164),
    "x_unit": ("S16", 180),
    "y_unit": ("S16", 196),
    "z_unit": ("S16", 212),
    "inversion": ("<u2", 290),
    "comment_bytes": ("<u2", 334),
    "private_bytes": ("<u2", 336),
}
_HEADER = np.dtype(_HEADER_FIELDS)  # type: ignore[call-overload]
_SEVERAL_PROFILES = (4, 7)  # a series of profiles, and one with layers
_SERIES_OF_SURFACES = 5
_MIRRORED_AXIS = {1: (), 2: (1,), 3: (0,)}  # by the code of inversion; each also negates z


@dataclass(frozen=True, slots=True, eq=False)
class _Object:
    header: np.void
    blocks: list[memoryview]  # the points; several blocks only if they are compressed
    end: int

    def text(self, field: str) -> str:
        return bytes(self.header[field]).partition(b"\0")[0].decode("latin-1").strip()

    def channel(self) -> Channel:
        unit = self.text("z_unit")
        return Channel(self.text("z_name") or None, None if unit_length_um(unit) else unit)


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read the object that holds the heights."""
    data = memoryview(path.read_bytes())
    objects = [_object_at(data, 0)]
    first = objects[0].header
    if first["kind"] == _SERIES_OF_SURFACES and first["objects"] > 1:
        raise InputError(f"holds a series of {first['objects']} surfaces: export them one by one")
    while data[objects[-1].end : objects[-1].end + 12] in _SIGNATURES:
        objects.append(_object_at(data, objects[-1].end))
    chosen = objects[choose_height_channel([each.channel() for each in objects])]
    return _heights(chosen)


def _object_at(data: memoryview, start: int) -> _Object:
    check_length(len(data), start + _HEADER_BYTES)
    header = np.frombuffer(data, _HEADER, 1, start)[0]
    if header["bits"] not in (16, 32):
        raise InputError(f"its SUR header states {header['bits']} bits a point, and not 16 or 32")
    if header["kind"] in _SEVERAL_PROFILES:
        raise InputError(PROFILE_CAUSE)
    check_size((int(header["rows"]), int(header["columns"])))
    position = start + _HEADER_BYTES + int(header["comment_bytes"]) + int(header["private_bytes"])
    sizes = [_plain_bytes(header)]
    if header["signature"] == b"DSCOMPRESSED":
        # A count of zlib blocks, and then the plain and the compressed size of each.
        check_length(len(data), position + 4)
        (count,) = struct.unpack_from("<I", data, position)
        check_length(len(data), position + 4 + 8 * count)
        sizes = np.frombuffer(data, "<u4", 2 * count, position + 4)[1::2].tolist()
        position += 4 + 8 * count
    check_length(len(data), position + sum(sizes))
    blocks = []
    for size in sizes:
        blocks.append(data[position : position + size])
        position += size
    return _Object(header, blocks, position)


def _plain_bytes(header: np.void) -> int:
    return int(header["rows"]) * int(header["columns"]) * int(header["bits"]) // 8


def _points(stored: _Object) -> memoryview | bytearray:
    if stored.header["signature"] != b"DSCOMPRESSED":
        return stored.blocks[0]
    expected = _plain_bytes(stored.header)
    points = bytearray()
    for block in stored.blocks:
        try:
            points += zlib.decompressobj().decompress(block, max(1, expected + 1 - len(points)))
        except zlib.error as error:
            raise InputError(f"damaged: its heights cannot be unpacked: {error}") from error
    if len(points) != expected:
        raise InputError(f"damaged: its heights do not unpack to the {expected} bytes announced")
    return points


def _heights(stored: _Object) -> HeightMap | Profile:
    header = stored.header
    steps_um = {}
    is_profile = header["rows"] == 1
    for axis in "xz" if is_profile else "xyz":
        unit = stored.text(f"{axis}_unit")
        unit_um = unit_length_um(unit)
        if unit_um is None:
            raise InputError(f"the unit of its {axis} axis, {unit!r}, is not a length")
        steps_um[axis] = float(header[f"{axis}_step"]) * unit_um
    counts = np.frombuffer(_points(stored), f"<i{header['bits'] // 8}")
    counts = counts.reshape(header["rows"], header["columns"])
    heights_um = counts * steps_um["z"]
    if header["has_missing"]:
        heights_um[counts == int(header["lowest"]) - 2] = np.nan
    inversion = int(header["inversion"])
    if inversion in _MIRRORED_AXIS:
        heights_um = -np.flip(heights_um, _MIRRORED_AXIS[inversion])
    name = stored.channel().name
    if is_profile:
        return with_plausible_scale(Profile(heights_um[0], steps_um["x"], channel=name))
    return with_plausible_scale(HeightMap(heights_um, (steps_um["y"], steps_um["x"]), channel=name))
