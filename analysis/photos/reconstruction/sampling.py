"""The inner loops: looking up places in space in many photos.

Points come as [xyz, n], and are taken a batch at a time. Each step runs over a whole batch before
the next, so that all but the fetching of pixels becomes vector instructions.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel

Grid = NDArray[np.float32]
Weights = NDArray[np.uint8]
f4 = np.float32
u4 = np.uint32

BATCH = 256
UNIT = 32
"""The standard deviation of a texture, whose pixels are signed bytes."""
_LEAST_FREEDOM = 0.2  # weight of the views beyond the first, below which they cannot disagree


class Pictures(NamedTuple):
    """A picture for each camera, cut out of its photo and scaled."""

    pixels: NDArray[Any]  # [view, row, column]
    poses: Grid  # [view, 15]: the 3 × 4 pose, then the camera's place
    lenses: Grid  # [view, 5], in the pixels of that picture


@kernel
def _project(pictures: Pictures, view: int, points: Grid, first: int, last: int, out: Grid) -> None:
    """Fills `out` with u, v and depth."""
    xx, xy, xz, xt, yx, yy, yz, yt, zx, zy, zz, zt, _, _, _ = pictures.poses[view]
    focal, u0, v0, k1, k2 = pictures.lenses[view]
    x, y, z = points[0, first:last], points[1, first:last], points[2, first:last]
    for n in range(len(x)):
        depth = zx * x[n] + zy * y[n] + zz * z[n] + zt
        near = f4(1) / max(depth, f4(1e-3))
        a = (xx * x[n] + xy * y[n] + xz * z[n] + xt) * near
        b = (yx * x[n] + yy * y[n] + yz * z[n] + yt) * near
        radius2 = a * a + b * b
        scale = focal * (f4(1) + radius2 * (k1 + k2 * radius2))
        out[0, n], out[1, n], out[2, n] = scale * a + u0, scale * b + v0, depth


@kernel
def _sample(picture: NDArray[np.int8], at: Grid, packed: NDArray[np.uint32], values: Grid) -> None:
    """Bilinear, at the u and v in `at`, which are overwritten. The edge stands for all beyond."""
    width, flat = u4(picture.shape[1]), picture.view(np.uint8).ravel()
    right, bottom = f4(picture.shape[1] - 1.01), f4(picture.shape[0] - 1.01)
    for n in range(len(values)):
        u, v = min(at[0, n], right), min(at[1, n], bottom)
        u, v = u if u > 0 else f4(0), v if v > 0 else f4(0)
        j, i = np.int32(u), np.int32(v)
        packed[n], at[0, n], at[1, n] = u4(i) * width + u4(j), u - f4(j), v - f4(i)
    for n in range(len(values)):
        above = np.uint64(packed[n])
        below, one = above + width, np.uint64(1)
        upper, lower = flat[above] | flat[above + one] << 8, flat[below] | flat[below + one] << 8
        packed[n] = upper | lower << 16
    for n in range(len(values)):
        a, b = f4(np.int8(packed[n])), f4(np.int8(packed[n] >> 8))
        c, d = f4(np.int8(packed[n] >> 16)), f4(np.int8(packed[n] >> 24))
        upper = a + at[0, n] * (b - a)
        values[n] = upper + at[1, n] * (c + at[0, n] * (d - c) - upper)


@kernel
def look_up(pictures: Pictures, view: int, points: Grid, values: Grid) -> None:
    at, packed = np.empty((3, BATCH), f4), np.empty(BATCH, u4)
    for first in range(0, len(values), BATCH):
        _project(pictures, view, points, first, first + BATCH, at)
        _sample(pictures.pixels[view], at, packed, values[first : first + BATCH])


@kernel
def weigh(
    depths: Pictures,
    view: int,
    points: Grid,
    normals: Grid,
    slack_mm: f4,
    least: f4,
    weights: Weights,
) -> None:
    """How squarely a camera faces each point, beyond the `least` cosine; 0 if it is hidden.

    The points themselves are drawn into the view's depth picture, and hide each other there.
    """
    rows, columns = depths.pixels.shape[1:]
    nearest, at = depths.pixels[view].ravel(), np.empty((3, BATCH), f4)
    places, depth = np.empty(len(weights), u4), np.empty(len(weights), f4)
    ex, ey, ez = depths.poses[view, 12:]
    for first in range(0, len(weights), BATCH):
        last = first + BATCH
        _project(depths, view, points, first, last, at)
        x, y, z = points[0, first:last], points[1, first:last], points[2, first:last]
        nx, ny, nz = normals[0, first:last], normals[1, first:last], normals[2, first:last]
        facings, cells, far = weights[first:last], places[first:last], depth[first:last]
        for n in range(len(x)):
            u, v = at[0, n] + f4(0.5), at[1, n] + f4(0.5)
            is_in = (u > 0) & (v > 0) & (u < f4(columns)) & (v < f4(rows))
            cells[n] = np.int32(v) * np.int32(columns) + np.int32(u) if is_in else 0
            far[n] = at[2, n] if is_in else f4(np.inf)
        for n in range(len(x)):
            dx, dy, dz = ex - x[n], ey - y[n], ez - z[n]
            facing = (dx * nx[n] + dy * ny[n] + dz * nz[n]) / math.sqrt(dx * dx + dy * dy + dz * dz)
            facings[n] = np.int32(max(facing - least, f4(0)) * (f4(255) / (f4(1) - least)))
    for n in range(len(places)):
        nearest[places[n]] = min(nearest[places[n]], depth[n])
    for n in range(len(places)):
        weights[n] *= depth[n] < nearest[places[n]] + slack_mm


@kernel
def sweep(
    pictures: Pictures,
    starts: Grid,
    ends: Grid,
    weights: Weights,
    span: tuple[int, int],
    spreads: Grid,
    evidence: Grid,
) -> None:
    """Compares the views at even stops from each point's start to its end, for a span of points.

    `spreads` [point, stop] gets the variance between the views. `evidence` [point, 2] gets their
    weight beyond the first, and their mean square half way. Textures count as of variance 1.
    """
    stops, per_unit = spreads.shape[1], f4(1 / UNIT**2)
    start, end, at = np.empty((3, BATCH), f4), np.empty((3, BATCH), f4), np.empty((3, BATCH), f4)
    sums, squares = np.empty((stops + 1, BATCH), f4), np.empty((stops + 1, BATCH), f4)
    packed, weight, seen = np.empty(BATCH, u4), np.empty(BATCH, f4), np.empty(BATCH, f4)
    for first in range(span[0], span[1], BATCH):
        last = min(first + BATCH, span[1])
        values = seen[: last - first]
        sums.fill(0)
        squares.fill(0)
        for view in range(len(weights)):
            given, most = weights[view, first:last], 0
            for n in range(len(given)):
                weight[n], most = f4(given[n]) * f4(1 / 255), most | given[n]
                sums[stops, n] += weight[n]
                squares[stops, n] += weight[n] * weight[n]
            if not most:
                continue
            _project(pictures, view, starts, first, last, start)
            _project(pictures, view, ends, first, last, end)
            for stop in range(stops):
                share = f4(stop / (stops - 1))
                for axis in range(2):
                    for n in range(len(values)):
                        at[axis, n] = start[axis, n] + share * (end[axis, n] - start[axis, n])
                _sample(pictures.pixels[view], at, packed, values)
                for n in range(len(values)):
                    sums[stop, n] += weight[n] * values[n]
                    squares[stop, n] += weight[n] * values[n] * values[n]
        for n in range(len(values)):
            per_weight = f4(1) / (sums[stops, n] + f4(1e-6))
            freedom = sums[stops, n] - squares[stops, n] * per_weight
            scale, is_free = per_unit / freedom, freedom > _LEAST_FREEDOM
            for stop in range(stops):
                apart = squares[stop, n] - sums[stop, n] * sums[stop, n] * per_weight
                spreads[first + n, stop] = apart * scale if is_free else 1
            evidence[first + n, 0] = freedom
            evidence[first + n, 1] = squares[stops // 2, n] * per_unit * per_weight
