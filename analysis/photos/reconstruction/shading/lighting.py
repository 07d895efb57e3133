"""The light of a rig, as the powder passes it on and as the camera records it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from surfgrade.analysis.photos.reconstruction.kernels import Singles
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIFFUSION_STEP, DIRECTIONS
from surfgrade.analysis.surfaces import Floats

_ELEVATION_LIMITS = np.radians([0, 20, 32, 39, 45, 51, 58, 70, 90])
_ELEVATIONS = (_ELEVATION_LIMITS[:-1] + _ELEVATION_LIMITS[1:]) / 2
BANDS = np.column_stack(
    [
        np.cos(_ELEVATIONS),
        np.sin(_ELEVATIONS),
        np.sin(_ELEVATION_LIMITS[1:]),
        1 / np.diff(np.sin(_ELEVATION_LIMITS)),
    ]
).astype(np.float32)
"""For each band of elevation: its cosine and sine, the sine of its top, and 1 / its sines' span."""

SPREADS_MM = np.array([0, 0.16, 0.27, 0.42, 0.65])
"""The standard deviations over which a part of the light may spread inside the powder."""
_TRANSLUCENT_SHARES = np.array([0.3, 0.2, 0.25, 0.2, 0.05])
_OPAQUE_SHARES = np.array([1.0, 0, 0, 0, 0])


@dataclass(frozen=True, slots=True, eq=False)
class Lighting:
    """The defaults are the first guess: an evenly bright sky, and translucent powder."""

    lamps: Floats = field(default_factory=lambda: np.zeros((len(BANDS), DIRECTIONS)))
    """[band, azimuth]: the light from each part of the sky, beyond `sky`."""
    sky: float = 0.8
    stray: float = 0.1  # light that reaches every point alike
    bounce: float = 0.5  # the reflectance of the powder and paper that hide a point's sky
    spread_shares: Floats = field(default_factory=_TRANSLUCENT_SHARES.copy)
    """The share of the light for each of `SPREADS_MM`."""
    tone: tuple[float, float] = (1.0, 0.0)
    """A photo's logarithm is a × L + b × L², where L is the logarithm of the light."""
    usual_shares: Floats = field(default_factory=_TRANSLUCENT_SHARES.copy)
    """What `spread_shares` are expected to be, where the photos do not show them."""

    @classmethod
    def first_guess(cls, opacity: float) -> Self:
        """For powder between translucent, at 0, and opaque, at 1."""
        shares = _TRANSLUCENT_SHARES + opacity * (_OPAQUE_SHARES - _TRANSLUCENT_SHARES)
        return cls(spread_shares=shares, usual_shares=shares)

    @property
    def spread_mm(self) -> float:
        """The standard deviation of all the light's spread."""
        return float(np.sqrt(self.spread_shares @ SPREADS_MM**2))

    def contrast_kept(self, wavelength_mm: float) -> float:
        """The share of a wave's shading that is left after the light has spread."""
        return float(self.spread_shares @ np.exp(-2 * (np.pi * SPREADS_MM / wavelength_mm) ** 2))

    def single_lamps(self) -> Singles:
        """[lamp, 5]: its azimuth, and its row of `BANDS` with the direction times the strength."""
        bands, azimuths = np.nonzero(self.lamps)
        rows = np.column_stack([azimuths, BANDS[bands]])
        rows[:, 1:3] *= self.lamps[bands, azimuths, None]
        return rows.astype(np.float32)


def diffusion_steps(pitch_mm: float) -> list[int]:
    """The number of steps that give each of `SPREADS_MM` on a grid of that pitch."""
    return [round(spread_mm**2 / (2 * DIFFUSION_STEP * pitch_mm**2)) for spread_mm in SPREADS_MM]
