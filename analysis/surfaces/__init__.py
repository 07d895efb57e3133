"""The forms in which a surface is held in memory: a height map, a mesh or a profile."""

from surfgrade.analysis.surfaces.arrays import Floats, Mask
from surfgrade.analysis.surfaces.height_map import MAX_POINTS, HeightMap, check_shape
from surfgrade.analysis.surfaces.mesh import MAX_TRIANGLES, Mesh, grid_triangles
from surfgrade.analysis.surfaces.profile import Profile

__all__ = [
    "MAX_POINTS",
    "MAX_TRIANGLES",
    "SIMULATED_MARK",
    "Floats",
    "HeightMap",
    "Mask",
    "Mesh",
    "Profile",
    "Surface",
    "SurfaceOrProfile",
    "check_shape",
    "grid_triangles",
]

Surface = HeightMap | Mesh
SurfaceOrProfile = Surface | Profile

SIMULATED_MARK = "surfgrade simulator"
"""Files from our simulators carry this text, so that nobody takes them for measurements."""
