"""Measures a surface that is in memory: a height map by its bands, a heap by its shape."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.pipeline.heaps import measure_heap_map, measure_mesh, with_amount
from surfgrade.analysis.pipeline.profiles import measure_profile
from surfgrade.analysis.pipeline.regions import region_features
from surfgrade.analysis.pipeline.uncertainty import with_uncertainty
from surfgrade.analysis.recipes import Recipe, Texture
from surfgrade.analysis.recipes.features import map_feature_names
from surfgrade.analysis.surfaces import HeightMap, Mesh, Profile, SurfaceOrProfile
from surfgrade.analysis.surfaces.fields import Field, cut
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.texture import bands
else:
    bands = lazy_module("surfgrade.analysis.texture.bands")


def measure_surface(
    surface: SurfaceOrProfile,
    recipe: Recipe,
    threads: int | None = None,
    *,
    dose_g: float | None = None,
    mat_scale: MatScale | None = None,
) -> Measurement:
    """Compute the features that the recipe asks for. By default, all cores are used.

    A heap may have a stated mass, and the scale of the mat on which it was photographed.
    """
    threads = threads or cores()
    if isinstance(surface, Profile):
        return measure_profile(surface, recipe)
    if isinstance(surface, HeightMap) and (recipe.texture or recipe.profile):
        return _measure_height_map(surface, recipe, threads)
    if recipe.normals is None or recipe.has_regions:
        raise InputError(f"is a mesh, and recipe {recipe.name} is for height maps: use powder")
    if isinstance(surface, Mesh):
        measured = measure_mesh(surface, recipe, recipe.normals, threads)
    else:
        measured = measure_heap_map(surface, recipe, recipe.normals, threads)
        measured = structs.replace(measured, channel=surface.channel)
    if mat_scale is None and surface.nominal_scale:
        mat_scale = MatScale("unmeasured")
    measured = with_amount(measured, recipe, dose_g=dose_g, mat_scale=mat_scale)
    return with_uncertainty(measured, recipe, misfit=None)


def plain_texture(recipe: Recipe) -> Texture | None:
    """Return the [texture] table if the recipe asks for nothing but the bands of the whole map."""
    return None if recipe.has_regions or recipe.series else recipe.texture


def _measure_height_map(surface: HeightMap, recipe: Recipe, threads: int) -> Measurement:
    texture = plain_texture(recipe)
    if texture:
        return measure_bands(surface, bands.Bands(surface, texture), recipe, threads)
    found = region_features(surface, recipe, threads)
    measurement = _of_height_map(surface, recipe, found.features, found.valid_fraction)
    return structs.replace(measurement, reason=found.reason)


def measure_bands(
    surface: HeightMap, filtered: "bands.Bands", recipe: Recipe, threads: int
) -> Measurement:
    """Measure a height map from its bands, which the caller may go on to draw."""
    return _of_height_map(surface, recipe, filtered.features(threads), surface.valid_fraction)


def _of_height_map(
    surface: HeightMap, recipe: Recipe, features: Features, valid_fraction: float
) -> Measurement:
    area_um2 = surface.heights_um.size * math.prod(surface.known_pitch_um())
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.base_digest,
        features=features,
        valid_fraction=valid_fraction,
        sampling_um=surface.pitch_um,
        side_mm=math.sqrt(area_um2) / 1e3,
        channel=surface.channel,
        simulated=surface.simulated,
    )


def measure_fields(
    surface: HeightMap, recipe: Recipe, side_mm: float, threads: int
) -> list[Measurement]:
    """Cut a height map into square fields, and measure each.

    A field that cannot be measured, such as a hole in a stitch, has a reason and no values.
    """
    if recipe.texture is None:
        raise InputError(f"recipe {recipe.name} needs a [texture] table to measure fields")
    if recipe.has_regions:
        raise InputError(f"cannot be cut into fields, because recipe {recipe.name} has regions")

    def measure(field: Field, part: HeightMap) -> Measurement:
        try:
            return structs.replace(measure_surface(part, recipe, threads=1), field=field)
        except InputError as error:
            return Measurement(
                recipe=recipe.name,
                recipe_digest=recipe.base_digest,
                features=dict.fromkeys(map_feature_names(recipe)),
                valid_fraction=part.valid_fraction,
                field=field,
                channel=surface.channel,
                simulated=surface.simulated,
                reason=error.cause,
            )

    fields, parts = zip(*cut(surface, side_mm), strict=True)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(measure, fields, parts))


def require_height_map(surface: SurfaceOrProfile) -> HeightMap:
    """Return the surface, or raise `InputError` if it is a mesh or a profile."""
    if not isinstance(surface, HeightMap):
        kind = "mesh" if isinstance(surface, Mesh) else "profile"
        raise InputError(f"is a {kind}, and this needs a height map")
    return surface
