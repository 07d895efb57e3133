"""What follows from the heights alone: slopes, horizons, and the paths of light in the powder."""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, Spans
from surfgrade.analysis.photos.reconstruction.views import blurred

Horizons = NDArray[np.uint8]

DIRECTIONS = 32
"""Of the horizon. They turn from +x to +y."""
DIFFUSION_STEP = 0.2
"""One step of diffusion adds twice this many squared pitches of variance. 0.25 is unstable."""
_FURTHEST_HORIZON_MM = 40
_REACH_GROWTH = 1.45


class Terrain(NamedTuple):
    """One state of the heights, prepared for rendering. Maps are [row, column]."""

    x_mm: Singles
    y_mm: Singles
    spans: Spans
    heights_mm: Singles
    slopes: Singles  # [x or y, row, column]
    smooth_slopes: Singles  # the same after a slight blur
    horizons: Horizons  # [direction, row, column]: the sine of its elevation, from 0 to 255
    sky: Singles  # [xyz, row, column]: the light vector of an evenly bright sky
    links: Singles  # [4, row, column]: conductance to the right, down, down right and down left


def terrain_of(grid: Grid, heights_mm: Singles, pool: Executor) -> Terrain:
    """Works on all threads of the pool."""
    terrain = Terrain(
        x_mm=grid.x_mm.astype(np.float32),
        y_mm=grid.y_mm.astype(np.float32),
        spans=grid.spans,
        heights_mm=heights_mm,
        slopes=np.array(grid.slopes(heights_mm)),
        smooth_slopes=np.array(grid.slopes(blurred(heights_mm, 0.7))),
        horizons=np.zeros((DIRECTIONS, *grid.shape), np.uint8),
        sky=np.zeros((3, *grid.shape), np.float32),
        links=np.zeros((4, *grid.shape), np.float32),
    )
    reaches = [2.0]
    while reaches[-1] * grid.pitch_mm < _FURTHEST_HORIZON_MM:
        reaches.append(max(reaches[-1] + 1, reaches[-1] * _REACH_GROWTH))

    def find_horizon(direction: int) -> None:
        _find_horizon(terrain, direction, grid.pitch_mm, np.array(reaches))

    linking = pool.submit(_link, terrain.slopes, grid.spans, terrain.links)
    list(pool.map(find_horizon, range(DIRECTIONS)))
    _add_up_sky(terrain.horizons, grid.spans, terrain.sky)
    linking.result()
    return terrain


@kernel
def _find_horizon(
    terrain: Terrain, direction: int, pitch_mm: float, reaches: NDArray[np.float64]
) -> None:
    """The steepest rise to any of the points that lie `reaches` pitches away, or the own slope."""
    heights = terrain.heights_mm
    rows, columns = heights.shape
    cos = f4(math.cos(2 * math.pi * direction / DIRECTIONS))
    sin = f4(math.sin(2 * math.pi * direction / DIRECTIONS))
    rises = np.empty(columns, f4)
    for row in range(rows):
        first, end = terrain.spans[row]
        along_x = terrain.slopes[0, row, first:end]
        along_y = terrain.slopes[1, row, first:end]
        own = rises[first:end]
        for n in range(len(own)):
            own[n] = max(along_x[n] * cos + along_y[n] * sin, f4(0))
        for reach in reaches:
            down = math.floor(reach * sin)
            right = math.floor(reach * cos)
            start = max(first, -right)
            stop = min(end, columns - right - 1)
            if not 0 <= row + down < rows - 1 or stop <= start:
                break
            v = f4(reach * sin - down)
            u = f4(reach * cos - right)
            per_mm = f4(1 / (reach * pitch_mm))
            upper = heights[row + down, start + right : stop + right + 1]
            lower = heights[row + down + 1, start + right : stop + right + 1]
            here = heights[row, start:stop]
            steepest = rises[start:stop]
            for n in range(len(here)):
                near = upper[n] + u * (upper[n + 1] - upper[n])
                far = lower[n] + u * (lower[n + 1] - lower[n])
                steepest[n] = max(steepest[n], (near + v * (far - near) - here[n]) * per_mm)
        sines = terrain.horizons[direction, row, first:end]
        for n in range(len(own)):
            sines[n] = np.int32(f4(255) * own[n] / math.sqrt(f4(1) + own[n] * own[n]) + f4(0.5))


@kernel
def _add_up_sky(horizons: Horizons, spans: Spans, sky: Singles) -> None:
    """An open sky gives (0, 0, 1). A parabola stands in for the integral of the level part."""
    for row in range(len(spans)):
        first, end = spans[row]
        x = sky[0, row, first:end]
        y = sky[1, row, first:end]
        z = sky[2, row, first:end]
        for direction in range(DIRECTIONS):
            cos = f4(math.cos(2 * math.pi * direction / DIRECTIONS) / DIRECTIONS)
            sin = f4(math.sin(2 * math.pi * direction / DIRECTIONS) / DIRECTIONS)
            sines = horizons[direction, row, first:end]
            for n in range(len(sines)):
                sine = f4(sines[n]) * f4(1 / 255)
                level = f4(math.pi / 2) - sine * (f4(2) - f4(2 - math.pi / 2) * sine * sine)
                x[n] += level * cos
                y[n] += level * sin
                z[n] += (f4(1) - sine * sine) * f4(1 / DIRECTIONS)


@kernel
def _link(slopes: Singles, spans: Spans, links: Singles) -> None:
    """Light spreads equally far along a slope and on level ground, and hardly passes a cliff."""
    own = np.zeros_like(links)
    for row in range(len(spans)):
        for column in range(spans[row, 0], spans[row, 1]):
            x = slopes[0, row, column]
            y = slopes[1, row, column]
            scale = f4(DIFFUSION_STEP) / (f4(1) + x * x + y * y)
            own[0, row, column] = scale * max(f4(1) + y * y - abs(x * y), f4(0))
            own[1, row, column] = scale * max(f4(1) + x * x - abs(x * y), f4(0))
            own[2, row, column] = scale * max(-x * y, f4(0))
            own[3, row, column] = scale * max(x * y, f4(0))
    for side, (down, right) in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
        for row in range(1, len(spans) - 1):
            first, end = spans[row]
            here = own[side, row, first:end]
            there = own[side, row + down, first + right : end + right]
            link = links[side, row, first:end]
            for n in range(len(link)):  # The two halves of a link conduct in series.
                link[n] = f4(2) * here[n] * there[n] / (here[n] + there[n] + f4(1e-9))
