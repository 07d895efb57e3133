"""Measures a surface that is in memory: a height map by its bands, a heap by its shape."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import DEFECTS, UNITS
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.pipeline.heaps import measure_heap_map, measure_mesh, with_amount
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.analysis.surfaces.fields import Field, cut
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.texture import bands
else:
    bands = lazy_module("surfgrade.analysis.texture.bands")


def measure_surface(
    surface: Surface,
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
    if isinstance(surface, HeightMap) and recipe.texture:
        return measure_bands(surface, bands.Bands(surface, recipe.texture), recipe, threads)
    if recipe.normals is None:
        raise InputError(f"is a mesh, and recipe {recipe.name} is for height maps: use powder")
    if isinstance(surface, Mesh):
        measured = measure_mesh(surface, recipe, recipe.normals, threads)
    else:
        measured = measure_heap_map(surface, recipe, recipe.normals, threads)
        measured = structs.replace(measured, channel=surface.channel)
    if mat_scale is None and surface.nominal_scale:
        mat_scale = MatScale("unmeasured")
    return with_amount(measured, recipe, dose_g=dose_g, mat_scale=mat_scale)


def measure_bands(
    surface: HeightMap, filtered: "bands.Bands", recipe: Recipe, threads: int
) -> Measurement:
    """Measure a height map from its bands, which the caller may go on to draw."""
    area_um2 = surface.heights_um.size * math.prod(surface.known_pitch_um())
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=filtered.features(threads),
        valid_fraction=surface.valid_fraction,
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
    texture = recipe.texture
    if texture is None:
        raise InputError(f"recipe {recipe.name} needs a [texture] table to measure fields")

    def measure(field: Field, part: HeightMap) -> Measurement:
        try:
            return structs.replace(measure_surface(part, recipe, threads=1), field=field)
        except InputError as error:
            names = [f"{band}.{name}" for band in texture.bands for name in UNITS]
            if texture.spike_sigma:
                names += DEFECTS
            return Measurement(
                recipe=recipe.name,
                recipe_digest=recipe.digest,
                features=dict.fromkeys(names),
                valid_fraction=part.valid_fraction,
                field=field,
                channel=surface.channel,
                simulated=surface.simulated,
                reason=error.cause,
            )

    fields, parts = zip(*cut(surface, side_mm), strict=True)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(measure, fields, parts))


def require_height_map(surface: Surface) -> HeightMap:
    """Return the surface, or raise `InputError` if it is a mesh."""
    if not isinstance(surface, HeightMap):
        raise InputError("is a mesh, and this needs a height map")
    return surface
