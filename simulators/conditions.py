"""What makes photos in a plant harder than photos in a laboratory.

Every condition has a strength and is off by default.
"""

from typing import Self

import numpy as np
from msgspec import Struct, structs


class Lamp(Struct, frozen=True):
    """A round lamp that stands still while the table turns."""

    azimuth_deg: float  # from the camera
    elevation_deg: float
    strength: float  # beside the other lamps
    radius_deg: float = 10.0  # as seen from the table; a small lamp casts sharp shadows
    distance_mm: float | None = None  # None is so far away that the light does not fall off


EVEN_LAMPS = (
    Lamp(azimuth_deg=40, elevation_deg=48, strength=0.29),
    Lamp(azimuth_deg=-52, elevation_deg=42, strength=0.25),
    Lamp(azimuth_deg=128, elevation_deg=52, strength=0.22),
    Lamp(azimuth_deg=-137, elevation_deg=45, strength=0.23),
)


class LensChange(Struct, frozen=True):
    """Somebody touches the lens in the middle of a set."""

    from_deg: float  # the motor's angle at the first photo that is changed
    zoom: float = 1.0  # the factor on the focal length
    focus_shift_mm: float = 0.0


class Conditions(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The state of the powder, the lamps, the mat and the camera, for one set of photos."""

    seed: int = 0  # places the waves, the dust, the stray lumps and the smudge

    # The powder.
    spread_mm: float = 0.0  # of light inside it: the standard deviation along the surface
    direct_share: float = 0.0  # of the light that translucent powder reflects without spreading
    colour_grain: float = 1.0  # 1 is a contrast of 3%, and 0 is none

    # The light. The exposure is set for all lamps, so a failed lamp makes the photos darker.
    lamps: tuple[Lamp, ...] = EVEN_LAMPS
    failed_lamp: int | None = None  # its index
    ambient: float = 0.28  # the share of the light on the mat that comes from all around
    sharp_shadows: bool = False  # work out shadows finely enough for the smallest lumps
    interreflection: float = 0.0  # 1 is one full bounce from the powder and the mat nearby

    # The mat.
    wave_mm: float = 0.0  # from its lowest to its highest point
    dust: float = 0.0  # the mean share of the print that dust hides
    stray_lumps: int = 0

    # The camera.
    vignetting: float = 0.0  # the share of the light that is lost in the corners
    smudge: float = 0.0  # the share of the light that is scattered in the middle of the smudge
    vibration_mm: float = 0.0  # the typical length of a photo's blur, measured on the heap
    flicker: float = 0.0  # the relative standard deviation of the exposure
    lens_change: LensChange | None = None

    # The camera's processing, which a raw file is spared.
    tone_curve: float = 0.0  # 1 makes the middle tones half as steep again
    sharpening: float = 0.0  # the amount of an unsharp mask with a radius of one pixel
    jpeg_quality: int = 95

    @classmethod
    def plant(cls, seed: int = 0) -> Self:
        """A typical plant: translucent powder without colour grain, and one lamp too strong."""
        first, *others = (
            structs.replace(lamp, radius_deg=6, distance_mm=900) for lamp in EVEN_LAMPS
        )
        return cls(
            seed=seed,
            spread_mm=0.33,
            direct_share=0.15,
            colour_grain=0.0,
            lamps=(structs.replace(first, strength=0.7), *others),
            ambient=0.15,
            sharp_shadows=True,
            interreflection=0.8,
            wave_mm=0.3,
            dust=0.08,
            stray_lumps=40,
            vignetting=0.3,
            smudge=0.15,
            vibration_mm=0.04,
            flicker=0.01,
            tone_curve=0.6,
            sharpening=0.7,
            jpeg_quality=90,
        )

    @classmethod
    def drawn(cls, seed: int) -> Self:
        """A random plant, which has every lasting condition in some strength."""
        rng = np.random.default_rng(seed)
        return cls(
            seed=seed,
            spread_mm=rng.uniform(0.15, 0.5),
            direct_share=rng.uniform(0.05, 0.35),
            colour_grain=0.4 * rng.uniform() ** 2,
            lamps=_drawn_lamps(rng),
            ambient=rng.uniform(0.08, 0.3),
            sharp_shadows=True,
            interreflection=rng.uniform(0.5, 1),
            wave_mm=rng.uniform(0.1, 0.5),
            dust=rng.uniform(0.02, 0.15),
            stray_lumps=int(rng.integers(10, 80)),
            vignetting=rng.uniform(0.1, 0.45),
            smudge=rng.uniform(0.05, 0.35),
            vibration_mm=rng.uniform(0.01, 0.08),
            flicker=rng.uniform(0.003, 0.03),
            tone_curve=rng.uniform(0.2, 1),
            sharpening=rng.uniform(0.2, 1.2),
            jpeg_quality=int(rng.integers(80, 97)),
        )


def _drawn_lamps(rng: np.random.Generator) -> tuple[Lamp, ...]:
    """Two to five lamps around the table, one of them up to three times as strong as the rest."""
    count = int(rng.integers(2, 6))
    azimuths_deg = (
        rng.uniform(0, 360) + (np.arange(count) + rng.uniform(0, 0.5, count)) * 360 / count
    )
    strengths = rng.uniform(0.8, 1.2, count)
    strengths[0] = rng.uniform(1.5, 3)
    return tuple(
        Lamp(
            azimuth_deg=float(azimuth_deg % 360),
            elevation_deg=rng.uniform(35, 62),
            strength=float(strength),
            radius_deg=rng.uniform(4, 14),
            distance_mm=rng.uniform(500, 1500),
        )
        for azimuth_deg, strength in zip(azimuths_deg, strengths, strict=True)
    )
