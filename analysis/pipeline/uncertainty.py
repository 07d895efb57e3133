"""How far the features of a heap from photos may lie from those of its true surface.

The half-widths were found on rendered heaps, and docs/benchmarks.md says how often they held the
truth on others. They widen as the resolution gets coarser, and as the photos fit the surface worse.
"""

from typing import NamedTuple

from msgspec import structs

from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Recipe


class _Error(NamedTuple):
    """A half-width: a share of the value, and an amount in the feature's own unit."""

    fine: float  # the share at `_FINE_UM`
    coarse: float  # the share at twice that
    amount: float = 0


_FINE_UM = 800
_LARGEST_USUAL_MISFIT = 0.018  # among the heaps on which the half-widths were found
_MARGIN = 1.2  # Without it, the half-widths held the truth of further heaps only 91 times in 100.
_LEAST_LONG_BAND_UM = 2000
_WIDEST_SHARE = 0.5  # A feature that is less certain than this is not reported.
_MOST_STR_WITH_DIRECTION = 0.5

# For a parameter of a band: in a band like WC, and in a band like WD.
_PARAMETERS = {
    "Sa": (_Error(0.08, 0.155), _Error(0.05, 0.15)),
    "Sq": (_Error(0.08, 0.155), _Error(0.05, 0.15)),
    "Ssk": (_Error(0.02, 0.1, 0.3), _Error(0.12, 0.2, 0.03)),
    "Sku": (_Error(0.18, 0.36), _Error(0.19, 0.32)),
    "Sp": (_Error(0.29, 0.42), _Error(0.08, 0.205)),
    "Sv": (_Error(0.3, 0.43), _Error(0.22, 0.36)),
    "Sz": (_Error(0.25, 0.4), _Error(0.1, 0.19)),
    "Sdq": (_Error(0.135, 0.215), _Error(0.05, 0.15)),
    "Sdr": (_Error(0.26, 0.43), _Error(0.09, 0.26)),
    "Sal": (_Error(0.07, 0.15), _Error(0.025, 0.065)),
    "Str": (_Error(0, 0.05, 0.045), _Error(0, 0.05, 0.03)),
    "Std": (_Error(0, 0, 5), _Error(0, 0, 5)),
    "Sk": (_Error(0.12, 0.265), _Error(0.05, 0.12)),
    "Spk": (_Error(0.065, 0.22), _Error(0.065, 0.13)),
    "Svk": (_Error(0.17, 0.29), _Error(0.11, 0.205)),
    "Smr1": (_Error(0.06, 0.14), _Error(0.045, 0.095)),
    "Smr2": (_Error(0.012, 0.034), _Error(0.005, 0.015)),
    "Vmc": (_Error(0.11, 0.26), _Error(0.05, 0.12)),
    "Vmp": (_Error(0.1, 0.22), _Error(0.07, 0.14)),
    "Vvc": (_Error(0.095, 0.225), _Error(0.055, 0.12)),
    "Vvv": (_Error(0.14, 0.28), _Error(0.09, 0.17)),
    "Sxp": (_Error(0.075, 0.225), _Error(0.07, 0.13)),
}
# For the other features, by the start of their names.
_OTHERS = {
    "normals.angle": _Error(0.09, 0.3),
    "normals.area": _Error(0.18, 0.9),
    "heap.repose_deg": _Error(0.001, 0.003),
    "heap.height_mm": _Error(0.008, 0.03),
    "heap.volume_ml": _Error(0.005, 0.005),
    "heap.density_g_ml": _Error(0.005, 0.005),
    "heap.lump_count": _Error(0.08, 0.25, 1),
    "heap.lumps_over": _Error(0.12, 0.25, 1),
    "heap.lump_d10_mm": _Error(0.18, 0.4),
    "heap.lump_d50_mm": _Error(0.07, 0.2),
    "heap.lump_d90_mm": _Error(0.06, 0.14),
    "heap.lump_cover_percent": _Error(0.14, 0.28),
    "heap.colour_l": _Error(0, 0, 4),
    "heap.colour": _Error(0, 0, 2.5),
    "heap.speck_count": _Error(0.15, 0.25, 1),
    "heap.speck_cover_percent": _Error(0.3, 0.4),
}


def with_uncertainty(measured: Measurement, recipe: Recipe, misfit: float | None) -> Measurement:
    """Add each feature's half-width, and take away the features that would say too little.

    `misfit` is the engine's, if known. A measurement without a resolution is returned as it is.
    """
    if measured.resolution_um is None:
        return measured
    coarseness = max((measured.resolution_um / _FINE_UM) ** 2 - 1, 0) / 3
    # A coarser grid fits worse, which `coarseness` allows for already.
    usual_misfit = _LARGEST_USUAL_MISFIT * measured.resolution_um / _FINE_UM
    factor = _MARGIN * max((misfit or 0) / usual_misfit, 1)

    features = dict(measured.features)
    uncertainty = {}
    for name, value in measured.features.items():
        if value is None:
            continue
        error = _error_of(name, recipe)
        share = factor * error.fine + coarseness * (error.coarse - error.fine)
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
