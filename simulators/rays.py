"""Casting rays onto a height field, and lighting what they meet. Maps are square and centred."""

import math
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.kernel import inlined, kernel
from surfgrade.analysis.surfaces import Floats
from surfgrade.simulators.noise import Field

GRAIN_SIDE = 128
CLEARANCES_MM = (6.0, 0.7)


class Stage(NamedTuple):
    """What lies on the table."""

    heights: Field
    ceilings: Field  # [clearance, y, x]: the highest point within that clearance
    stains: Field  # factor on the powder's reflectance, on the grid of the heights
    half_mm: float
    sheet: Field  # reflectance of the table and its mat
    sheet_half_mm: float
    grain: Field  # a periodic block of unit variance
    grain_mm: float
    contrast: float


@inlined
def sample(field: Field, half_mm: float, x: float, y: float) -> float:
    last = len(field) - 1
    scale = last / (2 * half_mm)
    u = min(max((x + half_mm) * scale, 0.0), last - 1e-3)
    v = min(max((y + half_mm) * scale, 0.0), last - 1e-3)
    i, j = np.uint32(v), np.uint32(u)
    below = field[i, j] + (u - j) * (field[i, j + 1] - field[i, j])
    above = field[i + 1, j] + (u - j) * (field[i + 1, j + 1] - field[i + 1, j])
    return float(below + (v - i) * (above - below))


@kernel
def horizons(heights: Field, half_mm: float, slopes: Field) -> None:
    """[direction, y, x]: the tangent of the skyline's elevation, with directions from +x to +y."""
    side, pitch = len(heights), 2 * half_mm / (len(heights) - 1)
    for direction in range(len(slopes)):
        angle, reach = 2 * math.pi * direction / len(slopes), 1.5
        while reach * pitch < half_mm:
            di, dj = round(reach * math.sin(angle)), round(reach * math.cos(angle))
            per_mm = np.float32(1 / (pitch * math.hypot(di, dj)))
            first, last = max(0, -dj), min(side, side - dj)
            for i in range(max(0, -di), min(side, side - di)):
                here, there = heights[i, first:last], heights[i + di, first + dj : last + dj]
                skyline = slopes[direction, i, first:last]
                for j in range(len(skyline)):
                    skyline[j] = max(skyline[j], (there[j] - here[j]) * per_mm)
            reach *= 1.3


@inlined
def _grain(block: Field, x: float, y: float, z: float) -> float:
    i, j, k = math.floor(x), math.floor(y), math.floor(z)
    total, wrap = 0.0, GRAIN_SIDE - 1
    for a in range(2):
        for b in range(2):
            weight = (x - i if a else 1 - x + i) * (y - j if b else 1 - y + j)
            low = block[(i + a) & wrap, (j + b) & wrap, k & wrap]
            high = block[(i + a) & wrap, (j + b) & wrap, (k + 1) & wrap]
            total += weight * (low + (z - k) * (high - low))
    return total


@kernel
def cast(
    stage: Stage, eye: Floats, axes: Floats, rays: Field, lamps: Field, lit: Field, out: Field
) -> None:
    """Fills `out` [3, row, column] with brightness, its share from powder, and depth.

    `rays` are x/z and y/z along the camera's `axes`. `lamps` are directions times strengths.
    `lit` [lamp, y, x] is the share of each lamp that reaches a place, and last, the ambient light.
    """
    heights, half, sheet_half = stage.heights, stage.half_mm, stage.sheet_half_mm
    wide, narrow = stage.ceilings[0], stage.ceilings[1]
    grain, stains, sheet = stage.grain, stage.stains, stage.sheet
    pitch, top = 2 * half / (len(heights) - 1), wide.max()
    coarse, last = (len(wide) - 1) / (2 * half), len(wide) - 1
    fine, dense = 1 / stage.grain_mm, (lit.shape[1] - 1) / (2 * sheet_half)
    rows, columns = rays.shape[:2]
    for row in range(rows - 1, -1, -1):
        for column in range(columns):
            a, b = rays[row, column, 0], rays[row, column, 1]
            dx = a * axes[0, 0] + b * axes[1, 0] + axes[2, 0]
            dy = a * axes[0, 1] + b * axes[1, 1] + axes[2, 1]
            dz = a * axes[0, 2] + b * axes[1, 2] + axes[2, 2]
            per_mm, floor = 1 / math.hypot(dx, dy), -eye[2] / dz
            t = (top - eye[2]) / dz
            if row < rows - 1 and 0 < column < columns - 1:
                # Nothing overhangs, so no ray ends nearer than those just below it.
                below = out[2, row + 1]
                t = max(t, min(below[column - 1], below[column], below[column + 1]) - 2 * pitch)
            before = t - 2 * pitch
            while t < floor:
                x, y, z = eye[0] + t * dx, eye[1] + t * dy, eye[2] + t * dz
                i = min(max(int((y + half) * coarse + 0.5), 0), last)
                j = min(max(int((x + half) * coarse + 0.5), 0), last)
                step = min(CLEARANCES_MM[0] * per_mm, (wide[i, j] - z) / dz)
                step = max(step, min(CLEARANCES_MM[1] * per_mm, (narrow[i, j] - z) / dz))
                if step < pitch * per_mm and z <= sample(heights, half, x, y):
                    break
                before = t
                t += max(step, pitch * per_mm)
            t = min(t, floor)
            is_powder = sample(heights, half, eye[0] + t * dx, eye[1] + t * dy) > 0
            for _ in range(5 if is_powder else 0):
                middle = (before + t) / 2
                x, y, z = eye[0] + middle * dx, eye[1] + middle * dy, eye[2] + middle * dz
                before, t = (before, middle) if z <= sample(heights, half, x, y) else (middle, t)
            x, y, z = eye[0] + t * dx, eye[1] + t * dy, eye[2] + t * dz
            nx = ny = 0.0
            if is_powder:
                nx = sample(heights, half, x - pitch / 2, y) - sample(
                    heights, half, x + pitch / 2, y
                )
                ny = sample(heights, half, x, y - pitch / 2) - sample(
                    heights, half, x, y + pitch / 2
                )
                # Two scales, turned against each other, so that the pattern never repeats.
                mottle = 0.9 * _grain(grain, x * fine, y * fine, z * fine) + 0.44 * _grain(
                    grain, (x + y) * fine * 0.21, (y - x) * fine * 0.21, z * fine * 0.29
                )
                reflectance = (1 + stage.contrast * mottle) * sample(stains, half, x, y)
            else:
                reflectance = sample(sheet, sheet_half, x, y)
            u = min(max((x + sheet_half) * dense, 0.0), lit.shape[1] - 1.001)
            v = min(max((y + sheet_half) * dense, 0.0), lit.shape[1] - 1.001)
            i, j, light = int(v), int(u), 0.0
            length = math.sqrt(nx * nx + ny * ny + pitch * pitch)
            for k in range(len(lit)):
                near = lit[k, i, j] + (u - j) * (lit[k, i, j + 1] - lit[k, i, j])
                far = lit[k, i + 1, j] + (u - j) * (lit[k, i + 1, j + 1] - lit[k, i + 1, j])
                facing = 1.0
                if k < len(lamps):
                    facing = (nx * lamps[k, 0] + ny * lamps[k, 1] + pitch * lamps[k, 2]) / length
                light += max(facing, 0.0) * (near + (v - i) * (far - near))
            out[0, row, column] = light * reflectance
            out[1, row, column] = light * reflectance * is_powder
            out[2, row, column] = t
