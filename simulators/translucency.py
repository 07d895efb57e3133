"""Light that enters the powder at one place and leaves it at another."""

import math
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.surfaces import Mask
from surfgrade.lazy import lazy_module
from surfgrade.simulators.noise import Field

if TYPE_CHECKING:
    from surfgrade.simulators import light_kernels
else:
    light_kernels = lazy_module("surfgrade.simulators.light_kernels")

_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))  # in rows and columns
_LONGEST_STEP = 0.2  # of time, in squared cells; beyond 0.25 the diffusion is unstable


class Translucency:
    """Spreads light by diffusion along a surface, equally far on a slope and on level ground.

    On a plane the result is a Gaussian blur with `spread_mm` as its standard deviation. No light is
    lost, and none leaves the powder.
    """

    def __init__(self, heights: Field, is_powder: Mask, pitch_mm: float, spread_mm: float) -> None:
        duration = (spread_mm / pitch_mm) ** 2 / 2
        self._steps = math.ceil(duration / _LONGEST_STEP)
        step = duration / self._steps
        is_inside = np.pad(is_powder[1:-1, 1:-1], 1)
        slope_y, slope_x = np.gradient(heights, np.float32(pitch_mm))
        area = np.sqrt(1 + slope_x**2 + slope_y**2)

        # The surface's metric, split into conductances along the rows, columns and diagonals.
        shear = slope_x * slope_y
        parts = (1 + slope_y**2 - np.abs(shear), 1 + slope_x**2 - np.abs(shear), -shear, shear)
        self._links = np.empty((len(parts), *heights.shape), np.float32)
        outflow = np.zeros_like(area)
        for link, part, offset in zip(self._links, parts, _NEIGHBOURS, strict=True):
            own = np.where(is_inside, np.maximum(part, 0) / area, 0)
            other = np.roll(own, np.negative(offset), axis=(0, 1))
            link[:] = 2 * own * other / (own + other + 1e-12)  # two halves in series
            outflow += link + np.roll(link, offset, axis=(0, 1))
        # Beside a cliff a cell could give away more light than it has, so it is slowed down.
        self._rates = np.asarray(step / np.maximum(area, step * outflow / 0.9), np.float32)

        rows, edges = np.nonzero(np.diff(is_inside, axis=1))
        self._runs = np.column_stack([rows[::2], edges[::2] + 1, edges[1::2] + 1])

    def spread(self, irradiance: Field) -> Field:
        """The light that leaves the powder at each place, from the light that falls on it."""
        return light_kernels.diffuse(irradiance, self._links, self._rates, self._runs, self._steps)
