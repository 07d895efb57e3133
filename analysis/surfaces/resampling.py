"""Meshes as height maps on a square grid, and height maps as meshes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask, Mesh, Surface, grid_triangles
from surfgrade.analysis.surfaces.raster import from_above

MAX_CELLS = 4096**2
_LEAST_CELLS_A_SIDE = 8
_TRIANGLES_SAMPLED = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class Sampler:
    """Gives the heights of a surface of known scale, seen from above, at any pitch.

    Places are (y, x), in mm from the surface's least y and x.
    """

    surface: Surface
    origin: Floats  # the least y and x, in a mesh's own unit
    span_mm: Floats

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """Finds the surface's extent once, for all later calls."""
        if isinstance(surface, HeightMap):
            steps = np.subtract(surface.heights_um.shape, 1)
            return cls(surface, np.zeros(2), steps * np.divide(surface.known_pitch_um(), 1e3))
        x, y, _ = surface.vertices.T
        low = np.array([y.min(), x.min()])
        high = np.array([y.max(), x.max()])
        return cls(surface, low, (high - low) * surface.unit_mm)

    def heights_mm(
        self, pitch_mm: float, low_mm: Floats | float = 0, high_mm: Floats | float = np.inf
    ) -> Floats:
        """At the centres of the cells between two corners. NaN where there is no surface."""
        low_mm = np.maximum(low_mm, [0, 0])
        high_mm = np.minimum(high_mm, self.span_mm)
        depth_mm, width_mm = high_mm - low_mm
        is_too_small = min(depth_mm, width_mm) < _LEAST_CELLS_A_SIDE * pitch_mm
        if is_too_small or depth_mm * width_mm > MAX_CELLS * pitch_mm**2:
            raise InputError(
                f"spans {width_mm:.4g} × {depth_mm:.4g} mm, which is no size for a heap sampled "
                f"every {pitch_mm:g} mm: check its unit"
            )
        y_mm = np.arange(low_mm[0] + pitch_mm / 2, high_mm[0], pitch_mm)
        x_mm = np.arange(low_mm[1] + pitch_mm / 2, high_mm[1], pitch_mm)
        source = self.surface
        if isinstance(source, HeightMap):
            dy_um, dx_um = source.known_pitch_um()
            return interpolated(source.heights_um, y_mm * 1e3 / dy_um, x_mm * 1e3 / dx_um) / 1e3
        assert source.unit_mm
        y = self.origin[0] + y_mm / source.unit_mm
        x = self.origin[1] + x_mm / source.unit_mm
        heights, _ = from_above(source.vertices, source.triangles, y, x)
        return heights * source.unit_mm


def interpolated(heights: Floats, rows: Floats, columns: Floats) -> Floats:
    """The heights at those fractional rows and columns, by linear interpolation."""
    for places in (rows, columns):  # Each pass interpolates along the first axis, and transposes.
        first = np.minimum(places.astype(int), len(heights) - 2)
        below = heights[first].astype(np.float64)
        heights = (below + (places - first)[:, None] * (heights[first + 1] - below)).T
    return np.ascontiguousarray(heights)


def meshed(heights_mm: Floats, inside: Mask, pitch_mm: float | Floats) -> Mesh:
    """The triangles whose corners are all inside and measured. The pitch may be (dy, dx)."""
    triangles = grid_triangles(*inside.shape)
    y, x = np.indices(inside.shape) * np.reshape(pitch_mm, (-1, 1, 1))
    vertices = np.stack([x, y, heights_mm], axis=-1).reshape(-1, 3)
    is_usable = (inside & np.isfinite(heights_mm)).ravel()
    return Mesh(vertices, triangles[is_usable[triangles].all(axis=1)], 1.0)


def mesh_of(surface: HeightMap) -> Mesh:
    """In mm, centred on the map's stage position, with only the vertices that triangles use."""
    heights_mm = surface.heights_um / 1e3
    pitch_mm = np.divide(surface.known_pitch_um(), 1e3)
    mesh = meshed(heights_mm, np.isfinite(heights_mm), pitch_mm)
    is_used = np.zeros(len(mesh.vertices), bool)
    is_used[mesh.triangles] = True
    new_indices = np.cumsum(is_used, dtype=np.int32) - 1
    y, x = np.divide(surface.stage_um or 0, 1e3) - np.subtract(heights_mm.shape, 1) * pitch_mm / 2
    return Mesh(
        vertices=mesh.vertices[is_used] + [x, y, 0],
        triangles=new_indices[mesh.triangles],
        unit_mm=1.0,
        simulated=surface.simulated,
        nominal_scale=surface.nominal_scale,
        resolution_um=surface.resolution_um,
    )


def height_map_of(mesh: Mesh) -> HeightMap:
    """About as fine as the mesh, whose scale must be known."""
    assert mesh.unit_mm
    sampler = Sampler.of(mesh)
    pitch_mm = float(f"{typical_edge(mesh) * mesh.unit_mm:.1g}")  # one significant digit
    heights_mm = sampler.heights_mm(pitch_mm)
    y, x = (sampler.origin * mesh.unit_mm + np.multiply(heights_mm.shape, pitch_mm / 2)).tolist()
    return HeightMap(
        heights_um=heights_mm * 1e3,
        pitch_um=(pitch_mm * 1e3, pitch_mm * 1e3),
        simulated=mesh.simulated,
        nominal_scale=mesh.nominal_scale,
        resolution_um=mesh.resolution_um,
        stage_um=(y * 1e3, x * 1e3),
    )


def typical_edge(mesh: Mesh) -> float:
    """Median over the triangles of the side of a square with twice their area, in mesh units."""
    step = len(mesh.triangles) // _TRIANGLES_SAMPLED + 1
    a, b, c = mesh.vertices[mesh.triangles[::step].T]
    return float(np.sqrt(np.median(np.linalg.norm(np.cross(b - a, c - a), axis=1))))
