"""The compiled inner loops, which look up places in space in many photos.

Points come as [xyz, point], and are taken a batch at a time. Each step runs over a whole batch
before the next begins, so that everything but the fetching of pixels becomes vector instructions.
Constants are wrapped in `f4`, because a plain float would make the arithmetic 64 bits wide.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel

Singles = NDArray[np.float32]
Weights = NDArray[np.uint8]
f4 = np.float32
u4 = np.uint32

BATCH = 256
TEXTURE_SIGMA = 32
"""The standard deviation of a texture, whose pixels are signed bytes."""
_LEAST_SUPPORT = 0.2  # weight of the views beyond the first; with less, they cannot disagree


class Pictures(NamedTuple):
    """A picture for each camera, cut out of its photo and scaled."""

    pixels: NDArray[Any]  # [view, row, column]
    poses: Singles  # [view, 15]: the 3 × 4 pose, then the camera's position
    lenses: Singles  # [view, 5], in the pixels of that picture


@kernel
def _project(
    pictures: Pictures, view: int, points: Singles, first: int, last: int, out: Singles
) -> None:
    """Fills `out` with the column u, the row v and the depth of the points `first` to `last`."""
    xx, xy, xz, xt, yx, yy, yz, yt, zx, zy, zz, zt, _, _, _ = pictures.poses[view]
    focal, u0, v0, k1, k2 = pictures.lenses[view]
    x = points[0, first:last]
    y = points[1, first:last]
    z = points[2, first:last]
    for n in range(len(x)):
        depth = zx * x[n] + zy * y[n] + zz * z[n] + zt
        per_depth = f4(1) / max(depth, f4(1e-3))
        right = (xx * x[n] + xy * y[n] + xz * z[n] + xt) * per_depth
        down = (yx * x[n] + yy * y[n] + yz * z[n] + yt) * per_depth
        radius2 = right * right + down * down
        scale = focal * (f4(1) + radius2 * (k1 + k2 * radius2))
        out[0, n] = scale * right + u0
        out[1, n] = scale * down + v0
        out[2, n] = depth


@kernel
def _interpolate(
    picture: NDArray[np.int8], at: Singles, scratch: NDArray[np.uint32], values: Singles
) -> None:
    """Bilinear, at the u and v in `at`, which are overwritten. Outside, the edge is repeated."""
    width = u4(picture.shape[1])
    pixels = picture.view(np.uint8).ravel()
    last_u = f4(picture.shape[1] - 1.01)
    last_v = f4(picture.shape[0] - 1.01)
    # First, `scratch` gets the index of each upper left pixel, and `at` the fractions.
    for n in range(len(values)):
        u = min(at[0, n], last_u)
        v = min(at[1, n], last_v)
        u = u if u > 0 else f4(0)  # NaN becomes 0 too
        v = v if v > 0 else f4(0)
        column = np.int32(u)
        row = np.int32(v)
        scratch[n] = u4(row) * width + u4(column)
        at[0, n] = u - f4(column)
        at[1, n] = v - f4(row)
    # Then it gets the four pixels around each place, one in each byte.
    one = np.uint64(1)
    for n in range(len(values)):
        above = np.uint64(scratch[n])
        below = above + width
        upper_pair = pixels[above] | pixels[above + one] << 8
        lower_pair = pixels[below] | pixels[below + one] << 8
        scratch[n] = upper_pair | lower_pair << 16
    for n in range(len(values)):
        upper_left = f4(np.int8(scratch[n]))
        upper_right = f4(np.int8(scratch[n] >> 8))
        lower_left = f4(np.int8(scratch[n] >> 16))
        lower_right = f4(np.int8(scratch[n] >> 24))
        upper = upper_left + at[0, n] * (upper_right - upper_left)
        values[n] = upper + at[1, n] * (lower_left + at[0, n] * (lower_right - lower_left) - upper)


@kernel
def look_up(pictures: Pictures, view: int, points: Singles, values: Singles) -> None:
    """Fills `values` with what one view's picture shows at each point."""
    at = np.empty((3, BATCH), f4)
    scratch = np.empty(BATCH, u4)
    for first in range(0, len(values), BATCH):
        _project(pictures, view, points, first, first + BATCH, at)
        _interpolate(pictures.pixels[view], at, scratch, values[first : first + BATCH])


@kernel
def weigh(
    depth_buffers: Pictures,
    view: int,
    points: Singles,
    normals: Singles,
    tolerance_mm: f4,
    least_cosine: f4,
    weights: Weights,
) -> None:
    """Fills `weights` with how squarely one camera faces each point, from 0 to 255.

    A hidden point gets 0. To find those, the points are drawn into the view's depth buffer.
    """
    rows, columns = depth_buffers.pixels.shape[1:]
    nearest = depth_buffers.pixels[view].ravel()
    at = np.empty((3, BATCH), f4)
    cells = np.empty(len(weights), u4)
    depths = np.empty(len(weights), f4)
    camera_x, camera_y, camera_z = depth_buffers.poses[view, 12:]
    for first in range(0, len(weights), BATCH):
        last = first + BATCH
        _project(depth_buffers, view, points, first, last, at)
        x = points[0, first:last]
        y = points[1, first:last]
        z = points[2, first:last]
        nx = normals[0, first:last]
        ny = normals[1, first:last]
        nz = normals[2, first:last]
        batch_weights = weights[first:last]
        batch_cells = cells[first:last]
        batch_depths = depths[first:last]
        for n in range(len(x)):
            u = at[0, n] + f4(0.5)
            v = at[1, n] + f4(0.5)
            is_inside = (u > 0) & (v > 0) & (u < f4(columns)) & (v < f4(rows))
            batch_cells[n] = np.int32(v) * np.int32(columns) + np.int32(u) if is_inside else 0
            batch_depths[n] = at[2, n] if is_inside else f4(np.inf)
        for n in range(len(x)):
            dx = camera_x - x[n]
            dy = camera_y - y[n]
            dz = camera_z - z[n]
            cosine = (dx * nx[n] + dy * ny[n] + dz * nz[n]) / math.sqrt(dx * dx + dy * dy + dz * dz)
            excess = max(cosine - least_cosine, f4(0))
            batch_weights[n] = np.int32(excess * (f4(255) / (f4(1) - least_cosine)))
    for n in range(len(cells)):
        nearest[cells[n]] = min(nearest[cells[n]], depths[n])
    for n in range(len(cells)):
        is_visible = depths[n] < nearest[cells[n]] + tolerance_mm
        weights[n] = weights[n] if is_visible else 0


@kernel
def sweep(
    pictures: Pictures,
    starts: Singles,
    ends: Singles,
    weights: Weights,
    span: tuple[int, int],
    variances: Singles,
    evidence: Singles,
) -> None:
    """Compares the views at evenly spaced candidates, from each point's start to its end.

    It works on the points in `span`. `variances` [point, candidate] gets the weighted variance
    between the views. `evidence` [point, 2] gets the support, which is the views' weight beyond
    the first, and their mean square at the middle candidate. A texture's own variance counts as 1.
    """
    candidates = variances.shape[1]
    per_variance = f4(1 / TEXTURE_SIGMA**2)
    start = np.empty((3, BATCH), f4)
    end = np.empty((3, BATCH), f4)
    at = np.empty((3, BATCH), f4)
    # The last row of these two holds the sums of the weights themselves.
    sums = np.empty((candidates + 1, BATCH), f4)
    squares = np.empty((candidates + 1, BATCH), f4)
    scratch = np.empty(BATCH, u4)
    weight = np.empty(BATCH, f4)
    value_buffer = np.empty(BATCH, f4)
    for first in range(span[0], span[1], BATCH):
        last = min(first + BATCH, span[1])
        values = value_buffer[: last - first]
        sums.fill(0)
        squares.fill(0)
        for view in range(len(weights)):
            byte_weights = weights[view, first:last]
            any_bits = 0
            for n in range(len(byte_weights)):
                weight[n] = f4(byte_weights[n]) * f4(1 / 255)
                any_bits |= byte_weights[n]
                sums[candidates, n] += weight[n]
                squares[candidates, n] += weight[n] * weight[n]
            if not any_bits:  # This view sees nothing of the batch.
                continue
            _project(pictures, view, starts, first, last, start)
            _project(pictures, view, ends, first, last, end)
            for candidate in range(candidates):
                share = f4(candidate / (candidates - 1))
                for axis in range(2):
                    for n in range(len(values)):
                        at[axis, n] = start[axis, n] + share * (end[axis, n] - start[axis, n])
                _interpolate(pictures.pixels[view], at, scratch, values)
                for n in range(len(values)):
                    sums[candidate, n] += weight[n] * values[n]
                    squares[candidate, n] += weight[n] * values[n] * values[n]
        for n in range(len(values)):
            per_weight = f4(1) / (sums[candidates, n] + f4(1e-6))
            support = sums[candidates, n] - squares[candidates, n] * per_weight
            scale = per_variance / support
            is_supported = support > _LEAST_SUPPORT
            for candidate in range(candidates):
                total = sums[candidate, n]
                scatter = squares[candidate, n] - total * total * per_weight
                variances[first + n, candidate] = scatter * scale if is_supported else 1
            evidence[first + n, 0] = support
            evidence[first + n, 1] = squares[candidates // 2, n] * per_variance * per_weight
