"""Finding the plane that a heap stands on, and turning the heap upright.

The base is the table around the heap or, if the surface has no table, the plane of its rim. A
plane is accepted only if a heap stands on it and comes down to it on nearly all sides. A surface
that lies level already is left as it is.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.outline import above_plane, fit_plane, mat_plane
from surfgrade.analysis.heap.up_directions import likely_up_directions
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask, Mesh, Surface
from surfgrade.analysis.surfaces.regions import largest_region
from surfgrade.analysis.surfaces.resampling import Sampler, mesh_of

_NEARLY_LEVEL_DEG = 1.5
_LEVEL_MESH_DEG = 0.1
_LEAST_HEAP_MM2 = 100  # Anything smaller may be a stray piece of the mesh.
_MOST_TURNS = 4
_RIM_FLATNESS_MM = 1.5
_LEAST_FLAT_RIM_SHARE = 0.8
_RIM_ABOVE_ZERO_MM = 0.4  # A rim that is lower is taken to stand on an unseen mat at z = 0.
_RIM_BELOW_ZERO_MM = 0.1
_DEEPEST_UNDERSIDE = 0.25  # of the heap's height, beneath a rim
_CUT_OFF_MM = 2.0  # above the foot; where the surface ends higher, part of the heap is missing
_MOST_CUT_OFF_SHARE = 0.4  # of the outline, for the plane to be a base
_MOST_CUT_OFF_SHARE_IF_WHOLE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class PlacedHeap:
    """A heap's surface with z up, and what is known about its base."""

    sampler: Sampler
    coarse_mm: Floats  # all of its heights, at the pitch that it was placed with
    is_moved: bool = False  # from where it lay in its file
    has_base: bool = True  # if False, the surface is as it lay in its file
    is_whole: bool = True  # if False, the surface ends partway up the heap's side


@dataclass(frozen=True, slots=True, eq=False)
class _Base:
    plane: Floats  # see `fit_plane`
    rim: Mask | None  # None if the plane is that of a table


def as_it_lies(surface: Surface, pitch_mm: float) -> PlacedHeap:
    """For a surface whose mat is known to be level, as in one that was made from photos."""
    sampler = Sampler.of(surface)
    return PlacedHeap(sampler, sampler.heights_mm(pitch_mm))


def levelled(surface: Surface, pitch_mm: float, foot_mm: float) -> PlacedHeap:
    """The surface upright on its own base. If it has none, the surface as it lies."""
    original = as_it_lies(surface, pitch_mm)
    if placed := _settle(original, pitch_mm, foot_mm):
        return placed
    mesh = _mesh_in_mm(surface)
    if len(mesh.triangles):
        for up in likely_up_directions(mesh.vertices):
            turned = _turned(mesh, up, np.zeros(3), pitch_mm)
            if turned and (placed := _settle(turned, pitch_mm, foot_mm)):
                return placed
    return replace(original, has_base=False, is_whole=False)


def _settle(heap: PlacedHeap, pitch_mm: float, foot_mm: float) -> PlacedHeap | None:
    """Levels a heap that is roughly upright. None if it does not stand on a base that way up."""
    for turns in range(_MOST_TURNS):
        base = _find_base(heap, pitch_mm, foot_mm)
        if base is None:
            return None
        tilt_deg = math.degrees(math.atan(math.hypot(base.plane[1], base.plane[2]) / pitch_mm))
        # A slight tilt is subtracted from a height map, as is usual. A mesh is turned.
        is_mesh_on_table = isinstance(heap.sampler.surface, Mesh) and base.rim is None
        most_tilt_deg = _LEVEL_MESH_DEG if is_mesh_on_table and turns == 0 else _NEARLY_LEVEL_DEG
        if tilt_deg < most_tilt_deg:
            return _accept(heap, base, pitch_mm, foot_mm)
        turned = _put_on(heap, base.plane, pitch_mm)
        if turned is None:
            return None
        heap = turned
    return None


def _accept(heap: PlacedHeap, base: _Base, pitch_mm: float, foot_mm: float) -> PlacedHeap | None:
    """The heap on a level base, or None if no heap stands on that plane."""
    above_mm = above_plane(heap.coarse_mm, base.plane)
    inside = largest_region(above_mm > foot_mm)
    if inside.sum() * pitch_mm**2 < _LEAST_HEAP_MM2:
        return None
    is_cut_off = _border(largest_region(np.isfinite(above_mm))) & (above_mm > foot_mm + _CUT_OFF_MM)
    cut_off_share = float(is_cut_off[_border(inside)].mean())
    if cut_off_share > _MOST_CUT_OFF_SHARE:
        return None
    is_whole = cut_off_share <= _MOST_CUT_OFF_SHARE_IF_WHOLE
    # `above_mat` finds a table again by itself, but it needs a rim to be at z = 0.
    if base.rim is not None:
        if heap.is_moved or not _is_at_zero(heap, above_mm, base.rim):
            moved = _put_on(heap, base.plane, pitch_mm)
            if moved is None:
                return None
            heap = _lowered_to_rim(moved)
        if _reaches_far_down(heap):
            return None
    return replace(heap, is_whole=is_whole)


def _find_base(heap: PlacedHeap, pitch_mm: float, foot_mm: float) -> _Base | None:
    heights_mm = heap.coarse_mm
    table = mat_plane(heights_mm, pitch_mm, foot_mm)
    if table is not None:
        return _Base(table, rim=None)
    rim = _border(largest_region(np.isfinite(heights_mm)))
    if rim.sum() < 10:
        return None
    plane = fit_plane(heights_mm, rim)
    residuals_mm = above_plane(heights_mm, plane)[rim]
    is_on_plane = np.abs(residuals_mm) < _RIM_FLATNESS_MM
    if is_on_plane.mean() < _LEAST_FLAT_RIM_SHARE:
        return None
    # The outermost cells lie up to one pitch inside the true rim, so the lowest are nearest to it.
    plane[0] += np.percentile(residuals_mm[is_on_plane], 1)
    return _Base(plane, rim)


def _is_at_zero(heap: PlacedHeap, above_mm: Floats, rim: Mask) -> bool:
    """Whether the rim's plane is z = 0, as closely as a rim this ragged can tell."""
    plane_mm = (heap.coarse_mm - above_mm)[rim]
    raggedness_mm = np.median(above_mm[rim])
    is_near = np.abs(plane_mm).max() < _RIM_ABOVE_ZERO_MM + raggedness_mm
    return bool(is_near and plane_mm.mean() > -_RIM_BELOW_ZERO_MM - raggedness_mm / 2)


def _reaches_far_down(heap: PlacedHeap) -> bool:
    """Whether the rim is only the widest part of a body, such as the equator of a ball."""
    surface = heap.sampler.surface
    if isinstance(surface, HeightMap):
        return False
    z_mm = surface.vertices[:: len(surface.vertices) // 10_000 + 1, 2] * (surface.unit_mm or 1)
    return bool(np.percentile(z_mm, 1) < -_DEEPEST_UNDERSIDE * np.nanmax(heap.coarse_mm))


def _lowered_to_rim(heap: PlacedHeap) -> PlacedHeap:
    """Moves z = 0 to the vertices of the rim itself, which lie just beneath the grid's cells."""
    mesh = _mesh_in_mm(heap.sampler.surface)
    z_mm = mesh.vertices[:, 2]
    beneath_mm = z_mm[(z_mm < 0) & (z_mm > -_RIM_ABOVE_ZERO_MM)]
    if not len(beneath_mm):
        return heap
    rim_mm = np.median(beneath_mm)
    moved = replace(mesh, vertices=mesh.vertices - [0, 0, rim_mm])
    return replace(
        heap, sampler=replace(heap.sampler, surface=moved), coarse_mm=heap.coarse_mm - rim_mm
    )


def _put_on(heap: PlacedHeap, plane: Floats, pitch_mm: float) -> PlacedHeap | None:
    """Turns and moves the heap so that a plane in its coarse heights becomes z = 0."""
    mesh = _mesh_in_mm(heap.sampler.surface)
    if isinstance(heap.sampler.surface, HeightMap):
        y_mm, x_mm = np.divide(heap.sampler.surface.stage_um or 0, 1e3) - heap.sampler.span_mm / 2
    else:
        x_mm, y_mm = mesh.vertices[:, :2].min(axis=0)
    first_cell_mm = np.array([x_mm + pitch_mm / 2, y_mm + pitch_mm / 2, plane[0]])
    up = np.array([-plane[2], -plane[1], pitch_mm])
    return _turned(mesh, up, first_cell_mm, pitch_mm)


def _turned(mesh: Mesh, up: Floats, origin_mm: Floats, pitch_mm: float) -> PlacedHeap | None:
    """With `up` as its z axis. None if it is too narrow from that side to be a heap."""
    rotation = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()
    turned = replace(mesh, vertices=(mesh.vertices - origin_mm) @ rotation.T)
    try:
        return replace(as_it_lies(turned, pitch_mm), is_moved=True)
    except InputError:
        return None


def _mesh_in_mm(surface: Surface) -> Mesh:
    if isinstance(surface, HeightMap):
        return mesh_of(surface)
    assert surface.unit_mm
    if surface.unit_mm == 1:
        return surface
    return replace(surface, vertices=surface.vertices * surface.unit_mm, unit_mm=1.0)


def _border(region: Mask) -> Mask:
    return np.asarray(region & ~ndimage.binary_erosion(region))
