"""Samples the top of a mesh on a square grid, as seen from straight above."""

import math

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces.arrays import Floats

# Each triangle grows by this share of its size, so that no point falls between two neighbours.
_OVERLAP = 1e-7


def from_above(
    vertices: Floats, triangles: NDArray[np.int32], y: Floats, x: Floats
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Return the highest z at each grid point, and the index of the triangle that it lies on.

    The axes `y` and `x` must rise in equal steps. Points outside the mesh get NaN and -1.
    """
    shape = (len(y), len(x))
    top = np.full(shape, np.nan)
    top_triangles = np.full(shape, -1, np.int32)
    origin = (float(x[0]), float(y[0]))
    points_per_unit = 1 / float(x[1] - x[0])
    _draw(np.asarray(vertices, np.float64), triangles, origin, points_per_unit, top, top_triangles)
    return top, top_triangles


@kernel
def _draw(
    vertices: NDArray[np.float64],
    triangles: NDArray[np.int32],
    origin: tuple[float, float],
    scale: float,
    top: NDArray[np.float64],
    top_triangles: NDArray[np.int32],
) -> None:
    for index in range(len(triangles)):
        a = triangles[index, 0]
        b = triangles[index, 1]
        c = triangles[index, 2]
        # In grid steps: corner a from the origin, and corners b and c from corner a.
        ax = (vertices[a, 0] - origin[0]) * scale
        ay = (vertices[a, 1] - origin[1]) * scale
        bx = (vertices[b, 0] - vertices[a, 0]) * scale
        by = (vertices[b, 1] - vertices[a, 1]) * scale
        cx = (vertices[c, 0] - vertices[a, 0]) * scale
        cy = (vertices[c, 1] - vertices[a, 1]) * scale
        area = bx * cy - by * cx
        if not abs(area) > 1e-12:
            continue
        first_row = max(math.ceil(ay + min(0.0, by, cy) - 1e-6), 0)
        end_row = min(math.floor(ay + max(0.0, by, cy) + 1e-6) + 1, len(top))
        for row in range(first_row, end_row):
            # Along a row, the barycentric weight of each corner is start + slope * (x - ax).
            b_start = -(row - ay) * cx / area
            b_slope = cy / area
            c_start = (row - ay) * bx / area
            c_slope = -by / area
            a_start = 1 - b_start - c_start
            a_slope = -b_slope - c_slope
            # The triangle covers the part of the row where all three weights are positive.
            left = -ax
            right = top.shape[1] - 1 - ax
            for start, slope in ((b_start, b_slope), (c_start, c_slope), (a_start, a_slope)):
                if slope > 0:
                    left = max(left, (-_OVERLAP - start) / slope)
                elif slope < 0:
                    right = min(right, (-_OVERLAP - start) / slope)
            if not left <= right:
                continue
            last_column = min(math.floor(ax + right), top.shape[1] - 1)
            for column in range(max(math.ceil(ax + left), 0), last_column + 1):
                b_weight = b_start + b_slope * (column - ax)
                c_weight = c_start + c_slope * (column - ax)
                z = (
                    (1 - b_weight - c_weight) * vertices[a, 2]
                    + b_weight * vertices[b, 2]
                    + c_weight * vertices[c, 2]
                )
                if not z <= top[row, column]:  # also true where the point is still NaN
                    top[row, column] = z
                    top_triangles[row, column] = index
