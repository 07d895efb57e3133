"""The areal parameters of a scale-limited surface, as in docs/reference/parameters.md.

They come in groups that share their work. A group is computed only if one of it is asked for.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.parameter_names import FEATURE_PARAMETER_UNITS, Features
from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.correlation import correlation_parameters
from surfgrade.analysis.texture.direction import direction_deg
from surfgrade.analysis.texture.heights import (
    height_at,
    height_parameters,
    material_parameters,
    mean_of,
    sorted_heights,
)
from surfgrade.analysis.texture.slopes import hybrid_parameters
from surfgrade.analysis.texture.wavelength import dominant_wavelength_um
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.texture import motifs
else:
    motifs = lazy_module("surfgrade.analysis.texture.motifs")

_POINTS_PER_CUTOFF = 24  # keeps Sal within 0.5% of its value from every point
_CORE_AND_VOLUMES = {"Sk", "Spk", "Svk", "Smr1", "Smr2", "Vmp", "Vmc", "Vvc", "Vvv", "Sxp"}
_AT_CHOSEN_LEVELS = {"Smr", "Smc", "Sdc"}
_DEFAULTS = Texture()


def areal_parameters(
    heights_um: Floats,
    pitch_um: tuple[float, float],
    short_um: float = 0,
    recipe: Texture = _DEFAULTS,
) -> Features:
    """Return the recipe's parameters by name, with None for those that are undefined.

    If the map is low-passed at `short_um`, Sal, Str and Std are found from fewer points.
    """
    wanted = set(recipe.parameter_names)
    heights_um = np.ascontiguousarray(heights_um)
    is_sorted = bool(wanted & (_CORE_AND_VOLUMES | _AT_CHOSEN_LEVELS))
    points = sorted_heights(heights_um) if is_sorted else _measured_points(heights_um)
    if len(points) < 4:
        return dict.fromkeys(recipe.parameter_names)
    mean = mean_of(points)
    values = height_parameters(points, mean, is_sorted)
    if wanted & _CORE_AND_VOLUMES:
        values |= material_parameters(points)
    if wanted & _AT_CHOSEN_LEVELS:
        values |= _at_chosen_levels(points, mean, recipe)
    del points
    if wanted & {"Sdq", "Sdr"}:
        values |= hybrid_parameters(heights_um, pitch_um)
    if values["Sz"] > 0:
        sparse, sparse_um = _thinned(heights_um, pitch_um, short_um)
        if wanted & {"Sal", "Str"}:
            values |= correlation_parameters(sparse, mean, sparse_um)
        if "Std" in wanted:
            values["Std"] = direction_deg(np.ascontiguousarray(sparse), mean, sparse_um)
        if "Ssw" in wanted:
            values["Ssw"] = dominant_wavelength_um(heights_um, mean, pitch_um)
    if not wanted.isdisjoint(FEATURE_PARAMETER_UNITS):
        values |= motifs.feature_parameters(heights_um, pitch_um, mean, values["Sz"], recipe)
    return {
        name: values[name] if math.isfinite(values.get(name, math.nan)) else None
        for name in recipe.parameter_names
    }


def _measured_points(heights_um: Floats) -> Floats:
    is_missing = np.isnan(heights_um)
    return heights_um[~is_missing] if is_missing.any() else heights_um.reshape(-1)


def _at_chosen_levels(ordered: Floats, mean: float, recipe: Texture) -> dict[str, float]:
    """Smr, Smc and Sdc, which read the material-ratio curve where the recipe says."""
    zero = mean if recipe.level_from == "mean" else float(ordered[-1])
    level = ordered.dtype.type(zero + recipe.smr_level_um)
    below = int(np.searchsorted(ordered, level))
    upper_pct, lower_pct = recipe.sdc_pct
    return {
        "Smr": 100 * (1 - below / len(ordered)),
        "Smc": height_at(ordered, recipe.smc_pct / 100) - zero,
        "Sdc": height_at(ordered, upper_pct / 100) - height_at(ordered, lower_pct / 100),
    }


def _thinned(
    heights_um: Floats, pitch_um: tuple[float, float], short_um: float
) -> tuple[Floats, tuple[float, float]]:
    """Every few points of a map that holds nothing shorter than `short_um`, and their pitch."""
    y, x = (
        max(1, min(int(short_um / step / _POINTS_PER_CUTOFF), side // 128))
        for step, side in zip(pitch_um, heights_um.shape, strict=True)
    )
    return heights_um[::y, ::x], (pitch_um[0] * y, pitch_um[1] * x)
