"""The light on the table: lamps and their shadows, the room's light, and light that bounces."""

from typing import TYPE_CHECKING

import numpy as np

from surfgrade.lazy import lazy_module
from surfgrade.simulators.conditions import EVEN_LAMPS, Conditions, Lamp
from surfgrade.simulators.noise import Field
from surfgrade.simulators.scenery import grid_axis
from surfgrade.simulators.translucency import Translucency

if TYPE_CHECKING:
    import cv2

    from surfgrade.simulators import light_kernels, rays
else:
    cv2 = lazy_module("cv2")
    light_kernels = lazy_module("surfgrade.simulators.light_kernels")
    rays = lazy_module("surfgrade.simulators.rays")

_BOUNCE_REFLECTANCE = 0.8
_BOUNCE_REACH_MM = 3.0


class Lights:
    """Lights one stage, at any angle of the table. Several threads may use it at once."""

    def __init__(self, stage: "rays.Stage", conditions: Conditions, pixel_mm: float) -> None:
        self._conditions = conditions
        finest_mm, directions, growth = (
            (0.1, 32, 1.1) if conditions.sharp_shadows else (0.2, 16, 1.3)
        )
        half_mm = stage.sheet_half_mm
        axis = grid_axis(half_mm, max(finest_mm, 2 * pixel_mm))
        pitch_mm = 2 * half_mm / (len(axis) - 1)
        heights = _resampled(stage.heights, stage.half_mm, axis)
        powder = _resampled(stage.powder, stage.half_mm, axis)

        horizons = np.zeros((directions, *heights.shape), np.float32)
        light_kernels.horizons(heights, half_mm, growth, horizons)
        open_sky = sum(1 / (1 + slopes**2) for slopes in horizons) / directions
        np.arctan(horizons, out=horizons)
        self._ground = light_kernels.Ground(
            half_mm=half_mm,
            heights=heights,
            normals=_normals(heights, pitch_mm),
            mat_normals=_normals(heights - powder, pitch_mm),
            horizons=horizons,
        )
        # Where powder hides the sky, it reflects half of the light that the sky would give.
        self._ambient = conditions.ambient * (0.5 + 0.5 * open_sky)
        self._bounce = conditions.interreflection * _BOUNCE_REFLECTANCE * (1 - open_sky)

        self._translucency = None
        if conditions.spread_mm:
            near_powder = cv2.dilate(powder, np.ones((3, 3), np.uint8)) > 0
            self._translucency = Translucency(heights, near_powder, pitch_mm, conditions.spread_mm)

    def at(self, plate_deg: float) -> "rays.Lighting":
        """The light in the frame of the mat, which has turned beneath the lamps."""
        lamps = self._lamps(plate_deg)
        lit = np.empty((len(lamps) + 1, *self._ground.heights.shape), np.float32)
        on_powder = np.zeros_like(lit[0])
        on_mat = np.zeros_like(lit[0])
        for lamp, share in zip(lamps, lit, strict=False):
            light_kernels.shine(self._ground, lamp, share, on_powder, on_mat)
        lit[-1] = self._ambient
        if self._conditions.interreflection:
            lit[-1] += self._bounce * self._mean_nearby(on_powder)
        on_mat += lit[-1]
        if self._translucency is None:
            return rays.Lighting(lamps, lit, on_mat, glow=on_powder, direct_share=1.0)
        glow = self._translucency.spread(on_powder + lit[-1])
        return rays.Lighting(lamps, lit, on_mat, glow, float(self._conditions.direct_share))

    def _lamps(self, plate_deg: float) -> Field:
        """The working lamps, as the rows of `rays.Lighting.lamps`."""
        conditions = self._conditions
        wanted = _on_level_ground(EVEN_LAMPS) + Conditions().ambient - conditions.ambient
        gain = wanted / _on_level_ground(conditions.lamps)
        rows = []
        for number, lamp in enumerate(conditions.lamps):
            around = np.radians(lamp.azimuth_deg - plate_deg)
            up = np.radians(lamp.elevation_deg)
            towards = [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
            strength = 0 if number == conditions.failed_lamp else gain * lamp.strength
            per_distance = 1 / lamp.distance_mm if lamp.distance_mm else 0
            rows.append([*towards, strength, per_distance, np.radians(lamp.radius_deg)])
        return np.array(rows, np.float32)

    def _mean_nearby(self, light: Field) -> Field:
        side = round(4 * self._ground.half_mm / _BOUNCE_REACH_MM)
        coarse = cv2.resize(light, (side, side), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 2), light.shape), np.float32)


def _on_level_ground(lamps: tuple[Lamp, ...]) -> float:
    return float(sum(lamp.strength * np.sin(np.radians(lamp.elevation_deg)) for lamp in lamps))


def _resampled(field: Field, half_mm: float, axis: Field) -> Field:
    cells = (axis + np.float32(half_mm)) * np.float32((len(field) - 1) / (2 * half_mm))
    columns, rows = np.meshgrid(cells, cells)
    found = cv2.remap(field, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found, np.float32)


def _normals(heights: Field, pitch_mm: float) -> Field:
    slope_y, slope_x = np.gradient(heights, np.float32(pitch_mm))
    upwards = np.stack([-slope_x, -slope_y, np.ones_like(heights)])
    return np.asarray(upwards / np.sqrt(1 + slope_x**2 + slope_y**2), np.float32)
