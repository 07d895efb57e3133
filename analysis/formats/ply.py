"""PLY meshes, text and binary.

open3d is not used here: it returns the first part of a truncated file as if it were whole, fails on
text rows that carry extra numbers, and splits polygons in its own way.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.polygons import Integers, checked, fans
from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.surfaces import MAX_TRIANGLES, SIMULATED_MARK, Mesh
from surfgrade.analysis.surfaces.units import MICROMETRES

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_INDEX_LISTS = ("vertex_indices", "vertex_index")


@dataclass(slots=True)
class _Element:
    name: str
    count: int
    types: dict[str, str] = field(default_factory=dict)  # of each property, or of a list's items
    lists: dict[str, str] = field(default_factory=dict)  # type of each list's length

    def place_of_indices(self) -> int:
        return next(place for place, name in enumerate(self.types) if name in _INDEX_LISTS)


def read(path: Path) -> Mesh:
    with path.open("rb") as file:
        header: list[list[str]] = []
        while (line := file.readline(4096)).strip() != b"end_header":
            if not line or len(header) > 10_000:
                raise UnfinishedFile("truncated: the PLY header has no end")
            header.append(line.decode("latin-1").split())
        order, elements = _parse_header(header)
        body = file.read()
    try:
        vertices, triangles = _binary(body, order, elements) if order else _text(body, elements)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise UnfinishedFile(f"truncated or damaged PLY: {error}") from error
    comments = {" ".join(words[1:]) for words in header if words[:1] == ["comment"]}
    unit_mm = next(
        (um / 1e3 for name, um in MICROMETRES.items() if f"unit {name}" in comments), None
    )
    return Mesh(vertices, triangles, unit_mm, SIMULATED_MARK in comments)


def write(path: Path, mesh: Mesh) -> None:
    """Binary PLY. A mesh of known scale is written in mm, and says so in a comment."""
    comments = ["unit mm"] * (mesh.unit_mm is not None) + [SIMULATED_MARK] * mesh.simulated
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {text}" for text in comments)]
    header += [f"element vertex {len(mesh.vertices)}", *(f"property float {a}" for a in "xyz")]
    header += [f"element face {len(mesh.triangles)}", "property list uchar int vertex_indices"]
    faces = np.empty(len(mesh.triangles), [("corners", "u1"), ("indices", "<i4", 3)])
    faces["corners"], faces["indices"] = 3, mesh.triangles
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        (mesh.vertices * (mesh.unit_mm or 1)).astype("<f4").tofile(file)
        faces.tofile(file)


def _parse_header(header: list[list[str]]) -> tuple[str, list[_Element]]:
    order = None
    elements: list[_Element] = []
    for words in header[1:]:
        match words:
            case ["format", name, _] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                if int(count) > 3 * MAX_TRIANGLES or (
                    name == "face" and int(count) > MAX_TRIANGLES
                ):
                    raise InputError(
                        f"claims {count} {name} rows, above the limit of {MAX_TRIANGLES} triangles"
                    )
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].types[name] = _TYPES[kind]
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                elements[-1].types[name], elements[-1].lists[name] = _TYPES[kind], _TYPES[length]
            case [] | ["comment" | "obj_info", *_]:
                pass
            case _:
                raise InputError(f"damaged PLY header, at {' '.join(words)[:60]!r}")
    named = {element.name: element for element in elements}
    if len(named) < len(elements):
        raise InputError("damaged PLY header: it declares an element twice")
    vertex, face = named.get("vertex"), named.get("face")
    if order is None or not vertex or vertex.lists or not vertex.types.keys() >= set("xyz"):
        raise InputError("its PLY header states no format, or no plain x, y and z per vertex")
    if not face or not face.count or not vertex.count:
        raise InputError("holds no triangles: a bare point cloud cannot be measured")
    if not any(name in face.lists and face.types[name][0] != "f" for name in _INDEX_LISTS):
        raise InputError("its faces have no list of vertex indices")
    return order, [element for element in elements if element.count]


def _text(body: bytes, elements: list[_Element]) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    lines = [line for line in body.decode("latin-1").splitlines() if line.strip()]
    if len(lines) < (expected := sum(element.count for element in elements)):
        raise UnfinishedFile(f"truncated: {len(lines)} of {expected} rows are there")
    for element in elements:
        rows, lines = lines[: element.count], lines[element.count :]
        if element.name == "vertex":
            places = [list(element.types).index(axis) for axis in "xyz"]
            vertices = np.loadtxt(rows, usecols=places, ndmin=2, comments=None)
        elif element.name == "face":
            place = element.place_of_indices()
            if element.lists.keys() & set(list(element.types)[:place]):
                raise InputError("its faces have another list before their vertex indices")
            corners = np.loadtxt(rows, np.int32, usecols=place, ndmin=1, comments=None)
            if corners.max() > max(map(len, rows)):
                raise InputError(f"damaged: a face claims {corners.max()} corners")
            indices = np.empty(checked(corners).sum(), np.int32)
            starts = np.cumsum(corners) - corners
            for count in np.unique(corners):
                alike = np.flatnonzero(corners == count)
                columns = range(place + 1, place + 1 + count)
                indices[starts[alike, None] + np.arange(count)] = np.loadtxt(
                    [rows[row] for row in alike], np.int32, usecols=columns, ndmin=2, comments=None
                )
            triangles = fans(indices, starts, corners, 1)
    return vertices, triangles


def _binary(
    body: bytes, order: str, elements: list[_Element]
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    position = 0
    for element in elements:
        # Per property: the bytes of a value, and of a list's length (0 for a single value).
        sizes = [(int(t[1]), int(element.lists.get(n, "-0")[1])) for n, t in element.types.items()]
        end = position + element.count * sum(length or value for value, length in sizes)
        if element.lists and end <= len(body):
            starts, corners = np.empty((2, element.count), np.int64)
            wanted = element.place_of_indices() if element.name == "face" else -1
            data = np.frombuffer(body, np.uint8)
            end = _walk(data, position, np.array(sizes), order == ">", wanted, starts, corners)
        if end > len(body):
            raise UnfinishedFile(f"truncated: the file ends within its {element.name} rows")
        if element.name == "vertex":
            row = np.dtype([(name, order + kind) for name, kind in element.types.items()])
            table = np.frombuffer(body, row, element.count, position)
            with np.errstate(invalid="ignore"):
                vertices = np.stack([table[axis] for axis in "xyz"], axis=1, dtype=np.float64)
        elif element.name == "face":
            kind = np.dtype(order + list(element.types.values())[wanted])
            at_any_byte = np.ndarray(len(body) - kind.itemsize + 1, kind, body, strides=(1,))
            triangles = fans(at_any_byte, starts, corners, kind.itemsize)
        position = end
    return vertices, triangles


@exact_kernel
def _walk(
    data: NDArray[np.uint8],
    position: int,
    sizes: Integers,
    big_endian: bool,
    wanted: int,
    starts: Integers,
    lengths: Integers,
) -> int:
    """Step over rows of varying size, noting where one list lies. Returns where they end."""
    for row in range(len(starts)):
        for place in range(len(sizes)):
            length, width = 1, sizes[place, 1]
            if position + width > len(data):
                return len(data) + 1
            if width:
                length = 0
                for byte in range(width):
                    length = (
                        length * 256 + data[position + (byte if big_endian else width - 1 - byte)]
                    )
            if place == wanted:
                starts[row], lengths[row] = position + width, length
            position += width + length * sizes[place, 0]
    return position
