"""How bright each point of a terrain is, with the table at one angle."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, Spans
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting, diffusion_steps
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS, Terrain
from surfgrade.analysis.photos.reconstruction.views import blurred

_BOUNCE_REACH_MM = 2.0


class Rendering(NamedTuple):
    """The light that leaves each point, and its parts. All are [row, column]."""

    brightness: Singles
    spread: list[Singles]  # the light after each of the lighting's `SPREADS_MM`
    surroundings: Singles  # the mean light nearby, before any has bounced


def render(
    grid: Grid, terrain: Terrain, lighting: Lighting, azimuth: float, by_slopes: Singles
) -> Rendering:
    """`azimuth` is the camera's, in `DIRECTIONS`.

    `by_slopes` [x or y, row, column] is filled with how the light changes with each slope.
    """
    light = np.zeros(grid.shape, np.float32)
    _shine(terrain, lighting.single_lamps(), f4(lighting.sky), azimuth, light, by_slopes)
    surroundings = _mean_nearby(grid, light)
    hidden_sky = cv2.subtract(1.0, terrain.sky[2])
    light += cv2.multiply(surroundings, hidden_sky, scale=lighting.bounce)

    brightness = np.full(grid.shape, lighting.stray, np.float32)
    spread = []
    steps_done = 0
    for steps, share in zip(diffusion_steps(grid.pitch_mm), lighting.spread_shares, strict=True):
        if steps > steps_done:
            light = _diffused(light, terrain.links, grid.spans, steps - steps_done)
            steps_done = steps
        spread.append(light)
        cv2.scaleAdd(light, float(share), brightness, brightness)
    return Rendering(brightness, spread, surroundings)


def _mean_nearby(grid: Grid, light: Singles) -> Singles:
    step = max(1, round(_BOUNCE_REACH_MM / 2 / grid.pitch_mm))
    sparse = np.s_[step // 2 :: step, step // 2 :: step]
    sigma = _BOUNCE_REACH_MM / (step * grid.pitch_mm)
    cover = blurred(grid.is_free[sparse].astype(np.float32), sigma) + f4(1e-6)
    return grid.enlarged(blurred(light[sparse] * grid.is_free[sparse], sigma) / cover)


@kernel
def _shine(
    terrain: Terrain, lamps: Singles, sky: f4, azimuth: float, light: Singles, by_slopes: Singles
) -> None:
    """Adds up the light vector of all that is above each point's horizon, as for matt paint."""
    vectors = np.empty((3, light.shape[1]), f4)
    for row in range(len(light)):
        first, end = terrain.spans[row]
        x = vectors[0, first:end]
        y = vectors[1, first:end]
        z = vectors[2, first:end]
        for axis in range(3):
            from_sky = terrain.sky[axis, row, first:end]
            vector = vectors[axis, first:end]
            for n in range(len(vector)):
                vector[n] = sky * from_sky[n]
        for lamp in range(len(lamps)):
            around, level, upward, top, per_sine = lamps[lamp]
            direction = (around + azimuth) % DIRECTIONS
            before = terrain.horizons[int(direction) % DIRECTIONS, row, first:end]
            after = terrain.horizons[(int(direction) + 1) % DIRECTIONS, row, first:end]
            of_after = f4(direction % 1 / 255) * per_sine
            of_before = f4(1 / 255) * per_sine - of_after
            along_x = level * f4(math.cos(2 * math.pi * direction / DIRECTIONS))
            along_y = level * f4(math.sin(2 * math.pi * direction / DIRECTIONS))
            for n in range(len(x)):
                seen = top * per_sine - of_before * f4(before[n]) - of_after * f4(after[n])
                seen = min(max(seen, f4(0)), f4(1))
                x[n] += seen * along_x
                y[n] += seen * along_y
                z[n] += seen * upward
        slope_x = terrain.slopes[0, row, first:end]
        slope_y = terrain.slopes[1, row, first:end]
        lit = light[row, first:end]
        by_x = by_slopes[0, row, first:end]
        by_y = by_slopes[1, row, first:end]
        for n in range(len(x)):
            upright = f4(1) / math.sqrt(f4(1) + slope_x[n] * slope_x[n] + slope_y[n] * slope_y[n])
            value = max((z[n] - slope_x[n] * x[n] - slope_y[n] * y[n]) * upright, f4(0))
            lit[n] = value
            by_x[n] = -upright * (x[n] + value * slope_x[n] * upright)
            by_y[n] = -upright * (y[n] + value * slope_y[n] * upright)


@kernel
def _diffused(light: Singles, links: Singles, spans: Spans, steps: int) -> Singles:
    buffers = np.zeros((min(steps, 2), *light.shape), f4)
    for step in range(steps):
        result = buffers[step % 2]
        for row in range(1, len(spans) - 1):
            first, end = spans[row]
            # These start one column early, so n + 1 is the point's own column.
            above = light[row - 1, first - 1 : end + 1]
            level = light[row, first - 1 : end + 1]
            below = light[row + 1, first - 1 : end + 1]
            across = links[0, row, first - 1 : end]
            up = links[1, row - 1, first:end]
            down = links[1, row, first:end]
            up_left = links[2, row - 1, first - 1 : end - 1]
            down_right = links[2, row, first:end]
            up_right = links[3, row - 1, first + 1 : end + 1]
            down_left = links[3, row, first:end]
            out = result[row, first:end]
            for n in range(len(out)):
                own = level[n + 1]
                flow = across[n] * (level[n] - own) + across[n + 1] * (level[n + 2] - own)
                flow += up[n] * (above[n + 1] - own) + down[n] * (below[n + 1] - own)
                flow += up_left[n] * (above[n] - own) + down_right[n] * (below[n + 2] - own)
                flow += up_right[n] * (above[n + 2] - own) + down_left[n] * (below[n] - own)
                out[n] = own + flow
        light = result
    return light
