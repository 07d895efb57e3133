"""How many points a recipe removes from a height map as spikes."""

from typing import NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import Floats, HeightMap
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.surfaces.masks import cut_out, region_masks
from surfgrade.analysis.texture.bands import Bands


class Spikes(NamedTuple):
    """The number of points that were removed, and of those that were measured."""

    removed: int
    measured: int

    @property
    def percent(self) -> float:
        return 100 * self.removed / self.measured


def spikes_by_region(surface: HeightMap, recipe: Recipe, bands: Bands | None) -> dict[str, Spikes]:
    """Count them in each region that can be measured, or from the `bands` of the whole map."""
    texture = recipe.texture
    if texture is None or texture.spike_sigma is None:
        return {}
    if bands:
        return {"": _spikes(surface.heights_um, bands.missing_points)}
    counts = {}
    for name, inside in region_masks(surface, recipe):
        try:
            heights = cut_out(surface, inside).heights_um
            levelled = level(heights, texture.form_degree, texture.spike_sigma, np.float32)
        except InputError:  # the measurement gives the reason
            continue
        counts[name] = _spikes(heights, _missing(levelled))
    return counts


def _spikes(heights: Floats, missing_afterwards: int) -> Spikes:
    missing = _missing(heights)
    return Spikes(missing_afterwards - missing, heights.size - missing)


def _missing(heights: Floats) -> int:
    return int(np.count_nonzero(np.isnan(heights)))
