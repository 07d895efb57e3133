"""A powder heap, resampled at one physical edge length so that its normal metrics compare."""

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import Floats, HeightMap, Mesh, grid_triangles

MAX_CELLS = 4096**2


def cast_mesh(mesh: Mesh, unit_mm: float, edge_mm: float) -> HeightMap:
    """The top of the mesh, seen straight down on a square grid."""
    import open3d

    low, high = mesh.vertices.min(axis=0) * unit_mm, mesh.vertices.max(axis=0) * unit_mm
    y, x = _grid_mm(high[1] - low[1], high[0] - low[0], edge_mm)
    above_mm = high[2] - low[2] + 1
    rays = np.zeros((len(y), len(x), 6), np.float32)
    rays[..., 0], rays[..., 1], rays[..., 2], rays[..., 5] = x, y[:, None], above_mm, -1
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(
        (mesh.vertices * unit_mm - low).astype(np.float32), mesh.triangles.astype(np.uint32)
    )
    depth_mm = scene.cast_rays(rays)["t_hit"].numpy()
    heights_um = np.where(np.isfinite(depth_mm), (low[2] + above_mm - depth_mm) * 1e3, np.nan)
    return HeightMap(heights_um, (edge_mm * 1e3, edge_mm * 1e3), mesh.simulated)


def resample(surface: HeightMap, edge_mm: float) -> HeightMap:
    from scipy.ndimage import map_coordinates

    (rows, columns), (dy, dx) = surface.heights_um.shape, surface.known_pitch_um()
    y, x = _grid_mm((rows - 1) * dy / 1e3, (columns - 1) * dx / 1e3, edge_mm)
    places = np.meshgrid(y * 1e3 / dy, x * 1e3 / dx, indexing="ij")
    heights_um = map_coordinates(surface.heights_um, places, order=1, mode="nearest")
    return HeightMap(heights_um, (edge_mm * 1e3, edge_mm * 1e3), surface.simulated)


def flank(heap: HeightMap, foot_mm: float) -> tuple[Mesh, float]:
    """The heap above its foot as a mesh, and the share of its outline that was measured.

    The mat is the second percentile of the heights, and the heap the largest connected region more
    than `foot_mm` above it.
    """
    from scipy import ndimage

    heights_mm = heap.heights_um.astype(np.float64) / 1e3
    measured = ~np.isnan(heights_mm)
    mat_mm = np.percentile(heights_mm[measured], 2) if measured.any() else 0
    regions, count = ndimage.label(heights_mm > mat_mm + foot_mm)
    if not count:
        raise InputError(f"no heap: nothing stands more than {foot_mm:g} mm above the mat")
    inside = regions == 1 + np.argmax(np.bincount(regions.ravel())[1:])
    triangles = grid_triangles(*inside.shape)
    y, x = np.indices(inside.shape) * np.reshape(heap.known_pitch_um(), (2, 1, 1)) / 1e3
    vertices = np.stack([x, y, heights_mm], axis=-1).reshape(-1, 3)
    mesh = Mesh(vertices, triangles[inside.ravel()[triangles].all(axis=1)], 1.0, heap.simulated)
    return mesh, float(measured[ndimage.binary_fill_holes(inside)].mean())


def typical_edge(mesh: Mesh) -> float:
    """Median over the triangles of the side of a square with twice their area, in mesh units."""
    a, b, c = mesh.vertices[mesh.triangles[:: len(mesh.triangles) // 20_000 + 1].T]
    return float(np.sqrt(np.median(np.linalg.norm(np.cross(b - a, c - a), axis=1))))


def _grid_mm(depth_mm: float, width_mm: float, edge_mm: float) -> tuple[Floats, Floats]:
    if min(depth_mm, width_mm) < 8 * edge_mm or depth_mm * width_mm > MAX_CELLS * edge_mm**2:
        raise InputError(
            f"spans {width_mm:.4g} × {depth_mm:.4g} mm, which is no size for a heap sampled "
            f"every {edge_mm:g} mm: check its unit"
        )
    return np.arange(edge_mm / 2, depth_mm, edge_mm), np.arange(edge_mm / 2, width_mm, edge_mm)
