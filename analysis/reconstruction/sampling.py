"""The inner loops: looking up places in space in many photos at once."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import inlined, kernel

Grid = NDArray[np.float32]
Mask = NDArray[np.bool_]
UNIT = 32
"""The standard deviation of a texture, whose pixels are single bytes."""
_LEAST_FREEDOM = 0.2  # weight of the views beyond the first, below which they cannot disagree
_LEAST_FACING = 0.25  # cosine of the most oblique view that counts
f4 = np.float32


class Pictures(NamedTuple):
    """A picture for each camera, cut out of its photo and scaled."""

    pixels: NDArray[Any]  # [view, row, column]
    poses: Grid  # [view, 15]: the 3 × 4 pose, then the camera's place
    lenses: Grid  # [view, 5], in the pixels of that picture


@inlined
def _project(pose: Grid, lens: Grid, x: f4, y: f4, z: f4) -> tuple[f4, f4, f4]:
    depth = pose[8] * x + pose[9] * y + pose[10] * z + pose[11]
    near = f4(1) / depth
    a = (pose[0] * x + pose[1] * y + pose[2] * z + pose[3]) * near
    b = (pose[4] * x + pose[5] * y + pose[6] * z + pose[7]) * near
    radius2 = a * a + b * b
    focal = lens[0] * (f4(1) + radius2 * (lens[3] + lens[4] * radius2))
    return focal * a + lens[1], focal * b + lens[2], depth


@inlined
def _value(picture: NDArray[Any], u: f4, v: f4) -> f4:
    i, j = np.uint32(v), np.uint32(u)
    right, down, one = u - f4(j), v - f4(i), np.uint32(1)
    a, b = f4(picture[i, j]), f4(picture[i, j + one])
    c, d = f4(picture[i + one, j]), f4(picture[i + one, j + one])
    upper = a + right * (b - a)
    return upper + down * (c + right * (d - c) - upper)


@inlined
def _is_within(picture: NDArray[Any], u: f4, v: f4) -> bool:
    return bool((u >= 0) & (v >= 0) & (u < picture.shape[1] - 1) & (v < picture.shape[0] - 1))


@kernel
def look_up(pictures: Pictures, view: int, points: Grid, values: Grid) -> None:
    """What one picture shows at each of [n, xyz]; left as it is beyond the picture."""
    picture, pose, lens = pictures.pixels[view], pictures.poses[view], pictures.lenses[view]
    for n in range(len(points)):
        u, v, depth = _project(pose, lens, points[n, 0], points[n, 1], points[n, 2])
        if depth > 0 and _is_within(picture, u, v):
            values[n] = _value(picture, u, v)


@kernel
def weigh(
    depths: Pictures,
    view: int,
    points: Grid,
    normals: Grid,
    slack_mm: float,
    weights: NDArray[np.uint8],
) -> None:
    """How well a camera sees each point: by how squarely it faces it, and 0 if it is hidden.

    The points themselves are drawn into the view's depth picture, and hide each other there.
    """
    nearest, pose, lens = depths.pixels[view], depths.poses[view], depths.lenses[view]
    for is_drawn in (False, True):
        for n in range(len(points)):
            x, y, z = points[n, 0], points[n, 1], points[n, 2]
            dx, dy, dz = pose[12] - x, pose[13] - y, pose[14] - z
            facing = dx * normals[n, 0] + dy * normals[n, 1] + dz * normals[n, 2]
            facing /= math.sqrt(dx * dx + dy * dy + dz * dz)
            u, v, depth = _project(pose, lens, x, y, z)
            if depth > 0 and _is_within(nearest, u, v):
                i, j = np.uint32(v + 0.5), np.uint32(u + 0.5)
                if not is_drawn:
                    nearest[i, j] = min(nearest[i, j], depth)
                elif depth < nearest[i, j] + slack_mm:
                    weights[n] = 255 * max(facing - _LEAST_FACING, 0) / (1 - _LEAST_FACING)


@kernel
def sweep(
    pictures: Pictures,
    points: Grid,
    steps: Grid,
    weights: NDArray[np.uint8],
    span: tuple[int, int],
    sums: Grid,
    spreads: Grid,
    evidence: Grid,
) -> None:
    """Moves a span of the points by whole `steps` to either side, and compares the views there.

    `spreads` [point, stop] gets the variance between the views, and `evidence` [point, 2] their
    total weight and mean square, both in a texture's own unit. `sums` is scratch.
    """
    stops, at_once = spreads.shape[1], sums.shape[1]
    reach, per_unit = f4(stops // 2), f4(1 / UNIT**2)
    for first in range(span[0], span[1], at_once):
        last = min(first + at_once, span[1])
        sums[:] = 0
        for view in range(len(weights)):
            picture, pose, lens = pictures.pixels[view], pictures.poses[view], pictures.lenses[view]
            for n in range(np.uint64(first), np.uint64(last)):
                if weights[view, n]:
                    x, y, z = points[n, 0], points[n, 1], points[n, 2]
                    u, v, _ = _project(pose, lens, x, y, z)
                    du, dv, _ = _project(
                        pose, lens, x + steps[n, 0], y + steps[n, 1], z + steps[n, 2]
                    )
                    du, dv = du - u, dv - v
                    u, v = u - reach * du, v - reach * dv
                    if _is_within(picture, u, v) & _is_within(
                        picture, u + f4(stops) * du, v + f4(stops) * dv
                    ):
                        weight, slot = f4(weights[view, n]) * f4(1 / 255), np.uint32(n - first)
                        for stop in range(np.uint32(stops)):
                            value = _value(picture, u + f4(stop) * du, v + f4(stop) * dv)
                            sums[0, slot, stop] += weight * value
                            sums[1, slot, stop] += weight * value * value
                        sums[2, slot, 0] += weight
                        sums[2, slot, 1] += weight * weight
        for n in range(first, last):
            total = sums[2, n - first, 0] + f4(1e-6)
            freedom = total - sums[2, n - first, 1] / total
            for stop in range(stops):
                apart = sums[1, n - first, stop] - sums[0, n - first, stop] ** 2 / total
                spreads[n, stop] = apart * per_unit / freedom if freedom > _LEAST_FREEDOM else 1
            evidence[n, 0] = freedom
            evidence[n, 1] = sums[1, n - first, stops // 2] * per_unit / total
