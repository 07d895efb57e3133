"""The area and angle metrics of Ding, Wilson, Yu and Young, Foods 11:1519 (2022).

For each triangle with three neighbours, the *angle* is the median of the three angles between its
normal and theirs, and the *area* is that of the triangle which their three unit normals span.
Exact zeros are dropped. Both grow with the size of the triangles, so they compare only between
meshes of one edge length.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces import Floats, Mesh
from surfgrade.analysis.surfaces.topology import Indices, cross, neighbours, spanned

PERCENTILES = (10, 20, 30, 40, 50, 60, 70, 75, 80, 90)


def normal_metrics(mesh: Mesh) -> Features:
    """Percentiles of both metrics on a welded mesh, as `normals.angle_p10` and so on."""
    normals = np.empty((len(mesh.triangles), 3))
    chords, areas = np.empty((2, len(normals)), np.float32)
    with ThreadPoolExecutor(1) as second_thread:
        adjacent = second_thread.submit(neighbours, mesh.triangles)
        _unit_normals(mesh.vertices, mesh.triangles, normals)
        count = _compare_neighbours(normals, adjacent.result(), chords, areas)
        if not count:
            raise InputError("no triangle has three neighbours, so there is no surface to measure")
        area_features = second_thread.submit(_percentiles, "area", areas[:count], np.asarray)
        return _percentiles("angle", chords[:count], _angles_deg) | area_features.result()


def _angles_deg(chords: Floats) -> Floats:
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1))))


def _percentiles(metric: str, values: Floats, convert: Callable[[Floats], Floats]) -> Features:
    """Of the values above zero. `convert` keeps their order, so few values need converting."""
    values.sort()  # faster than ten partitions
    values = values[np.searchsorted(values, np.float32(0), side="right") :]
    names = [f"normals.{metric}_p{percentile}" for percentile in PERCENTILES]
    if not len(values):
        return dict.fromkeys(names)
    ranks = np.array(PERCENTILES) / 100 * (len(values) - 1)
    low = convert(values[np.floor(ranks).astype(int)].astype(float))
    high = convert(values[np.ceil(ranks).astype(int)].astype(float))
    return dict(zip(names, (low + (high - low) * (ranks % 1)).tolist(), strict=True))


@exact_kernel
def _length(vector: tuple[float, float, float]) -> float:
    return math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@exact_kernel
def _unit_normals(
    vertices: NDArray[np.float64], triangles: Indices, normals: NDArray[np.float64]
) -> None:
    for index in range(len(triangles)):
        normal = spanned(vertices, triangles[index, 0], triangles[index, 1], triangles[index, 2])
        length = _length(normal)
        for axis in range(3):
            normals[index, axis] = normal[axis] / length


@exact_kernel
def _chord(normals: NDArray[np.float64], a: int, b: int) -> float:
    """2 sin(angle / 2): ordered as the angle is, and unlike its cosine precise near zero."""
    p = normals[a, 0], normals[a, 1], normals[a, 2]
    q = normals[b, 0], normals[b, 1], normals[b, 2]
    chord = _length((p[0] - q[0], p[1] - q[1], p[2] - q[2]))
    return 0.0 if chord < 1e-15 and _length(cross(p, q)) == 0 else chord


@exact_kernel
def _compare_neighbours(
    normals: NDArray[np.float64],
    adjacent: Indices,
    chords: Floats,
    areas: Floats,
) -> int:
    """Fills `chords` and `areas` for the triangles with three neighbours, and counts these."""
    count = 0
    for index in range(len(adjacent)):
        a = adjacent[index, 0]
        b = adjacent[index, 1]
        c = adjacent[index, 2]
        if a >= 0 and b >= 0 and c >= 0:
            p = _chord(normals, index, a)
            q = _chord(normals, index, b)
            r = _chord(normals, index, c)
            chords[count] = max(min(p, q), min(max(p, q), r))  # their median
            areas[count] = _length(spanned(normals, a, b, c)) / 2
            count += 1
    return count
