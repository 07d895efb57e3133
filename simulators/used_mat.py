"""A mat that has been in use: it is wavy and dusty, and stray lumps lie on it."""

from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.surfaces import Floats
from surfgrade.lazy import lazy_module
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import HALF_WIDTH_MM
from surfgrade.simulators.noise import Field, Stream

if TYPE_CHECKING:
    import cv2
else:
    cv2 = lazy_module("cv2")

_RIPPLES = 6
_WAVELENGTHS_MM = (60, 220)
_DUST_REFLECTANCE = 0.78
_DUST_GRAIN_MM = 0.15
_DUST_PATCH_MM = 12


def wave_mm(conditions: Conditions, mat: Mat, y_mm: Floats, x_mm: Floats) -> Field:
    """The heights [y, x] of the mat, above the plane that fits its markers' corners best."""
    rng = np.random.default_rng([conditions.seed, Stream.WAVE])
    wavenumbers = 2 * np.pi / rng.uniform(*_WAVELENGTHS_MM, _RIPPLES)
    directions = rng.uniform(0, np.pi, _RIPPLES)
    amplitudes = np.exp(2j * np.pi * rng.uniform(size=_RIPPLES)) / wavenumbers

    def ripples(y: Floats, x: Floats) -> Floats:
        down = amplitudes * np.exp(1j * np.outer(y, wavenumbers * np.sin(directions)))
        across = np.exp(1j * np.outer(wavenumbers * np.cos(directions), x))
        return np.asarray(down.real @ across.real - down.imag @ across.imag)

    corner_x, corner_y = mat.corners_mm.reshape(-1, 2).T
    plane = np.column_stack([np.ones_like(corner_x), corner_y, corner_x])
    offset, tilt_y, tilt_x = np.linalg.lstsq(plane, ripples(corner_y, corner_x).diagonal())[0]

    def levelled(y: Floats, x: Floats) -> Floats:
        return np.asarray(ripples(y, x) - (offset + tilt_y * y[:, None]) - tilt_x * x)

    radius_mm = markers_radius_mm(mat)
    axis = np.linspace(-radius_mm, radius_mm, 101)
    on_print = levelled(axis, axis)[np.hypot(axis[:, None], axis) <= radius_mm]
    return np.asarray(levelled(y_mm, x_mm) * (conditions.wave_mm / np.ptp(on_print)), np.float32)


def stray_lumps_mm(conditions: Conditions, mat: Mat) -> Floats:
    """x, y and radius of each lump that has rolled off the heap, as far as the markers."""
    rng = np.random.default_rng([conditions.seed, Stream.STRAY_LUMPS])
    count = conditions.stray_lumps
    angle = rng.uniform(0, 2 * np.pi, count)
    distance_mm = rng.uniform(HALF_WIDTH_MM, max(HALF_WIDTH_MM, markers_radius_mm(mat)), count)
    radii = np.minimum(rng.lognormal(np.log(0.8), 0.45, count), 2.5)
    return np.column_stack([distance_mm * np.cos(angle), distance_mm * np.sin(angle), radii])


def dusted(sheet: Field, width_mm: float, conditions: Conditions) -> Field:
    """The reflectance of the sheet under a film and grains of dust, which lie in patches."""
    rng = np.random.default_rng([conditions.seed, Stream.DUST])
    shape = (round(width_mm / _DUST_GRAIN_MM),) * 2
    patches = rng.standard_normal((round(width_mm / _DUST_PATCH_MM),) * 2, np.float32)
    patches = cv2.resize(patches, shape, interpolation=cv2.INTER_CUBIC)
    density = np.exp(0.7 * patches)
    density *= conditions.dust / density.mean()
    has_grain = rng.random(shape, np.float32) < density / 2
    cover = np.where(has_grain, np.float32(1), np.minimum(density / 2, 1))
    axis = np.linspace(-1, 1, len(cover), dtype=np.float32)
    cover *= np.clip(50 * (0.99 - np.hypot(axis[:, None], axis)), 0, 1)  # none beyond the print
    is_coarser = len(sheet) < len(cover)
    method = cv2.INTER_AREA if is_coarser else cv2.INTER_LINEAR
    cover = cv2.resize(cover, sheet.shape, interpolation=method)
    return np.asarray(sheet + cover * (_DUST_REFLECTANCE - sheet), np.float32)


def markers_radius_mm(mat: Mat) -> float:
    """How far the markers reach from the mat's origin."""
    return float(np.linalg.norm(mat.corners_mm, axis=-1).max())
