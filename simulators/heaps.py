"""Synthetic heaps: 80 g of milk powder poured into a cone, with lumps and scorched specks.

They show that the chain works, and say nothing of its accuracy on real powder.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import Floats, Mesh, grid_triangles
from surfgrade.lazy import lazy_module
from surfgrade.simulators.lumps import add_ball, add_block
from surfgrade.simulators.noise import Field, Stream, random_field, ring_density

if TYPE_CHECKING:
    from scipy import interpolate
else:
    interpolate = lazy_module("scipy.interpolate")

Product = Literal["trim", "whole"]
Relief = Literal["rounded", "angular"]
CLASS_LEVELS = {"0": (0.0, 1.0), "1": (4.0, 7.0), "2": (9.0, 11.0), "3": (13.0, 14.0)}
"""Clumpiness of each simulated class."""
HALF_WIDTH_MM = 66.0
PITCH_MM = 0.3
AXIS_MM = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM, PITCH_MM, dtype=np.float32)

_RELIEF_PITCH_MM = 0.15
_RELIEF_POINTS = 900


class Heap(Struct, frozen=True, omit_defaults=True):
    """The description of one heap. Equal descriptions give the same surface."""

    clumpiness: float  # 0 to 14
    seed: int
    product: Product = "trim"
    volume_ml: float = 160.0  # of the cone; 0 leaves the mat bare
    specks: int = 0
    slide_deg: float | None = None  # the side on which the flank has slid down
    relief: Relief = "rounded"  # "angular" has lumps with facets, and a creased, broader grain

    @classmethod
    def of_class(
        cls, name: str, seed: int, product: Product = "trim", relief: Relief = "rounded"
    ) -> "Heap":
        """A heap with a random clumpiness from one of the `CLASS_LEVELS`."""
        clumpiness = float(np.random.default_rng(seed).uniform(*CLASS_LEVELS[name]))
        return cls(clumpiness, seed, product, relief=relief)

    @property
    def reflectance(self) -> tuple[float, float, float]:
        """The powder's colour, as linear red, green and blue."""
        return (0.84, 0.81, 0.68) if self.product == "trim" else (0.84, 0.78, 0.56)

    @property
    def repose_deg(self) -> float:
        """The slope of the cone beneath the lumps."""
        return 38 + 0.4 * self._cohesion + self._random(Stream.REPOSE).normal(0, 0.7)

    def lumps_mm(self) -> NDArray[np.float64]:
        """x, y and radius of each lump: a ball, centred a fifth of its radius below the surface."""
        rng = self._random(Stream.LUMPS)
        count = rng.poisson((5 + 40 * self._cohesion) * (self.volume_ml / 160) ** (2 / 3))
        radii = np.minimum(rng.lognormal(np.log(0.8 + 0.06 * self._cohesion), 0.35, count), 5)
        return np.column_stack([self._scattered(rng, count), radii])

    def specks_mm(self) -> NDArray[np.float64]:
        """x, y and radius of each scorched speck."""
        rng = self._random(Stream.SPECKS)
        places = self._scattered(rng, self.specks)
        radii = rng.uniform(0.2, 0.4, self.specks)
        return np.column_stack([places, radii])

    def heights_mm(self, y_mm: Floats = AXIS_MM, x_mm: Floats = AXIS_MM) -> Field:
        """The heights [y, x] on rising axes. It is one surface, however finely it is sampled."""
        axis = (np.arange(_RELIEF_POINTS) - _RELIEF_POINTS / 2) * _RELIEF_PITCH_MM
        powder = interpolate.RectBivariateSpline(axis, axis, self._powder_mm(axis))
        heights = np.maximum(powder(y_mm, x_mm), 0)
        rng = self._random(Stream.FACETS)
        for x, y, radius in self.lumps_mm():
            centre = (x, y, powder.ev(y, x) - 0.2 * radius)
            if self.relief == "angular":
                add_block(heights, (y_mm, x_mm), centre, radius, rng)
            else:
                add_ball(heights, (y_mm, x_mm), centre, radius)
        return np.asarray(heights, np.float32)

    def scanned(self, pitch_mm: float = PITCH_MM) -> Mesh:
        """The mesh that a good scanner gives, in mm, with its noise."""
        axis = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM, pitch_mm)
        heights = self.heights_mm(axis, axis)
        heights += self._random(Stream.SCANNER).normal(0, 0.005, heights.shape)
        vertices = np.stack([*np.meshgrid(axis, axis), heights], axis=-1, dtype=np.float64)
        triangles = grid_triangles(*heights.shape)
        return Mesh(vertices.reshape(-1, 3), triangles, unit_mm=1.0, simulated=True)

    @property
    def _cohesion(self) -> float:
        """Fat makes the smoothest whole milk powder look like a lumpier trim."""
        return self.clumpiness if self.product == "trim" else 4.5 + 0.8 * self.clumpiness

    @property
    def _radius_mm(self) -> float:
        slope = np.tan(np.radians(self.repose_deg))
        return float((3e3 * self.volume_ml / np.pi / slope) ** (1 / 3))

    def _powder_mm(self, axis: Floats) -> Floats:
        """A rough cone without lumps, a little off centre. Beyond its foot it is negative."""
        rng = self._random(Stream.POWDER)
        level = self._cohesion
        y = axis[:, None] - rng.normal(0, 1)
        x = axis - rng.normal(0, 1)
        distance_mm = np.sqrt(x**2 + y**2 + 9)  # the 9 mm² round the tip
        cone = np.tan(np.radians(self.repose_deg)) * (self._radius_mm - distance_mm)
        if self.slide_deg is not None:
            from_slide = np.angle((x + 1j * y) * np.exp(-1j * np.radians(self.slide_deg)))
            wave = np.sin(2 * np.pi * np.minimum(distance_mm / self._radius_mm, 1))
            cone -= wave * np.exp(-((from_slide / 0.4) ** 4))

        if self.relief == "angular":
            return np.asarray(cone + self._creased_grain_mm(rng, cone.shape))

        def grain(fy: Field, fx: Field) -> Field:
            frequency = np.hypot(fy, fx)
            fine = ring_density(frequency, 1.5, 0.012 + 0.003 * level)
            coarse = ring_density(frequency, 8, 0.08 + 0.02 * level)
            return np.asarray(np.sqrt(fine + coarse))

        return np.asarray(cone + random_field(rng, cone.shape, _RELIEF_PITCH_MM, grain))

    def _creased_grain_mm(self, rng: np.random.Generator, shape: tuple[int, int]) -> Field:
        """Relief on every scale from 0.5 to 20 mm, whose valleys are sharper than its hills."""
        level = self._cohesion

        def broad(fy: Field, fx: Field) -> Field:
            frequency = np.hypot(fy, fx)
            fine = ring_density(frequency, 0.8, 0.008 + 0.001 * level, octaves=0.5)
            return np.asarray(
                np.sqrt(fine + ring_density(frequency, 10, 0.06 + 0.012 * level, 1.1))
            )

        def clods(fy: Field, fx: Field) -> Field:
            return np.sqrt(ring_density(np.hypot(fy, fx), 5, 0.05 + 0.01 * level, octaves=0.5))

        creases = np.abs(random_field(rng, shape, _RELIEF_PITCH_MM, clods))
        return np.asarray(
            random_field(rng, shape, _RELIEF_PITCH_MM, broad) + creases - creases.mean()
        )

    def _scattered(self, rng: np.random.Generator, count: int) -> NDArray[np.float64]:
        """Places that are spread evenly over the cone, as rows of x and y."""
        angle = rng.uniform(0, 2 * np.pi, count)
        distance_mm = (self._radius_mm - 3) * np.sqrt(rng.uniform(size=count))
        return np.column_stack([distance_mm * np.cos(angle), distance_mm * np.sin(angle)])

    def _random(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])
