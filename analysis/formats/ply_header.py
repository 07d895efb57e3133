"""The header of a PLY file, which declares its elements and their properties."""

from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import MAX_TRIANGLES

_CLASSIC_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_TYPES = _CLASSIC_TYPES | {np.dtype(code).name: code for code in _CLASSIC_TYPES.values()}
_INTEGER_TYPES = {name for name, code in _TYPES.items() if not code.startswith("f")}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_INDEX_LISTS = ("vertex_indices", "vertex_index")
_MAX_LINES = 10_000


@dataclass(slots=True)
class Element:
    """A table in the file, such as the vertices. Types are NumPy's codes, by property name."""

    name: str
    count: int
    types: dict[str, str] = field(default_factory=dict)  # of a value, or of a list's items
    length_types: dict[str, str] = field(default_factory=dict)  # only for lists

    def place_of_indices(self) -> int:
        """Return which of a face's properties is its list of vertex indices."""
        return next(place for place, name in enumerate(self.types) if name in _INDEX_LISTS)


@dataclass(frozen=True, slots=True)
class Header:
    """What a PLY header declares."""

    byte_order: str  # "<" or ">"; empty for a text file
    elements: list[Element]  # those that have rows, in the file's order
    comments: set[str]


def read_header(file: BinaryIO) -> Header:
    """Read up to the first byte of data, and refuse a file that declares no mesh."""
    byte_order = None
    elements: list[Element] = []
    comments = set()
    for words in _header_lines(file)[1:]:
        match words:
            case ["format", name, _] if name in _BYTE_ORDERS:
                byte_order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(_element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].types[name] = _TYPES[kind]
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and length in _INTEGER_TYPES
            ):
                elements[-1].types[name] = _TYPES[kind]
                elements[-1].length_types[name] = _TYPES[length]
            case ["comment", *text]:
                comments.add(" ".join(text))
            case [] | ["obj_info", *_]:
                pass
            case _:
                raise InputError(f"damaged PLY header, at {' '.join(words)[:60]!r}")
    if byte_order is None:
        raise InputError("its PLY header states no format")
    _check_mesh(elements)
    return Header(byte_order, [element for element in elements if element.count], comments)


def _header_lines(file: BinaryIO) -> list[list[str]]:
    lines: list[list[str]] = []
    while True:
        line = file.readline(4096)
        if line.strip() == b"end_header":
            return lines
        if not line or len(lines) > _MAX_LINES:
            raise UnfinishedFile("truncated: the PLY header has no end")
        lines.append(line.decode("latin-1").split())


def _element(name: str, count: int) -> Element:
    limit = MAX_TRIANGLES if name == "face" else 3 * MAX_TRIANGLES
    if count > limit:
        raise InputError(
            f"claims {count} {name} rows, above the limit of {MAX_TRIANGLES} triangles"
        )
    return Element(name, count)


def _check_mesh(elements: list[Element]) -> None:
    by_name = {element.name: element for element in elements}
    if len(by_name) < len(elements):
        raise InputError("damaged PLY header: it declares an element twice")
    vertex = by_name.get("vertex")
    face = by_name.get("face")
    if not vertex or vertex.length_types or not vertex.types.keys() >= set("xyz"):
        raise InputError("its PLY header states no plain x, y and z per vertex")
    if not face or not face.count or not vertex.count:
        raise InputError("holds no triangles: a bare point cloud cannot be measured")
    index_types = [face.types[name] for name in _INDEX_LISTS if name in face.length_types]
    if all(code.startswith("f") for code in index_types):
        raise InputError("its faces have no list of vertex indices")
