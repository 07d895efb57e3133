"""The top of a mesh, seen straight down on a square grid."""

import math

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats

_SLACK = 1e-7  # of a triangle's size, so that no point falls between two neighbours


def from_above(
    vertices: Floats, triangles: NDArray[np.int32], y: Floats, x: Floats
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """On those evenly rising axes, the highest z and its triangle; NaN and -1 where none is."""
    top, owners = np.full((len(y), len(x)), np.nan), np.full((len(y), len(x)), -1, np.int32)
    origin = float(x[0]), float(y[0])
    _draw(np.asarray(vertices, np.float64), triangles, origin, 1 / float(x[1] - x[0]), top, owners)
    return top, owners


@kernel
def _draw(
    vertices: NDArray[np.float64],
    triangles: NDArray[np.int32],
    origin: tuple[float, float],
    scale: float,
    top: NDArray[np.float64],
    owners: NDArray[np.int32],
) -> None:
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        x0, y0 = (vertices[a, 0] - origin[0]) * scale, (vertices[a, 1] - origin[1]) * scale
        x1, y1 = (
            (vertices[b, 0] - vertices[a, 0]) * scale,
            (vertices[b, 1] - vertices[a, 1]) * scale,
        )
        x2, y2 = (
            (vertices[c, 0] - vertices[a, 0]) * scale,
            (vertices[c, 1] - vertices[a, 1]) * scale,
        )
        area = x1 * y2 - y1 * x2
        if not abs(area) > 1e-12:
            continue
        first = max(math.ceil(y0 + min(0.0, y1, y2) - 1e-6), 0)
        for row in range(first, min(math.floor(y0 + max(0.0, y1, y2) + 1e-6) + 1, len(top))):
            # The weights of b and c are linear along the row; all three must be positive.
            s0, s1, t0, t1 = -(row - y0) * x2 / area, y2 / area, (row - y0) * x1 / area, -y1 / area
            left, right = -x0, top.shape[1] - 1 - x0
            for start, slope in ((s0, s1), (t0, t1), (1 - s0 - t0, -s1 - t1)):
                if slope > 0:
                    left = max(left, (-_SLACK - start) / slope)
                elif slope < 0:
                    right = min(right, (-_SLACK - start) / slope)
            if left <= right:
                last = min(math.floor(x0 + right), top.shape[1] - 1)
                for column in range(max(math.ceil(x0 + left), 0), last + 1):
                    s, t = s0 + s1 * (column - x0), t0 + t1 * (column - x0)
                    z = (1 - s - t) * vertices[a, 2] + s * vertices[b, 2] + t * vertices[c, 2]
                    if not z <= top[row, column]:
                        top[row, column], owners[row, column] = z, index
