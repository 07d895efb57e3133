"""A mesh or height map, on a square grid of a physical pitch."""

from dataclasses import dataclass

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask, Mesh, Surface, grid_triangles
from surfgrade.analysis.surfaces.raster import from_above

MAX_CELLS = 4096**2


@dataclass(frozen=True, slots=True, eq=False)
class Sampler:
    """Places are in mm from the surface's least y and x."""

    surface: Surface
    origin: Floats  # y and x in a mesh's own unit
    span_mm: Floats

    @classmethod
    def of(cls, surface: Surface) -> "Sampler":
        if isinstance(surface, HeightMap):
            steps = np.subtract(surface.heights_um.shape, 1)
            return cls(surface, np.zeros(2), steps * np.divide(surface.known_pitch_um(), 1e3))
        low, high = np.array([(a.min(), a.max()) for a in surface.vertices.T[1::-1]]).T
        return cls(surface, low, (high - low) * surface.unit_mm)

    def heights_mm(
        self, pitch_mm: float, low_mm: Floats | float = 0, high_mm: Floats | float = np.inf
    ) -> Floats:
        low_mm, high_mm = np.maximum(low_mm, [0, 0]), np.minimum(high_mm, self.span_mm)
        depth_mm, width_mm = high_mm - low_mm
        if min(depth_mm, width_mm) < 8 * pitch_mm or depth_mm * width_mm > MAX_CELLS * pitch_mm**2:
            raise InputError(
                f"spans {width_mm:.4g} × {depth_mm:.4g} mm, which is no size for a heap sampled "
                f"every {pitch_mm:g} mm: check its unit"
            )
        y, x = (
            np.arange(a + pitch_mm / 2, b, pitch_mm) for a, b in zip(low_mm, high_mm, strict=True)
        )
        if isinstance(source := self.surface, HeightMap):
            dy, dx = source.known_pitch_um()
            return interpolated(source.heights_um, y * 1e3 / dy, x * 1e3 / dx) / 1e3
        assert source.unit_mm
        y, x = self.origin[0] + y / source.unit_mm, self.origin[1] + x / source.unit_mm
        return from_above(source.vertices, source.triangles, y, x)[0] * source.unit_mm


def interpolated(heights: Floats, rows: Floats, columns: Floats) -> Floats:
    """Linearly, at those fractional rows and columns."""
    for places in (rows, columns):
        first = np.minimum(places.astype(int), len(heights) - 2)
        below = heights[first].astype(np.float64)
        heights = (below + (places - first)[:, None] * (heights[first + 1] - below)).T
    return np.ascontiguousarray(heights)


def meshed(heights_mm: Floats, inside: Mask, pitch_mm: float) -> Mesh:
    """The triangles whose corners are all inside and measured."""
    triangles = grid_triangles(*inside.shape)
    y, x = np.indices(inside.shape) * pitch_mm
    vertices = np.stack([x, y, heights_mm], axis=-1).reshape(-1, 3)
    is_corner = (inside & np.isfinite(heights_mm)).ravel()
    return Mesh(vertices, triangles[is_corner[triangles].all(axis=1)], 1.0)


def mesh_of(surface: HeightMap) -> Mesh:
    """In mm, about the map's stage position, with only the vertices that triangles use."""
    heights_mm, pitch_mm = surface.heights_um / 1e3, surface.known_pitch_um()[0] / 1e3
    mesh = meshed(heights_mm, np.isfinite(heights_mm), pitch_mm)
    is_used = np.zeros(len(mesh.vertices), bool)
    is_used[mesh.triangles] = True
    y, x = np.divide(surface.stage_um or 0, 1e3) - np.subtract(heights_mm.shape, 1) * pitch_mm / 2
    triangles = (np.cumsum(is_used, dtype=np.int32) - 1)[mesh.triangles]
    return Mesh(mesh.vertices[is_used] + [x, y, 0], triangles, 1.0, surface.simulated)


def height_map_of(mesh: Mesh) -> HeightMap:
    """About as fine as the mesh, whose scale must be known."""
    assert mesh.unit_mm
    sampler, pitch_mm = Sampler.of(mesh), float(f"{typical_edge(mesh) * mesh.unit_mm:.1g}")
    heights_mm = sampler.heights_mm(pitch_mm)
    y, x = (sampler.origin * mesh.unit_mm + np.multiply(heights_mm.shape, pitch_mm / 2)).tolist()
    return HeightMap(heights_mm * 1e3, (pitch_mm * 1e3,) * 2, mesh.simulated, (y * 1e3, x * 1e3))


def typical_edge(mesh: Mesh) -> float:
    """Median over the triangles of the side of a square with twice their area, in mesh units."""
    a, b, c = mesh.vertices[mesh.triangles[:: len(mesh.triangles) // 20_000 + 1].T]
    return float(np.sqrt(np.median(np.linalg.norm(np.cross(b - a, c - a), axis=1))))
