"""Measures one file that holds a height map, a mesh or a profile."""

from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.pipeline.options import Options, Recipes, Result
from surfgrade.analysis.pipeline.regions import measured_part
from surfgrade.analysis.pipeline.surfaces import (
    measure_bands,
    measure_fields,
    measure_surface,
    plain_texture,
    require_height_map,
)
from surfgrade.analysis.sample_input import SurfaceFile
from surfgrade.analysis.surfaces import HeightMap, Mesh, SurfaceOrProfile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.texture import bands, psd
else:
    bands = lazy_module("surfgrade.analysis.texture.bands")
    psd = lazy_module("surfgrade.analysis.texture.psd")


def measure_surface_file(
    sample: SurfaceFile, file: Path, recipes: Recipes, options: Options
) -> Result:
    """Read the file, and measure it with the recipe for its kind of surface."""
    surface = read_surface(file, sample.pitch_um, sample.unit)
    return measure_and_draw(surface, recipes, options, dose_g=sample.dose_g)


def measure_and_draw(
    surface: SurfaceOrProfile, recipes: Recipes, options: Options, *, dose_g: float | None = None
) -> Result:
    """Measure a surface, whole or in fields, and make the pictures and spectrum if wanted."""
    recipe = recipes.for_surface(surface)
    filtered = None
    if options.field_mm is not None:
        height_map = require_height_map(surface)
        measurements = measure_fields(height_map, recipe, options.field_mm, options.threads)
    elif options.draw and isinstance(surface, HeightMap) and (texture := plain_texture(recipe)):
        filtered = bands.Bands(surface, texture, for_drawing=True)
        measurements = [measure_bands(surface, filtered, recipe, options.threads)]
    else:
        measurements = [measure_surface(surface, recipe, options.threads, dose_g=dose_g)]
    spectrum = None
    if options.spectrum and isinstance(surface, HeightMap) and recipe.texture:
        spectrum = filtered.sketches().psd if filtered else None
        spectrum = spectrum or psd.radial_psd(measured_part(surface, recipe), recipe.texture)
    pictures = None
    if options.draw:
        pictures = options.draw(surface, recipe, measurements[0].features, filtered, spectrum)
    return Result(
        measurements=measurements,
        is_heap=isinstance(surface, Mesh),
        pictures=pictures,
        spectrum=spectrum,
    )
