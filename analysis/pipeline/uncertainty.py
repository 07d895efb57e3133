"""How far the features of a heap from photos may lie from those of its true surface.

The half-widths were found on rendered heaps, and docs/benchmarks.md says how often they held the
truth on others. They widen on a heap with few lumps, as the resolution gets coarser, and as the
photos fit the surface worse.
"""

from typing import NamedTuple

import numpy as np
from msgspec import structs

from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Recipe


class _Error(NamedTuple):
    """A half-width: a share of the value, and an amount in the feature's own unit."""

    lumpy: float  # the share for a heap with many lumps, at `_FINE_UM`
    smooth: float  # the share for a heap with few
    coarse: float  # the share for a heap with many, at twice `_FINE_UM`
    amount: float = 0


_FINE_UM = 800
_FEW_AND_MANY_LUMPS = (50, 150)
_LARGEST_USUAL_MISFIT = 0.022  # among the heaps on which the half-widths were found
_LEAST_LONG_BAND_UM = 2000
_WIDEST_SHARE = 0.5  # A feature that is less certain than this is not reported.
_MOST_STR_WITH_DIRECTION = 0.5

# For a parameter of a band: in a band like WC, and in a band like WD.
_PARAMETERS = {
    "Sa": (_Error(0.08, 0.15, 0.2), _Error(0.06, 0.14, 0.14)),
    "Sq": (_Error(0.065, 0.15, 0.2), _Error(0.04, 0.11, 0.14)),
    "Ssk": (_Error(0.05, 0.25, 0.15, 0.3), _Error(0.05, 0.25, 0.1, 0.15)),
    "Sku": (_Error(0.2, 0.38, 0.36), _Error(0.12, 0.42, 0.32)),
    "Sp": (_Error(0.42, 0.42, 0.55), _Error(0.06, 0.15, 0.22)),
    "Sv": (_Error(0.25, 0.48, 0.43), _Error(0.22, 0.4, 0.3)),
    "Sz": (_Error(0.3, 0.42, 0.45), _Error(0.09, 0.2, 0.2)),
    "Sdq": (_Error(0.135, 0.18, 0.27), _Error(0.04, 0.125, 0.17)),
    "Sdr": (_Error(0.25, 0.3, 0.5), _Error(0.08, 0.23, 0.33)),
    "Sal": (_Error(0.075, 0.1, 0.15), _Error(0.025, 0.04, 0.065)),
    "Str": (_Error(0, 0.03, 0.05, 0.05), _Error(0, 0, 0.01, 0.025)),
    "Std": (_Error(0, 0, 0, 5), _Error(0, 0, 0, 5)),
    "Sk": (_Error(0.145, 0.17, 0.27), _Error(0.085, 0.17, 0.16)),
    "Spk": (_Error(0.05, 0.1, 0.22), _Error(0.035, 0.12, 0.17)),
    "Svk": (_Error(0.155, 0.18, 0.29), _Error(0.06, 0.21, 0.13)),
    "Smr1": (_Error(0.07, 0.08, 0.14), _Error(0.05, 0.075, 0.075)),
    "Smr2": (_Error(0.02, 0.02, 0.034), _Error(0.007, 0.007, 0.009)),
    "Vmc": (_Error(0.125, 0.17, 0.26), _Error(0.09, 0.17, 0.16)),
    "Vmp": (_Error(0.18, 0.18, 0.3), _Error(0.09, 0.13, 0.2)),
    "Vvc": (_Error(0.12, 0.15, 0.23), _Error(0.09, 0.16, 0.18)),
    "Vvv": (_Error(0.16, 0.18, 0.28), _Error(0.055, 0.19, 0.13)),
    "Sxp": (_Error(0.05, 0.12, 0.23), _Error(0.04, 0.1, 0.2)),
}
# For the other features, by the start of their names.
_OTHERS = {
    "normals.angle": _Error(0.105, 0.17, 0.3),
    "normals.area": _Error(0.22, 0.32, 0.8),
    "heap.repose_deg": _Error(0.001, 0.002, 0.002),
    "heap.height_mm": _Error(0.006, 0.013, 0.01),
    "heap.volume_ml": _Error(0.005, 0.006, 0.005),
    "heap.density_g_ml": _Error(0.005, 0.006, 0.005),
    "heap.lump_count": _Error(0.105, 0.14, 0.33, 1),
    "heap.lumps_over_2mm": _Error(0.12, 0.14, 0.3, 2),
    "heap.lumps_over_4mm": _Error(0.12, 0.14, 0.2, 2),
    "heap.lump_d10_mm": _Error(0.22, 0.3, 0.33),
    "heap.lump_d50_mm": _Error(0.08, 0.15, 0.18),
    "heap.lump_d90_mm": _Error(0.055, 0.125, 0.17),
    "heap.lump_cover_percent": _Error(0.14, 0.18, 0.26),
    "heap.colour_l": _Error(0, 0, 0, 4),
    "heap.colour": _Error(0, 0, 0, 2.5),
    "heap.speck_count": _Error(0.18, 0.18, 0.25, 1),
    "heap.speck_cover_percent": _Error(0.36, 0.36, 0.4),
}


def with_uncertainty(measured: Measurement, recipe: Recipe, misfit: float | None) -> Measurement:
    """Add each feature's half-width, and take away the features that would say too little.

    `misfit` is the engine's, if known. A measurement without a resolution is returned as it is.
    """
    if measured.resolution_um is None:
        return measured
    coarseness = max((measured.resolution_um / _FINE_UM) ** 3 - 1, 0) / 7
    # The shadows and outlines of lumps give the scale of the relief, and a coarse grid sees fewer.
    lumps = measured.features.get("heap.lump_count") or 0
    smoothness = float(np.interp(lumps, _FEW_AND_MANY_LUMPS, (1, 0))) * (1 + min(coarseness, 1))
    # A coarser grid fits worse, which `coarseness` allows for already.
    usual_misfit = _LARGEST_USUAL_MISFIT * measured.resolution_um / _FINE_UM
    factor = max((misfit or 0) / usual_misfit, 1)

    features = dict(measured.features)
    uncertainty = {}
    for name, value in measured.features.items():
        if value is None:
            continue
        error = _error_of(name, recipe)
        share = factor * error.lumpy + smoothness * (error.smooth - error.lumpy)
        share += coarseness * (error.coarse - error.lumpy)
        if share > _WIDEST_SHARE or _is_arbitrary_direction(name, measured):
            features[name] = None
        else:
            uncertainty[name] = float(f"{share * abs(value) + error.amount:.2g}")
    return structs.replace(measured, features=features, uncertainty=uncertainty)


def _error_of(name: str, recipe: Recipe) -> _Error:
    group, _, parameter = name.partition(".")
    if recipe.heap and group in recipe.heap.bands:
        in_short_band, in_long_band = _PARAMETERS[parameter]
        is_long = recipe.heap.bands[group].shortest_um >= _LEAST_LONG_BAND_UM
        return in_long_band if is_long else in_short_band
    return next(error for start, error in _OTHERS.items() if name.startswith(start))


def _is_arbitrary_direction(name: str, measured: Measurement) -> bool:
    """A texture that is alike in all directions has a `Std` that the least noise changes."""
    band, _, parameter = name.partition(".")
    aspect_ratio = measured.features.get(f"{band}.Str")
    return parameter == "Std" and (aspect_ratio is None or aspect_ratio > _MOST_STR_WITH_DIRECTION)
