"""Finds which vertices of a mesh are the same, and which triangles touch, in linear time."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.surfaces.mesh import Mesh

Indices = NDArray[np.int32]
Vector = tuple[float, float, float]

_NONE = -1
_MORE_THAN_TWO = -2


def welded(mesh: Mesh) -> Mesh:
    """Join vertices at exactly equal positions, and drop triangles without area."""
    if not len(mesh.triangles):
        raise InputError("holds no triangles: a bare point cloud cannot be measured")
    if mesh.triangles.min() < 0 or mesh.triangles.max() >= len(mesh.vertices):
        raise InputError(f"damaged: a face names a vertex beyond the {len(mesh.vertices)} stored")
    if not -1e30 < mesh.vertices.min() <= mesh.vertices.max() < 1e30:
        raise InputError("damaged: some vertex coordinates are not finite numbers")
    vertices = np.ascontiguousarray(mesh.vertices + 0.0, np.float64)  # turns -0.0 into 0.0
    hash_table = np.full(1 << (2 * len(vertices)).bit_length(), _NONE, np.int32)
    first_equal = np.empty(len(vertices), np.int32)
    _find_first_equal(vertices.view(np.uint64), hash_table, first_equal)
    triangles = first_equal[mesh.triangles]
    kept = _keep_with_area(vertices, triangles)
    if not kept:
        raise InputError("none of its triangles has any area")
    return replace(mesh, vertices=vertices, triangles=triangles[:kept])


def neighbours(triangles: Indices) -> Indices:
    """Return the triangle across each edge, or -1 unless exactly two triangles use that edge."""
    vertex_count = int(triangles.max(initial=0)) + 1
    high_vertices = np.empty(triangles.size, np.int32)
    scratch = np.full((4, vertex_count), _NONE, np.int32)
    across = np.empty(triangles.size, np.int32)
    _pair_edges(triangles, high_vertices, scratch, across)
    return across.reshape(-1, 3)


@exact_kernel
def cross(a: Vector, b: Vector) -> Vector:
    """Return the cross product a × b."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@exact_kernel
def spanned(points: NDArray[np.float64], a: int, b: int, c: int) -> Vector:
    """Return (b - a) × (c - a), which is normal to the triangle and twice its area long."""
    x = points[a, 0]
    y = points[a, 1]
    z = points[a, 2]
    return cross(
        (points[b, 0] - x, points[b, 1] - y, points[b, 2] - z),
        (points[c, 0] - x, points[c, 1] - y, points[c, 2] - z),
    )


@exact_kernel
def _find_first_equal(bits: NDArray[np.uint64], hash_table: Indices, first_equal: Indices) -> None:
    """For each vertex, find the first one with the same bits. The table uses linear probing."""
    last_slot = len(hash_table) - 1
    for vertex in range(len(bits)):
        code = np.uint64(0)
        for axis in range(3):
            code = (code ^ bits[vertex, axis]) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64(code & np.uint64(last_slot))
        while hash_table[slot] >= 0 and not (
            bits[hash_table[slot], 0] == bits[vertex, 0]
            and bits[hash_table[slot], 1] == bits[vertex, 1]
            and bits[hash_table[slot], 2] == bits[vertex, 2]
        ):
            slot = (slot + 1) & last_slot
        if hash_table[slot] < 0:
            hash_table[slot] = vertex
        first_equal[vertex] = hash_table[slot]


@exact_kernel
def _keep_with_area(vertices: NDArray[np.float64], triangles: Indices) -> int:
    """Move the triangles that have an area to the front, and return their number."""
    kept = 0
    for index in range(len(triangles)):
        a = triangles[index, 0]
        b = triangles[index, 1]
        c = triangles[index, 2]
        x, y, z = spanned(vertices, a, b, c)
        if x != 0 or y != 0 or z != 0:
            triangles[kept, 0] = a
            triangles[kept, 1] = b
            triangles[kept, 2] = c
            kept += 1
    return kept


@exact_kernel
def _pair_edges(
    triangles: Indices, high_vertices: Indices, scratch: Indices, across: Indices
) -> None:
    """Fill `across`. Edge number 3 * t + s is side s of triangle t.

    Edges that share their lower vertex form a linked list. Within one list, edges with the same
    higher vertex are the same edge. Indices are unsigned, which spares the test for negative ones.
    """
    list_head = scratch[0]  # by lower vertex
    seen_in_list = scratch[1]  # this and the next two are by higher vertex
    first_edge = scratch[2]
    second_edge = scratch[3]
    for index in range(len(triangles)):
        for side in range(3):
            a = triangles[index, side]
            b = triangles[index, (side + 1) % 3]
            edge = np.uint32(3 * index + side)
            low = np.uint32(min(a, b))
            across[edge] = list_head[low]  # `across` holds the links until a list is solved
            list_head[low] = edge
            high_vertices[edge] = max(a, b)
    for vertex in range(len(list_head)):
        link = list_head[vertex]
        while link >= 0:
            high = np.uint32(high_vertices[np.uint32(link)])
            if seen_in_list[high] != vertex:
                seen_in_list[high] = vertex
                first_edge[high] = link
                second_edge[high] = _NONE
            else:
                second_edge[high] = link if second_edge[high] == _NONE else _MORE_THAN_TWO
            link = across[np.uint32(link)]
        link = list_head[vertex]
        while link >= 0:
            edge = np.uint32(link)
            high = np.uint32(high_vertices[edge])
            link = across[edge]
            other_edge = np.uint32(first_edge[high] + second_edge[high] - edge)
            across[edge] = other_edge // 3 if second_edge[high] >= 0 else _NONE
