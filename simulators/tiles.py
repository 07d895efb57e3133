"""Synthetic powder-coated tiles, from grade 1 (orange peel) to 10 (smooth), as a CSI sees them.

Only their overall ranges follow published figures. They show that the chain works, and say nothing
of its accuracy on real tiles.
"""

import numpy as np

from surfgrade.analysis.surfaces import Floats, HeightMap
from surfgrade.simulators.noise import Field, random_field, ring_density

GRADES = range(1, 11)
PITCH_UM = 5.91
NOISE_UM = 0.002

# RMS in µm at each wavelength in µm, for grades 1 and 10; those between fall geometrically.
_WAVES = {50: (0.012, 0.002), 180: (0.12, 0.006), 600: (0.7, 0.04), 2000: (1.9, 0.25)}
_LONG_WAVES = {6000: (0.55, 0.18), 18000: (0.6, 0.4)}
_SPECIMEN_SCATTER = 0.025


def tile_surface(grade: int, rng: np.random.Generator, shape: tuple[int, int]) -> Field:
    """The true heights in µm of one specimen."""
    smoothness = (grade - 1) / 9
    waves = {
        length: rough * (smooth / rough) ** smoothness * float(rng.lognormal(0, _SPECIMEN_SCATTER))
        for length, (rough, smooth) in (_WAVES | _LONG_WAVES).items()
    }
    lay = float(rng.uniform(0, np.pi))

    def amplitude(fy: Field, fx: Field) -> Field:
        frequency = np.hypot(fy, fx)
        density = sum(ring_density(frequency, length, rms) for length, rms in waves.items())
        # On the smoother tiles the substrate's striations show through.
        along = (fy * float(np.cos(lay)) + fx * float(np.sin(lay))) / (frequency + 1e-9)
        striations = ring_density(frequency, 150, 0.012) * np.exp(-np.minimum(200 * along**2, 50))
        return np.asarray(np.sqrt(density + striations), np.float32)

    return random_field(rng, shape, PITCH_UM, amplitude)


def as_measured(true_um: Field, rng: np.random.Generator, spiky: bool = True) -> HeightMap:
    """Add what an instrument adds: piston, tilt, noise, a few spikes and dropouts."""
    y, x = (np.arange(side) * PITCH_UM * rng.normal(0, 1e-3) for side in true_um.shape)
    heights = true_um + NOISE_UM * rng.standard_normal(true_um.shape, np.float32)
    heights = heights + y[:, None] + x + rng.normal(0, 10)
    spikes = rng.integers(heights.size, size=heights.size // 50_000 * spiky)
    heights.flat[spikes] += rng.choice([-1, 1], len(spikes)) * rng.uniform(30, 60, len(spikes))
    heights.flat[rng.integers(heights.size, size=heights.size // 1000)] = np.nan
    return HeightMap(heights, (PITCH_UM, PITCH_UM), simulated=True)


def tile_field(grade: int, seed: int, side_px: int = 1024) -> HeightMap:
    rng = np.random.default_rng([grade, seed])
    return as_measured(tile_surface(grade, rng, (side_px, side_px)), rng)


def with_gaps(
    heights: Floats,
    rng: np.random.Generator,
    share: float,
    in_holes: bool,
    radii_px: tuple[int, int] = (2, 20),
) -> Floats:
    """That share of the points lost: one by one, or in round holes with radii in that range."""
    if not in_holes:
        return np.where(rng.random(heights.shape) < share, np.nan, heights)
    heights, lost = heights.copy(), 0
    while lost < share * heights.size:
        radius, (row, column) = (
            int(rng.integers(*radii_px, endpoint=True)),
            rng.integers(heights.shape),
        )
        patch = heights[row : row + 2 * radius + 1, column : column + 2 * radius + 1]
        hole = (np.hypot(*(np.indices(patch.shape) - radius)) <= radius) & ~np.isnan(patch)
        patch[hole], lost = np.nan, lost + int(hole.sum())
    return heights
