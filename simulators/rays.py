"""Casting rays onto a height field, and lighting what they meet. Maps are square and centred."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import inlined, kernel
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.simulators.noise import Field

Codes = NDArray[np.uint8 | np.uint16]
GRAIN_SIDE = 128
CLEARANCES_MM = (6.0, 0.7)


class Stage(NamedTuple):
    """What lies on the table."""

    heights: Field  # never negative
    lift_mm: float  # the height of the origin of the mat's frame
    powder: Field  # how deep it lies, on the grid of the heights
    ceilings: Field  # [clearance, y, x]: the highest point within that clearance
    stains: Field  # factor on the powder's reflectance, on the grid of the heights
    half_mm: float
    sheet: Field  # reflectance of the table and its mat
    sheet_half_mm: float
    grain: Field  # a periodic block of unit variance
    grain_mm: float
    contrast: float


class Lighting(NamedTuple):
    """The light on the table."""

    # For each lamp: x, y and z of its direction, its strength, 1 / distance, its radius in radians.
    lamps: Field
    lit: Field  # [lamp, y, x]: the share of each lamp that reaches a place; last, the ambient light
    on_mat: Field  # all the light that the mat gets
    glow: Field  # the light that comes out of translucent powder
    direct_share: float  # of the light that the powder reflects where it falls


@inlined
def _cell(side: int, half_mm: float, place_mm: float) -> tuple[np.uint32, float]:
    """The grid line before a place, and how far beyond it that lies."""
    at = min(max((place_mm + half_mm) * ((side - 1) / (2 * half_mm)), 0.0), side - 1.001)
    return np.uint32(at), at - np.uint32(at)


@inlined
def sample(field: Field, half_mm: float, x: float, y: float) -> float:
    """The value of a map at a place in mm, by bilinear interpolation."""
    i, v = _cell(len(field), half_mm, y)
    j, u = _cell(len(field), half_mm, x)
    above = np.uint32(i + 1)
    right = np.uint32(j + 1)
    near = field[i, j] + u * (field[i, right] - field[i, j])
    far = field[above, j] + u * (field[above, right] - field[above, j])
    return float(near + v * (far - near))


@inlined
def _grain(block: Field, x: float, y: float, z: float) -> float:
    """The value of the periodic block at a place in cells, by trilinear interpolation."""
    i = math.floor(x)
    j = math.floor(y)
    k = math.floor(z)
    total = 0.0
    wrap = GRAIN_SIDE - 1
    for a in range(2):
        for b in range(2):
            weight = (x - i if a else 1 - x + i) * (y - j if b else 1 - y + j)
            low = block[(i + a) & wrap, (j + b) & wrap, k & wrap]
            high = block[(i + a) & wrap, (j + b) & wrap, (k + 1) & wrap]
            total += weight * (low + (z - k) * (high - low))
    return total


@inlined
def _mottle(block: Field, x: float, y: float, z: float) -> float:
    """The grain at two scales, turned against each other, so that the pattern never repeats."""
    large = _grain(block, (x + y) * 0.21, (y - x) * 0.21, z * 0.29)
    return 0.9 * _grain(block, x, y, z) + 0.44 * large


@kernel
def cast(
    stage: Stage, eye: Floats, axes: Floats, rays: Field, lighting: Lighting, out: Field
) -> None:
    """Fill `out` [3, row, column] with brightness, the part of it from powder, and depth.

    `rays` are x/z and y/z along the `axes` of the camera, which stands at `eye`.
    """
    rows, columns = rays.shape[:2]
    directions = np.empty((3, columns))
    span = np.empty((2, columns))
    top = stage.ceilings[0].max()
    # Each step runs along a whole row, so that the processor has many rays under way at once.
    for row in range(rows - 1, -1, -1):
        for k in range(3):
            for column in range(columns):
                a = rays[row, column, 0]
                b = rays[row, column, 1]
                directions[k, column] = a * axes[0, k] + b * axes[1, k] + axes[2, k]
        _march(stage, top, eye, directions, out[2], row, span)
        on_powder = _bisect(stage, eye, directions, span)
        _shade(stage, eye, directions, span[1], on_powder, lighting, out[0, row])
        for column in range(columns):
            out[1, row, column] = out[0, row, column] if on_powder[column] else 0
            out[2, row, column] = span[1, column]


@kernel
def _march(
    stage: Stage, top: float, eye: Floats, directions: Floats, depths: Field, row: int, span: Floats
) -> None:
    """Fill `span` with the depths between which each ray of a row meets the surface."""
    heights = stage.heights
    half_mm = stage.half_mm
    wide_ceiling = stage.ceilings[0]
    narrow_ceiling = stage.ceilings[1]
    pitch = 2 * half_mm / (len(heights) - 1)
    last = len(wide_ceiling) - 1.0
    ceiling_cells_per_mm = last / (2 * half_mm)
    rows, columns = depths.shape
    for column in range(columns):
        dx = directions[0, column]
        dy = directions[1, column]
        dz = directions[2, column]
        per_mm = 1 / math.sqrt(dx * dx + dy * dy)
        per_z = 1 / dz
        mat_depth = -eye[2] * per_z
        depth = (top - eye[2]) * per_z
        if row < rows - 1 and 0 < column < columns - 1:
            # Nothing overhangs, so no ray ends nearer than those just below it.
            below = min(depths[row + 1, column - 1], depths[row + 1, column + 1])
            depth = max(depth, min(below, depths[row + 1, column]) - 2 * pitch)
        before = depth - 2 * pitch
        while depth < mat_depth:
            x = eye[0] + depth * dx
            y = eye[1] + depth * dy
            z = eye[2] + depth * dz
            i = np.uint32(min(max((y + half_mm) * ceiling_cells_per_mm + 0.5, 0.0), last))
            j = np.uint32(min(max((x + half_mm) * ceiling_cells_per_mm + 0.5, 0.0), last))
            step = min(CLEARANCES_MM[0] * per_mm, (wide_ceiling[i, j] - z) * per_z)
            step = max(step, min(CLEARANCES_MM[1] * per_mm, (narrow_ceiling[i, j] - z) * per_z))
            if step >= pitch * per_mm:
                before = depth
                depth = depth + step
            elif z > sample(heights, half_mm, x, y):
                before = depth
                depth = depth + pitch * per_mm
            else:
                break
        span[0, column] = before
        span[1, column] = min(depth, mat_depth)


@kernel
def _bisect(stage: Stage, eye: Floats, directions: Floats, span: Floats) -> Mask:
    """Halve the spans of the rays that end on relief five times, and return which meet powder."""
    heights = stage.heights
    powder = stage.powder
    half_mm = stage.half_mm
    is_raised = np.empty(span.shape[1], np.bool_)
    for ray in range(len(is_raised)):
        x = eye[0] + span[1, ray] * directions[0, ray]
        y = eye[1] + span[1, ray] * directions[1, ray]
        is_raised[ray] = sample(heights, half_mm, x, y) > 0
    for _ in range(5):
        for ray in range(len(is_raised)):
            if is_raised[ray]:
                depth = (span[0, ray] + span[1, ray]) / 2
                x = eye[0] + depth * directions[0, ray]
                y = eye[1] + depth * directions[1, ray]
                is_below = eye[2] + depth * directions[2, ray] <= sample(heights, half_mm, x, y)
                end = np.uint8(is_below)  # the far end moves if so, and else the near one
                span[end, ray] = depth
    if stage.lift_mm == 0:  # on a flat mat, only powder is raised
        return is_raised
    on_powder = np.empty_like(is_raised)
    for ray in range(len(on_powder)):
        x = eye[0] + span[1, ray] * directions[0, ray]
        y = eye[1] + span[1, ray] * directions[1, ray]
        on_powder[ray] = sample(powder, half_mm, x, y) > 0
    return on_powder


@kernel
def _shade(
    stage: Stage,
    eye: Floats,
    directions: Floats,
    depths: Floats,
    on_powder: Mask,
    lighting: Lighting,
    brightness: Field,
) -> None:
    """Fill `brightness` with the light that comes back along each ray of a row."""
    heights = stage.heights
    half_mm = stage.half_mm
    sheet_half_mm = stage.sheet_half_mm
    grain = stage.grain
    stains = stage.stains
    sheet = stage.sheet
    lamps, lit, on_mat, glow, direct_share = lighting
    reach = half_mm / (len(heights) - 1)
    cells_per_mm = 1 / stage.grain_mm
    for ray in range(len(depths)):
        depth = depths[ray]
        x = eye[0] + depth * directions[0, ray]
        y = eye[1] + depth * directions[1, ray]
        z = eye[2] + depth * directions[2, ray]
        if not on_powder[ray]:
            brightness[ray] = sample(sheet, sheet_half_mm, x, y) * sample(
                on_mat, sheet_half_mm, x, y
            )
            continue
        nx = sample(heights, half_mm, x - reach, y) - sample(heights, half_mm, x + reach, y)
        ny = sample(heights, half_mm, x, y - reach) - sample(heights, half_mm, x, y + reach)
        per_length = 1 / math.sqrt(nx * nx + ny * ny + 4 * reach * reach)
        nx = nx * per_length
        ny = ny * per_length
        nz = 2 * reach * per_length
        mottle = 0.0
        if stage.contrast > 0:
            mottle = _mottle(grain, x * cells_per_mm, y * cells_per_mm, z * cells_per_mm)
        i, v = _cell(len(on_mat), sheet_half_mm, y)
        j, u = _cell(len(on_mat), sheet_half_mm, x)
        above = np.uint32(i + 1)
        right = np.uint32(j + 1)
        light = 0.0
        for k in range(len(lit)):
            near = lit[k, i, j] + u * (lit[k, i, right] - lit[k, i, j])
            far = lit[k, above, j] + u * (lit[k, above, right] - lit[k, above, j])
            facing = 1.0
            if k < len(lamps):
                per_distance = lamps[k, 4]
                to_x = lamps[k, 0] - x * per_distance
                to_y = lamps[k, 1] - y * per_distance
                to_z = lamps[k, 2] - z * per_distance
                facing = lamps[k, 3] * max(nx * to_x + ny * to_y + nz * to_z, 0.0)
                if per_distance > 0:
                    squared = to_x * to_x + to_y * to_y + to_z * to_z
                    facing /= squared * math.sqrt(squared)
            light += facing * (near + v * (far - near))
        if direct_share < 1:
            light = direct_share * light + (1 - direct_share) * sample(glow, sheet_half_mm, x, y)
        brightness[ray] = light * (1 + stage.contrast * mottle) * sample(stains, half_mm, x, y)


@kernel
def expose(radiance: Field, noise: Field, gain: float, well: float, codes: Codes) -> Codes:
    """Add the noise of pixels that hold `well` electrons, and look up each level in `codes`."""
    steps = np.empty(radiance.shape[1], np.uint16)
    picture = np.empty(radiance.shape, codes.dtype)
    scale = np.float32(gain)
    shot = np.float32(1 / well)
    read = np.float32(25 / well**2)
    for row in range(len(picture)):
        for column in range(len(steps)):
            signal = radiance[row, column] * scale
            signal += np.sqrt(signal * shot + read) * noise[row, column]
            steps[column] = min(max(signal, np.float32(0)), np.float32(1)) * np.float32(65535)
        for column in range(len(steps)):
            picture[row, column] = codes[steps[column]]
    return picture
