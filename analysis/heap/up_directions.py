"""Guesses at which way is up in a mesh of a heap. None depends on the winding of its triangles."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from surfgrade.analysis.surfaces import Floats

_HULL_POINTS = 20_000
_HULL_FACES_TRIED = 6  # enough for every side of a box
_SAME_FACE_COSINE = np.cos(np.radians(6))
_PLANE_POINTS = 2000
_PLANE_TRIALS = 1000
_ON_PLANE_MM = 0.5


def likely_up_directions(vertices_mm: Floats) -> Iterator[Floats]:
    """Unit vectors, the likeliest first. The same vertices always give the same ones."""
    random = np.random.default_rng(0)
    points_mm = vertices_mm
    if len(points_mm) > _HULL_POINTS:
        points_mm = points_mm[random.integers(len(points_mm), size=_HULL_POINTS)]
    yield from _inward_from_largest_faces(points_mm)
    # Stray points beneath the table spoil the hull, but not the table's own plane.
    normal = _normal_of_fullest_plane(points_mm, random)
    yield normal
    yield -normal


def _inward_from_largest_faces(points_mm: Floats) -> Iterator[Floats]:
    """A heap rests on the largest flat face of its convex hull, with or without its table."""
    try:
        hull = ConvexHull(points_mm)
    except QhullError:  # All points lie in one plane.
        return
    a, b, c = points_mm[hull.simplices.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    inward = -hull.equations[:, :3]
    for _ in range(_HULL_FACES_TRIED):
        if not len(areas):
            return
        largest_facets = np.argsort(-areas)[:200]
        are_alike = inward[largest_facets] @ inward.T > _SAME_FACE_COSINE
        in_face = are_alike[(are_alike @ areas).argmax()]
        direction = areas[in_face] @ inward[in_face]
        yield direction / np.linalg.norm(direction)
        areas = areas[~in_face]
        inward = inward[~in_face]


def _normal_of_fullest_plane(points_mm: Floats, random: np.random.Generator) -> Floats:
    """Of the plane that holds the most points, by random sample consensus (RANSAC)."""
    a, b, c = points_mm[random.integers(len(points_mm), size=(3, _PLANE_TRIALS))]
    normals = np.cross(b - a, c - a)
    normals[~normals.any(axis=1)] = (0, 0, 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    tested_mm = points_mm[random.integers(len(points_mm), size=_PLANE_POINTS)]
    distances_mm = np.abs(tested_mm @ normals.T - (a * normals).sum(axis=1))
    return np.asarray(normals[(distances_mm < _ON_PLANE_MM).sum(axis=0).argmax()])
