"""A recipe's steps, one at a time. The methods of `HeightMap` call these."""

from dataclasses import replace
from os import PathLike

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import Band, FilterName, Recipe, Texture, checked, recipe_from
from surfgrade.analysis.recipes.regions import Rectangle, Shape
from surfgrade.analysis.surfaces import HeightMap, Mask, form, masks
from surfgrade.analysis.texture.bands import Bands

Areas = Shape | Mask | list[Shape | Mask] | tuple[Shape | Mask, ...]


def level(surface: HeightMap, degree: int, spike_sigma: float | None) -> HeightMap:
    """Remove the form and, if asked, the spikes."""
    checked(Texture({"P": Band()}, form_degree=degree, spike_sigma=spike_sigma), Texture)
    heights_um = form.level(surface.heights_um, degree, spike_sigma, surface.heights_um.dtype)
    return replace(surface, heights_um=heights_um)


def band_pass(
    surface: HeightMap, short_um: float | None, long_um: float | None, kind: FilterName
) -> HeightMap:
    """Keep the wavelengths between the cutoffs. A low-pass keeps the mean height too."""
    if short_um is None and long_um is None:
        raise InputError("a filter needs short_um, long_um or both")
    if short_um and long_um and short_um >= long_um:
        raise InputError("short_um must be less than long_um")
    texture = Texture({"F": Band(short_um, long_um)}, form_degree=0, filter=kind)
    heights_um = _band_heights(surface, checked(texture, Texture), "F")
    if long_um is None:
        mean_um = np.nanmean(surface.heights_um, dtype=np.float64)
        heights_um = (heights_um + mean_um).astype(surface.heights_um.dtype, copy=False)
    return replace(surface, heights_um=heights_um)


def band(surface: HeightMap, name: str, recipe: str | PathLike[str] | Recipe) -> HeightMap:
    """Return the heights from which a recipe computes the features of a band, such as `left.WB`."""
    chosen = recipe_from(recipe)
    region, _, band_name = name.rpartition(".")
    texture = chosen.texture
    bands = list(texture.bands) if texture else []
    names = [f"{each}.{band}" for each in chosen.regions for band in bands] or bands
    if texture is None or name not in names:
        raise InputError(
            f"recipe {chosen.name} has no band {name!r}; its bands are {', '.join(names) or 'none'}"
        )
    if chosen.has_regions:
        inside = next(mask for each, mask in masks.region_masks(surface, chosen) if each == region)
        surface = masks.cut_out(surface, inside)
    return replace(surface, heights_um=_band_heights(surface, texture, band_name))


def crop(
    surface: HeightMap, x_um: tuple[float, float] | None, y_um: tuple[float, float] | None
) -> HeightMap:
    """Keep a rectangle. The stage position is dropped, as it is that of the old centre."""
    rows, columns = masks.box_of(surface, checked({"x_um": x_um, "y_um": y_um}, Rectangle))
    heights_um = surface.heights_um[rows, columns].copy()
    size_um = np.multiply(surface.heights_um.shape, surface.known_pitch_um())
    if min(heights_um.shape) < 2:
        raise InputError(
            f"spans {size_um[1]:.6g} × {size_um[0]:.6g} µm, and has less than 2 × 2 points in "
            "the range to crop to"
        )
    return replace(surface, heights_um=heights_um, stage_um=None)


def mask(surface: HeightMap, include: Areas, exclude: Areas) -> HeightMap:
    """Mark the points outside the included areas, and those in the excluded ones, as missing."""
    inside = masks.selected(surface, _listed(include), _listed(exclude))
    return replace(surface, heights_um=np.where(inside, surface.heights_um, np.nan))


def _listed(areas: Areas) -> list[Shape | Mask]:
    listed = areas if isinstance(areas, list | tuple) else [areas]
    return [each if isinstance(each, np.ndarray) else checked(each, type(each)) for each in listed]


def _band_heights(surface: HeightMap, texture: Texture, name: str) -> np.ndarray:
    bands = Bands(surface, texture)
    if name not in bands.measurable:
        pitch_um = surface.known_pitch_um()
        side_um = np.multiply(surface.heights_um.shape, pitch_um).min()
        raise InputError(
            f"is too small or too coarse for this band: its cutoffs must lie between two points "
            f"({2 * max(pitch_um):.4g} µm) and its shorter side ({side_um:.6g} µm)"
        )
    return bands.heights_um(name)
