"""Synthetic powder-coated tiles, from grade 1 (orange peel) to 10 (smooth), as a CSI sees them.

They are as hard to tell apart as the published ones: the grade lies in the orange peel at 0.1 to
1 mm, beneath longer waves that belong to the panel. So Sq does not rank them, and band P sorts
only two fields in three. Even so, they say nothing of the accuracy on real tiles.
"""

from typing import NamedTuple

import numpy as np

from surfgrade.analysis.surfaces import Floats, HeightMap
from surfgrade.simulators.noise import Field, random_field, ring_density

GRADES = range(1, 11)
PITCH_UM = 5.91
NOISE_UM = 0.002

_PEEL = (1, 0.56, 0.4, 0.31, 0.255, 0.21, 0.175, 0.145, 0.12, 0.1)
"""The height of each grade's orange peel, as a share of grade 1's."""


class _Wave(NamedTuple):
    """One band of wavelengths in a tile's surface."""

    length_um: float
    rms_um: float  # on grade 1
    peel_power: float  # how closely it follows the peel
    specimen_scatter: float  # of its logarithm
    field_scatter: float  # of its logarithm


_WAVES = (
    _Wave(50, 0.014, 0.5, 0.1, 0.2),
    _Wave(180, 0.11, 1, 0.03, 0.045),
    _Wave(600, 0.6, 1, 0.03, 0.045),
    _Wave(2500, 1.6, 0.55, 0.1, 0.15),
    _Wave(6000, 0.55, 0.4, 0.3, 0.1),
    _Wave(18000, 0.6, 0.15, 0.3, 0),
)


def tile_surface(
    grade: int,
    rng: np.random.Generator,
    shape: tuple[int, int],
    place: np.random.Generator | None = None,
) -> Field:
    """The true heights in µm. `rng` chooses the specimen, and `place` one of its fields."""
    place = place or rng
    waves = {}
    for wave in _WAVES:
        of_grade_um = wave.rms_um * _PEEL[grade - 1] ** wave.peel_power
        of_specimen_um = of_grade_um * float(rng.lognormal(0, wave.specimen_scatter))
        waves[wave.length_um] = of_specimen_um * float(place.lognormal(0, wave.field_scatter))
    lay = float(rng.uniform(0, np.pi))

    def amplitude(fy: Field, fx: Field) -> Field:
        frequency = np.hypot(fy, fx)
        density = sum(ring_density(frequency, length, rms) for length, rms in waves.items())
        # On the smoother tiles the substrate's striations show through.
        along = (fy * float(np.cos(lay)) + fx * float(np.sin(lay))) / (frequency + 1e-9)
        striations = ring_density(frequency, 150, 0.012) * np.exp(-np.minimum(200 * along**2, 50))
        return np.asarray(np.sqrt(density + striations), np.float32)

    return random_field(place, shape, PITCH_UM, amplitude)


def as_measured(true_um: Field, rng: np.random.Generator, spiky: bool = True) -> HeightMap:
    """Add what an instrument adds: piston, tilt, noise, a few spikes and dropouts."""
    rows, columns = true_um.shape
    tilt_y_um = np.arange(rows) * PITCH_UM * rng.normal(0, 1e-3)
    tilt_x_um = np.arange(columns) * PITCH_UM * rng.normal(0, 1e-3)
    heights = true_um + NOISE_UM * rng.standard_normal(true_um.shape, np.float32)
    heights = heights + tilt_y_um[:, None] + tilt_x_um + rng.normal(0, 10)
    spike_count = heights.size // 50_000 if spiky else 0
    spikes = rng.integers(heights.size, size=spike_count)
    heights.flat[spikes] += rng.choice([-1, 1], len(spikes)) * rng.uniform(30, 60, len(spikes))
    dropouts = rng.integers(heights.size, size=heights.size // 1000)
    heights.flat[dropouts] = np.nan
    return HeightMap(heights, (PITCH_UM, PITCH_UM), simulated=True)


def tile_field(grade: int, seed: int, side_px: int = 1024, field: int = 0) -> HeightMap:
    """A measured field. Each `seed` is another specimen, and its fields do not overlap."""
    specimen = np.random.default_rng([grade, seed, 0])
    place = np.random.default_rng([grade, seed, 1 + field])
    return as_measured(tile_surface(grade, specimen, (side_px, side_px), place), place)


def with_gaps(
    heights: Floats,
    rng: np.random.Generator,
    share: float,
    in_holes: bool,
    radii_px: tuple[int, int] = (2, 20),
) -> Floats:
    """A copy with a share of the points missing: singly, or in round holes of these radii."""
    if not in_holes:
        return np.where(rng.random(heights.shape) < share, np.nan, heights)
    heights = heights.copy()
    lost = 0
    while lost < share * heights.size:
        radius = int(rng.integers(*radii_px, endpoint=True))
        row, column = rng.integers(heights.shape)
        patch = heights[row : row + 2 * radius + 1, column : column + 2 * radius + 1]
        hole = (np.hypot(*(np.indices(patch.shape) - radius)) <= radius) & ~np.isnan(patch)
        patch[hole] = np.nan
        lost += int(hole.sum())
    return heights
