"""The loops that light the table: horizons, lamps, and the spread of light inside the powder."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.simulators.noise import Field


class Ground(NamedTuple):
    """The surface that the lamps shine on, on a square grid over the whole sheet."""

    half_mm: float
    heights: Field
    normals: Field  # [xyz, y, x]
    mat_normals: Field  # the same, of the mat alone
    horizons: Field  # [direction, y, x], in radians


@kernel
def horizons(heights: Field, half_mm: float, growth: float, slopes: Field) -> None:
    """Fill `slopes` [direction, y, x] with the horizon's slope. Directions turn from +x to +y.

    Each point that is looked at lies `growth` times as far away as the one before.
    """
    side = len(heights)
    pitch = 2 * half_mm / (len(heights) - 1)
    for direction in range(len(slopes)):
        sin = math.sin(2 * math.pi * direction / len(slopes))
        cos = math.cos(2 * math.pi * direction / len(slopes))
        for i in range(side):
            reach = 1.5
            while reach * pitch < half_mm:
                di = round(reach * sin)
                dj = round(reach * cos)
                reach *= growth
                if not 0 <= i + di < side:
                    break
                per_mm = np.float32(1 / (pitch * math.sqrt(di * di + dj * dj)))
                first = max(0, -dj)
                last = min(side, side - dj)
                here = heights[i, first:last]
                there = heights[i + di, first + dj : last + dj]
                horizon = slopes[direction, i, first:last]
                for j in range(len(horizon)):
                    horizon[j] = max(horizon[j], (there[j] - here[j]) * per_mm)


@kernel
def shine(ground: Ground, lamp: Field, share: Field, on_powder: Field, on_mat: Field) -> None:
    """Fill `share` with how much of a lamp each place sees, and add its light to the two maps.

    `lamp` is a row of `rays.Lighting.lamps`.
    """
    one = np.float32(1)
    zero = np.float32(0)
    to_x, to_y, to_z, strength, per_distance, radius = lamp
    side = len(share)
    directions = len(ground.horizons)
    places = (np.linspace(-ground.half_mm, ground.half_mm, side) * per_distance).astype(np.float32)
    level = np.float32(math.hypot(to_x, to_y))
    elevation = np.float32(math.atan2(to_z, level))
    steps_per_radian = np.float32(directions / (2 * math.pi))
    middle_step = np.float32(math.atan2(to_y, to_x) * steps_per_radian + directions)
    per_diameter = np.float32(0.5 / radius)
    dz = np.empty(side, np.float32)
    steps = np.empty(side, np.float32)
    elevations = np.empty(side, np.float32)
    falloff = np.empty(side, np.float32)
    horizon = np.empty(side, np.float32)
    for i in range(side):
        dy = to_y - places[i]
        heights = ground.heights[i]
        # A near lamp stands in a slightly different direction at each place. The angles between
        # these directions are small, so their sines serve for them.
        for j in range(side):
            dx = to_x - places[j]
            dz[j] = to_z - heights[j] * per_distance
            across = np.sqrt(dx * dx + dy * dy)
            per_length = one / np.sqrt(across * across + dz[j] * dz[j])
            steps[j] = middle_step + steps_per_radian * (to_x * dy - to_y * dx) / (across * level)
            elevations[j] = elevation + (dz[j] * level - across * to_z) * per_length
            falloff[j] = strength * per_length * per_length * per_length
        _read_horizons(ground.horizons, i, steps, horizon)
        seen = share[i]
        for j in range(side):
            above = (elevations[j] - horizon[j]) * per_diameter
            seen[j] = min(max(np.float32(0.5) + above, zero), one)
        for normals, total in ((ground.normals, on_powder[i]), (ground.mat_normals, on_mat[i])):
            nx = normals[0, i]
            ny = normals[1, i]
            nz = normals[2, i]
            for j in range(side):
                facing = nx[j] * (to_x - places[j]) + ny[j] * dy + nz[j] * dz[j]
                total[j] += max(facing, zero) * falloff[j] * seen[j]


@kernel
def _read_horizons(horizons: Field, row: int, steps: Field, horizon: Field) -> None:
    """Interpolate a row's horizons between directions, whose number is a power of two."""
    wrap = np.uint32(len(horizons) - 1)
    for j in range(len(steps)):
        step = np.uint32(steps[j])
        before = horizons[step & wrap, row, j]
        after = horizons[np.uint32(step + 1) & wrap, row, j]
        horizon[j] = before + (steps[j] - np.float32(step)) * (after - before)


@kernel
def diffuse(light: Field, links: Field, rates: Field, runs: NDArray[np.intp], steps: int) -> Field:
    """Let light flow between neighbouring cells, in the `runs` of row, first and last column.

    `links` are the conductances to the next cell in x, in y, in both, and in y and back in x.
    """
    now = light.copy()
    then = light.copy()
    for _ in range(steps):
        for run in range(len(runs)):
            i, first, last = runs[run]
            below = now[i - 1, first - 1 : last + 1]
            here = now[i, first - 1 : last + 1]
            above = now[i + 1, first - 1 : last + 1]
            sideways = links[0, i, first - 1 : last]
            up = links[1, i, first:last]
            down = links[1, i - 1, first:last]
            up_right = links[2, i, first:last]
            down_left = links[2, i - 1, first - 1 : last]
            up_left = links[3, i, first:last]
            down_right = links[3, i - 1, first + 1 : last + 1]
            rate = rates[i, first:last]
            result = then[i, first:last]
            for j in range(len(result)):
                own = here[j + 1]
                flow = sideways[j] * (here[j] - own) + sideways[j + 1] * (here[j + 2] - own)
                flow += up[j] * (above[j + 1] - own) + down[j] * (below[j + 1] - own)
                flow += up_right[j] * (above[j + 2] - own) + down_left[j] * (below[j] - own)
                flow += up_left[j] * (above[j] - own) + down_right[j] * (below[j + 2] - own)
                result[j] = own + rate[j] * flow
        now, then = then, now
    return now
