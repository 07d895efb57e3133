"""Synthetic heaps: 80 g of milk powder poured into a cone, with lumps and scorched specks.

They show that the chain works, and say nothing of its accuracy on real powder.
"""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import Floats, Mesh, grid_triangles
from surfgrade.simulators.noise import Field, random_field, ring_density

Product = Literal["trim", "whole"]
CLASS_LEVELS = {"0": (0.0, 1.0), "1": (4.0, 7.0), "2": (9.0, 11.0), "3": (13.0, 14.0)}
"""Clumpiness of each simulated class."""
HALF_WIDTH_MM = 66.0
PITCH_MM = 0.3
AXIS_MM = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM, PITCH_MM, dtype=np.float32)

_RELIEF_PITCH_MM, _RELIEF_POINTS = 0.15, 900


class Heap(Struct, frozen=True, omit_defaults=True):
    clumpiness: float  # 0 to 14
    seed: int
    product: Product = "trim"
    volume_ml: float = 160.0  # of the cone; 0 leaves the mat bare
    specks: int = 0
    slide_deg: float | None = None  # the side on which the flank has slid down

    @classmethod
    def of_class(cls, name: str, seed: int, product: Product = "trim") -> "Heap":
        return cls(float(np.random.default_rng(seed).uniform(*CLASS_LEVELS[name])), seed, product)

    @property
    def reflectance(self) -> tuple[float, float, float]:
        """Linear red, green and blue."""
        return (0.84, 0.81, 0.68) if self.product == "trim" else (0.84, 0.78, 0.56)

    @property
    def repose_deg(self) -> float:
        """Of the cone beneath the lumps."""
        return 38 + 0.4 * self._cohesion + self._random(0).normal(0, 0.7)

    def lumps_mm(self) -> NDArray[np.float64]:
        """x, y and radius of each ball. They are sunk to a fifth of a radius below their centre."""
        rng = self._random(3)
        count = rng.poisson((5 + 40 * self._cohesion) * (self.volume_ml / 160) ** (2 / 3))
        radii = np.minimum(rng.lognormal(np.log(0.8 + 0.06 * self._cohesion), 0.35, count), 5)
        return np.column_stack([self._scattered(rng, count), radii])

    def specks_mm(self) -> NDArray[np.float64]:
        """x, y and radius."""
        rng = self._random(4)
        return np.column_stack(
            [self._scattered(rng, self.specks), rng.uniform(0.2, 0.4, self.specks)]
        )

    def heights_mm(self, y_mm: Floats = AXIS_MM, x_mm: Floats = AXIS_MM) -> Field:
        """[y, x] on rising axes. It is one surface, however finely it is sampled."""
        from scipy.interpolate import RectBivariateSpline

        axis = (np.arange(_RELIEF_POINTS) - _RELIEF_POINTS / 2) * _RELIEF_PITCH_MM
        powder = RectBivariateSpline(axis, axis, self._powder_mm(axis))
        heights = np.maximum(powder(y_mm, x_mm), 0)
        for x, y, radius in self.lumps_mm():
            rows, columns = (
                slice(*np.searchsorted(along, [at - radius, at + radius]))
                for along, at in ((y_mm, y), (x_mm, x))
            )
            within = radius**2 - (y_mm[rows, None] - y) ** 2 - (x_mm[columns] - x) ** 2
            ball = powder.ev(y, x) + np.sqrt(np.maximum(within, 0)) - 0.2 * radius
            np.maximum(heights[rows, columns], ball, out=heights[rows, columns], where=within > 0)
        return np.asarray(heights, np.float32)

    def scanned(self, pitch_mm: float = PITCH_MM) -> Mesh:
        """The mesh that a good scanner gives, in mm, with its noise."""
        axis = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM, pitch_mm)
        heights = self.heights_mm(axis, axis)
        heights += self._random(2).normal(0, 0.005, heights.shape)
        vertices = np.stack([*np.meshgrid(axis, axis), heights], axis=-1, dtype=np.float64)
        return Mesh(vertices.reshape(-1, 3), grid_triangles(*heights.shape), 1.0, simulated=True)

    @property
    def _cohesion(self) -> float:
        """Fat makes the smoothest whole milk powder look like a lumpier trim."""
        return self.clumpiness if self.product == "trim" else 4.5 + 0.8 * self.clumpiness

    @property
    def _radius_mm(self) -> float:
        return float(
            (3e3 * self.volume_ml / np.pi / np.tan(np.radians(self.repose_deg))) ** (1 / 3)
        )

    def _powder_mm(self, axis: Floats) -> Floats:
        rng, level = self._random(1), self._cohesion
        y, x = axis[:, None] - rng.normal(0, 1), axis - rng.normal(0, 1)
        out_mm = np.sqrt(x**2 + y**2 + 9)
        cone = np.tan(np.radians(self.repose_deg)) * (self._radius_mm - out_mm)
        if self.slide_deg is not None:
            aside = np.angle((x + 1j * y) * np.exp(-1j * np.radians(self.slide_deg)))
            wave = np.sin(2 * np.pi * np.minimum(out_mm / self._radius_mm, 1))
            cone -= wave * np.exp(-((aside / 0.4) ** 4))

        def grain(fy: Field, fx: Field) -> Field:
            frequency = np.hypot(fy, fx)
            fine = ring_density(frequency, 1.5, 0.012 + 0.003 * level)
            return np.asarray(np.sqrt(fine + ring_density(frequency, 8, 0.08 + 0.02 * level)))

        return np.asarray(cone + random_field(rng, cone.shape, _RELIEF_PITCH_MM, grain))

    def _scattered(self, rng: np.random.Generator, count: int) -> NDArray[np.float64]:
        angle = rng.uniform(0, 2 * np.pi, count)
        out_mm = (self._radius_mm - 3) * np.sqrt(rng.uniform(size=count))
        return np.column_stack([out_mm * np.cos(angle), out_mm * np.sin(angle)])

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])
