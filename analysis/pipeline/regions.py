"""Measures the regions of a height map that a recipe names, by bands and by profiles."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import (
    Features,
)
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.recipes.features import map_feature_names
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.profile import series
    from surfgrade.analysis.surfaces import masks
    from surfgrade.analysis.texture import bands
else:
    series = lazy_module("surfgrade.analysis.profile.series")
    masks = lazy_module("surfgrade.analysis.surfaces.masks")
    bands = lazy_module("surfgrade.analysis.texture.bands")


class RegionFeatures(NamedTuple):
    """The features of all regions together."""

    features: Features
    valid_fraction: float  # of the points in the region that has the fewest measured
    reason: str | None  # why a region has no values


def region_features(surface: HeightMap, recipe: Recipe, threads: int) -> RegionFeatures:
    """Measure each region by itself. One that cannot be measured has no values, and a reason."""
    surface.known_pitch_um()  # a missing pitch is an error of the file, and not of a region
    if not recipe.has_regions:
        found, reason = _features_of(surface, recipe, threads)
        return RegionFeatures(found, surface.valid_fraction, reason)
    is_measured = ~np.isnan(surface.heights_um)
    features: Features = {}
    fractions = []
    reasons = []
    for name, inside in masks.region_masks(surface, recipe):
        points = int(np.count_nonzero(inside))
        fractions.append(int(np.count_nonzero(inside & is_measured)) / max(points, 1))
        try:
            found, reason = _features_of(masks.cut_out(surface, inside), recipe, threads)
        except InputError as error:
            found = dict.fromkeys(map_feature_names(recipe))
            reason = error.cause
        prefix = f"{name}." if name else ""
        features |= {prefix + feature: value for feature, value in found.items()}
        if reason:
            reasons.append(f"region {name}: {reason}" if name else reason)
    return RegionFeatures(features, min(fractions), "; ".join(reasons) or None)


def measured_part(surface: HeightMap, recipe: Recipe) -> HeightMap:
    """Return what lies in any of the recipe's regions, or the whole map if it has none."""
    if not recipe.has_regions:
        return surface
    inside = np.zeros(surface.heights_um.shape, bool)
    for _, region in masks.region_masks(surface, recipe):
        inside |= region
    return masks.cut_out(surface, inside)


def _features_of(part: HeightMap, recipe: Recipe, threads: int) -> tuple[Features, str | None]:
    features = bands.Bands(part, recipe.texture).features(threads) if recipe.texture else {}
    settings = recipe.series
    if settings is None:
        return features, None
    found = series.series_features(part.profiles(settings.along or "x", settings.lines), settings)
    return features | found.features, found.reason
