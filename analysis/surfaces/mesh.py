"""A surface made of triangles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_TRIANGLES = 50_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    """Vertices, and the triangles that join them.

    If either is a NumPy masked array, masked vertices and triangles are left out, and so is every
    triangle that uses a masked vertex.
    """

    vertices: NDArray[np.float64]  # [n, 3]: x, y and z
    triangles: NDArray[np.int32]  # [m, 3]: indices into the vertices
    unit_mm: float | None = None  # length of one coordinate unit; None if the scale is unknown
    simulated: bool = False
    nominal_scale: bool = False  # if the scale comes from a printed mat that nobody measured
    resolution_um: float | None = None  # as for a `HeightMap`

    def __post_init__(self) -> None:
        if np.ma.isMaskedArray(self.vertices) or np.ma.isMaskedArray(self.triangles):
            vertices, triangles = _without_masked(self.vertices, self.triangles)
            object.__setattr__(self, "vertices", vertices)
            object.__setattr__(self, "triangles", triangles)


def grid_triangles(rows: int, columns: int) -> NDArray[np.int32]:
    """Return two triangles for each cell of a row-major grid. They face up if y grows by row."""
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    origin = index[:-1, :-1]
    next_column = index[:-1, 1:]
    opposite = index[1:, 1:]
    next_row = index[1:, :-1]
    corners = [origin, next_column, opposite, origin, opposite, next_row]
    return np.stack(corners, axis=-1).reshape(-1, 3)


def _without_masked(
    vertices: NDArray[np.float64], triangles: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    masked_vertices = np.flatnonzero(np.ma.getmaskarray(vertices).any(axis=1))
    corners = np.asarray(triangles)
    is_masked_corner = np.ma.getmaskarray(triangles) | np.isin(corners, masked_vertices)
    kept = corners[~is_masked_corner.any(axis=1)]
    # Each index falls by the number of masked vertices before it.
    renumbered = kept - np.searchsorted(masked_vertices, kept)
    return np.delete(np.asarray(vertices), masked_vertices, axis=0), renumbered.astype(np.int32)
