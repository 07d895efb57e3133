"""PLY meshes, text and binary.

open3d is not used here: it returns the first part of a truncated file as if it were whole, fails on
text rows that carry extra numbers, and splits polygons in its own way.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.marks import NOMINAL_SCALE_MARK, marked_resolution_um, marks_of
from surfgrade.analysis.formats.ply_header import Element, Header, read_header
from surfgrade.analysis.formats.polygons import Integers, check_corners, triangulate
from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.surfaces import SIMULATED_MARK, Mesh
from surfgrade.analysis.units import MICROMETRES

Geometry = tuple[NDArray[np.float64], NDArray[np.int32]]  # vertices and triangles


def read(path: Path, defaults: Defaults) -> Mesh:
    """Read a mesh. A header line such as `comment unit mm` states its scale."""
    with path.open("rb") as file:
        header = read_header(file)
        body = file.read()
    try:
        read_body = _read_binary if header.byte_order else _read_text
        vertices, triangles = read_body(body, header)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise UnfinishedFile(f"truncated or damaged PLY: {error}") from error
    units_mm = [um / 1e3 for name, um in MICROMETRES.items() if f"unit {name}" in header.comments]
    return Mesh(
        vertices,
        triangles,
        unit_mm=units_mm[0] if units_mm else None,
        simulated=SIMULATED_MARK in header.comments,
        nominal_scale=NOMINAL_SCALE_MARK in header.comments,
        resolution_um=marked_resolution_um(" ".join(header.comments)),
    )


def write(path: Path, mesh: Mesh) -> None:
    """Write binary PLY. A mesh of known scale is written in mm, and says so in a comment."""
    comments = marks_of(mesh)
    if mesh.unit_mm is not None:
        comments.insert(0, "unit mm")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {text}" for text in comments),
        f"element vertex {len(mesh.vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        f"element face {len(mesh.triangles)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    faces = np.empty(len(mesh.triangles), [("corners", "u1"), ("indices", "<i4", 3)])
    faces["corners"] = 3
    faces["indices"] = mesh.triangles
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        (mesh.vertices * (mesh.unit_mm or 1)).astype("<f4").tofile(file)
        faces.tofile(file)


def _read_text(body: bytes, header: Header) -> Geometry:
    lines = [line for line in body.decode("latin-1").splitlines() if line.strip()]
    expected = sum(element.count for element in header.elements)
    if len(lines) < expected:
        raise UnfinishedFile(f"truncated: {len(lines)} of {expected} rows are there")
    start = 0
    for element in header.elements:
        rows = lines[start : start + element.count]
        start += element.count
        if element.name == "vertex":
            places = [list(element.types).index(axis) for axis in "xyz"]
            vertices = np.loadtxt(rows, usecols=places, ndmin=2, comments=None)
        elif element.name == "face":
            triangles = _text_faces(rows, element)
    return vertices, triangles


def _text_faces(rows: list[str], element: Element) -> NDArray[np.int32]:
    place = element.place_of_indices()
    if element.length_types.keys() & set(list(element.types)[:place]):
        raise InputError("its faces have another list before their vertex indices")
    corners = np.loadtxt(rows, np.int32, usecols=place, ndmin=1, comments=None)
    if corners.max() > max(map(len, rows)):
        raise InputError(f"damaged: a face claims {corners.max()} corners")
    check_corners(corners)
    indices = np.empty(corners.sum(), np.int32)
    starts = np.cumsum(corners) - corners
    for count in np.unique(corners):  # faces with the same number of corners are parsed together
        faces = np.flatnonzero(corners == count)
        columns = range(place + 1, place + 1 + count)
        indices[starts[faces, None] + np.arange(count)] = np.loadtxt(
            [rows[face] for face in faces], np.int32, usecols=columns, ndmin=2, comments=None
        )
    return triangulate(indices, starts, corners, stride=1)


def _read_binary(body: bytes, header: Header) -> Geometry:
    order = header.byte_order
    position = 0
    for element in header.elements:
        sizes = _property_sizes(element)
        shortest_row = sum(length_bytes or value_bytes for value_bytes, length_bytes in sizes)
        end = position + element.count * shortest_row
        if element.length_types and end <= len(body):
            lists = np.empty((2, element.count), np.int64)
            wanted = element.place_of_indices() if element.name == "face" else -1
            data = np.frombuffer(body, np.uint8)
            end = _find_lists(data, position, np.array(sizes), order == ">", wanted, lists)
        if end > len(body):
            raise UnfinishedFile(f"truncated: the file ends within its {element.name} rows")
        if element.name == "vertex":
            row_type = np.dtype([(name, order + code) for name, code in element.types.items()])
            table = np.frombuffer(body, row_type, element.count, position)
            vertices = np.stack([table[axis] for axis in "xyz"], axis=1, dtype=np.float64)
        elif element.name == "face":
            index_type = np.dtype(order + list(element.types.values())[wanted])
            size = index_type.itemsize
            # Item i of this view is the index that starts at byte i, aligned or not.
            index_at_byte = np.ndarray(len(body) - size + 1, index_type, body, strides=(1,))
            triangles = triangulate(index_at_byte, lists[0], lists[1], stride=size)
        position = end
    return vertices, triangles


def _property_sizes(element: Element) -> list[tuple[int, int]]:
    """For each property: the bytes of a value, and of a list's length (0 if it is no list)."""
    length_bytes = {name: np.dtype(code).itemsize for name, code in element.length_types.items()}
    return [
        (np.dtype(code).itemsize, length_bytes.get(name, 0)) for name, code in element.types.items()
    ]


@exact_kernel
def _find_lists(
    data: NDArray[np.uint8],
    position: int,
    sizes: Integers,
    big_endian: bool,
    wanted: int,
    lists: Integers,
) -> int:
    """Step through rows of varying size, and return where they end.

    For the property `wanted`, lists[0] receives each row's first byte and lists[1] its length.
    """
    for row in range(lists.shape[1]):
        for place in range(len(sizes)):
            length_bytes = sizes[place, 1]
            if position + length_bytes > len(data):
                return len(data) + 1
            length = 0 if length_bytes else 1
            for byte in range(length_bytes):
                offset = byte if big_endian else length_bytes - 1 - byte
                length = length * 256 + data[position + offset]
            if place == wanted:
                lists[0, row] = position + length_bytes
                lists[1, row] = length
            position += length_bytes + length * sizes[place, 0]
    return position
