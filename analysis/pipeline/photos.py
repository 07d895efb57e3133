"""Measures a heap from photos: an engine makes its surface, and that surface is measured."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from surfgrade.analysis.errors import InputError, ProgramMissing, scratch_folder
from surfgrade.analysis.formats import read_surface, write_surface
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.reconstruction import Reconstruction
from surfgrade.analysis.pipeline.engines import BuiltInEngine, Engine
from surfgrade.analysis.pipeline.heaps import measure_heap_map, with_amount
from surfgrade.analysis.pipeline.options import MadeSurface, Options, Result
from surfgrade.analysis.pipeline.surfaces import measure_surface, require_height_map
from surfgrade.analysis.pipeline.uncertainty import with_uncertainty
from surfgrade.analysis.recipes import Normals, Recipe
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE, PhotoSet
from surfgrade.analysis.surfaces import Mesh, Profile, Surface

_NO_MAT = "the mesh has no scale: describe the mat's markers with the line's `mat` setting"


def measure_photos(
    sample: PhotoSet, photos: Iterable[Path], recipe: Recipe, options: Options
) -> Result:
    """Reconstruct the heap with the engine that the sample names, and measure it."""
    if options.field_mm is not None:
        raise InputError("holds photos of a heap, which is not cut into fields")
    _normals_of(recipe)  # a wrong recipe is refused before the long work
    engine = _engine_for(sample, recipe, options)
    made = engine.reconstruct(photos, sample.mat, options.threads)
    surface = made if isinstance(made, Mesh) else made.surface
    mat_scale = sample.mat.scale(simulated=surface.simulated) if sample.mat else None
    if mat_scale and mat_scale.is_nominal:
        surface = replace(surface, nominal_scale=True)
    file = None
    if options.keep_surface:
        file, surface = _through_a_file(surface, engine.surface_name)
    if isinstance(made, Mesh):
        measurement = measure_surface(
            surface, recipe, options.threads, dose_g=sample.dose_g, mat_scale=mat_scale
        )
        dropped = {}
    else:
        made = replace(made, surface=require_height_map(surface))
        measurement = measure_reconstruction(made, recipe, options.threads, dose_g=sample.dose_g)
        dropped = made.dropped
    if sample.mat is None:
        measurement = structs.replace(measurement, reason=_NO_MAT)
    pictures = None
    if options.draw:
        as_heap = structs.replace(recipe, texture=None)
        pictures = options.draw(surface, as_heap, measurement.features)
    return Result(
        measurements=[measurement],
        is_heap=True,
        dropped_photos=dropped,
        made_surface=file,
        pictures=pictures,
    )


def measure_reconstruction(
    made: Reconstruction, recipe: Recipe, threads: int, *, dose_g: float | None = None
) -> Measurement:
    """Measure the height map as a heap, and add the features that only photos can show."""
    normals = _normals_of(recipe)
    if not normals.edge_mm:
        normals = structs.replace(normals, edge_mm=made.surface.known_pitch_um()[0] / 1e3)
    measured = measure_heap_map(made.surface, recipe, normals, threads, is_level=True)
    measured = with_amount(measured, recipe, dose_g=dose_g, mat_scale=made.mat_scale)
    if recipe.heap:
        measured = structs.replace(measured, features=measured.features | made.appearance)
    return with_uncertainty(measured, recipe, made.misfit)


def _normals_of(recipe: Recipe) -> Normals:
    if recipe.normals is None:
        raise InputError(f"holds photos, and recipe {recipe.name} is for height maps: use powder")
    return recipe.normals


def _engine_for(sample: PhotoSet, recipe: Recipe, options: Options) -> Engine:
    if options.engine and not isinstance(options.engine, BuiltInEngine):
        return options.engine
    if sample.engine == BUILT_IN_ENGINE:
        return BuiltInEngine(recipe.version)
    raise ProgramMissing(f"these photos need the engine {sample.engine}, which is not set up here")


def _through_a_file(surface: Surface, name: str) -> tuple[MadeSurface, Surface]:
    """Write the surface and read it back, so that the archived file gives the same values."""
    with scratch_folder() as scratch:
        path = scratch / name
        write_surface(path, surface)
        archived = read_surface(path)
        assert not isinstance(archived, Profile)
        return MadeSurface(name, path.read_bytes()), archived
