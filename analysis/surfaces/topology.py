"""Which vertices of a mesh are the same, and which triangles touch. Linear in its size."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.surfaces import Mesh

Indices = NDArray[np.int32]


def welded(mesh: Mesh) -> Mesh:
    """Join vertices at exactly equal positions, and drop triangles without area."""
    if not len(mesh.triangles):
        raise InputError("holds no triangles: a bare point cloud cannot be measured")
    if mesh.triangles.min() < 0 or mesh.triangles.max() >= len(mesh.vertices):
        raise InputError(f"damaged: a face names a vertex beyond the {len(mesh.vertices)} stored")
    if not (np.abs(mesh.vertices) < 1e30).all():
        raise InputError("damaged: some vertex coordinates are not finite numbers")
    vertices = np.ascontiguousarray(mesh.vertices + 0.0, np.float64)  # turns -0.0 into 0.0
    table = np.full(1 << (2 * len(vertices)).bit_length(), -1, np.int32)
    first = np.empty(len(vertices), np.int32)
    _find_first_twins(vertices.view(np.uint64), table, first)
    triangles = first[mesh.triangles]
    kept = _keep_with_area(vertices, triangles)
    if not kept:
        raise InputError("none of its triangles has any area")
    return replace(mesh, vertices=vertices, triangles=triangles[:kept])


def neighbours(triangles: Indices) -> Indices:
    """The triangle across each edge; -1 unless exactly two triangles use that edge."""
    count = int(triangles.max(initial=0)) + 1
    highs, across = np.empty(triangles.size, np.int32), np.empty(triangles.size, np.int32)
    _pair_edges(triangles, highs, np.full((4, count), -1, np.int32), across)
    return across.reshape(-1, 3)


@exact_kernel
def cross(
    a: tuple[float, float, float], b: tuple[float, float, float]
) -> tuple[float, float, float]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@exact_kernel
def spanned(points: NDArray[np.float64], a: int, b: int, c: int) -> tuple[float, float, float]:
    """(b - a) × (c - a): normal to the triangle, and twice its area long."""
    x, y, z = points[a, 0], points[a, 1], points[a, 2]
    return cross(
        (points[b, 0] - x, points[b, 1] - y, points[b, 2] - z),
        (points[c, 0] - x, points[c, 1] - y, points[c, 2] - z),
    )


@exact_kernel
def _find_first_twins(bits: NDArray[np.uint64], table: Indices, first: Indices) -> None:
    last_slot = len(table) - 1
    for vertex in range(len(bits)):
        code = np.uint64(0)
        for axis in range(3):
            code = (code ^ bits[vertex, axis]) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64(code & np.uint64(last_slot))
        while table[slot] >= 0 and not (
            bits[table[slot], 0] == bits[vertex, 0]
            and bits[table[slot], 1] == bits[vertex, 1]
            and bits[table[slot], 2] == bits[vertex, 2]
        ):
            slot = (slot + 1) & last_slot
        if table[slot] < 0:
            table[slot] = vertex
        first[vertex] = table[slot]


@exact_kernel
def _keep_with_area(vertices: NDArray[np.float64], triangles: Indices) -> int:
    kept = 0
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        x, y, z = spanned(vertices, a, b, c)
        if x != 0 or y != 0 or z != 0:
            triangles[kept, 0], triangles[kept, 1], triangles[kept, 2] = a, b, c
            kept += 1
    return kept


@exact_kernel
def _pair_edges(triangles: Indices, highs: Indices, scratch: Indices, across: Indices) -> None:
    # Edges are chained by their lower vertex; within a chain, the higher vertex is the key.
    # Unsigned indices spare the test for negative ones.
    head, owner, first, second = scratch[0], scratch[1], scratch[2], scratch[3]
    for index in range(len(triangles)):
        for side in range(3):
            a, b = triangles[index, side], triangles[index, (side + 1) % 3]
            edge, low = np.uint32(3 * index + side), np.uint32(min(a, b))
            # `across` holds the chain until it is solved.
            across[edge], head[low], highs[edge] = head[low], edge, max(a, b)
    for vertex in range(len(head)):
        link = head[vertex]
        while link >= 0:
            high = np.uint32(highs[np.uint32(link)])
            if owner[high] != vertex:
                owner[high], first[high], second[high] = vertex, link, -1
            else:
                second[high] = link if second[high] == -1 else -2
            link = across[np.uint32(link)]
        link = head[vertex]
        while link >= 0:
            edge = np.uint32(link)
            high, link = np.uint32(highs[edge]), across[edge]
            other = np.uint32(first[high] + second[high] - edge)
            across[edge] = other // 3 if second[high] >= 0 else -1
