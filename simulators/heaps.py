"""Synthetic heaps: 80 g of milk powder poured into a cone, with lumps, on a mat of markers.

They show that the chain works, and say nothing of its accuracy on real powder.
"""

import numpy as np
from msgspec import Struct

from surfgrade.analysis.mat import Marker, Mat
from surfgrade.analysis.surfaces import Mesh, grid_triangles
from surfgrade.simulators.noise import Field, random_field, ring_density

CLASS_LEVELS = {"0": (0.0, 1.0), "1": (4.0, 7.0), "2": (9.0, 11.0), "3": (13.5, 14.5)}
"""Clumpiness of each simulated class."""
HALF_WIDTH_MM = 66.0
PITCH_MM = 0.3
AXIS_MM = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM, PITCH_MM, dtype=np.float32)

_VOLUME_MM3 = 160_000
_MARKER_MM, _MARKER_RING_MM, _MARKERS = 16.0, 82.0, 16


class Heap(Struct, frozen=True):
    clumpiness: float
    seed: int

    @classmethod
    def of_class(cls, name: str, seed: int) -> "Heap":
        return cls(float(np.random.default_rng(seed).uniform(*CLASS_LEVELS[name])), seed)

    def heights_mm(self) -> Field:
        """[y, x] on AXIS_MM."""
        rng, level = np.random.default_rng([self.seed, 1]), self.clumpiness
        slope = np.tan(np.radians(38 + 0.4 * level + rng.normal(0, 0.7)))
        radius_mm = (3 * _VOLUME_MM3 / (np.pi * slope)) ** (1 / 3)
        y, x = AXIS_MM[:, None] - rng.normal(0, 1), AXIS_MM - rng.normal(0, 1)
        cone = slope * (radius_mm - np.sqrt(x**2 + y**2 + 9))

        def grain(fy: Field, fx: Field) -> Field:
            frequency = np.hypot(fy, fx)
            fine = ring_density(frequency, 1.5, 0.012 + 0.003 * level)
            return np.asarray(np.sqrt(fine + ring_density(frequency, 8, 0.08 + 0.02 * level)))

        powder = cone + random_field(rng, cone.shape, PITCH_MM, grain)
        heights = np.maximum(powder, 0)
        for _ in range(rng.poisson(5 + 40 * level)):
            lump_mm = min(rng.lognormal(np.log(0.8 + 0.06 * level), 0.35), 5)
            angle, out_mm = rng.uniform(0, 2 * np.pi), (radius_mm - 3) * np.sqrt(rng.uniform())
            row, column = np.searchsorted(AXIS_MM, [out_mm * np.sin(angle), out_mm * np.cos(angle)])
            reach = int(lump_mm / PITCH_MM) + 1
            rows, columns = (slice(max(0, at - reach), at + reach + 1) for at in (row, column))
            apart = (AXIS_MM[rows, None] - AXIS_MM[row]) ** 2 + (
                AXIS_MM[columns] - AXIS_MM[column]
            ) ** 2
            ball = powder[row, column] + np.sqrt(np.maximum(lump_mm**2 - apart, 0)) - 0.2 * lump_mm
            patch = heights[rows, columns]
            np.maximum(patch, ball, out=patch, where=apart < lump_mm**2)
        return np.asarray(heights, np.float32)

    def scanned(self) -> Mesh:
        """The mesh that a good reconstruction gives, in mm, with its noise."""
        heights = self.heights_mm()
        heights += np.random.default_rng([self.seed, 2]).normal(0, 0.005, heights.shape)
        vertices = np.stack([*np.meshgrid(AXIS_MM, AXIS_MM), heights], axis=-1, dtype=np.float64)
        return Mesh(vertices.reshape(-1, 3), grid_triangles(*heights.shape), 1.0, simulated=True)


def simulated_mat() -> Mat:
    half = _MARKER_MM / 2
    markers = []
    for number in range(_MARKERS):
        angle = 2 * np.pi * number / _MARKERS
        x, y = round(_MARKER_RING_MM * np.cos(angle)), round(_MARKER_RING_MM * np.sin(angle))
        top_left, top_right = (x - half, y + half), (x + half, y + half)
        markers.append(
            Marker(number, (top_left, top_right, (x + half, y - half), (x - half, y - half)))
        )
    return Mat("DICT_APRILTAG_36h11", markers)
