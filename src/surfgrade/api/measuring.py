"""Features, spectra and reports."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.batch import flattened, for_each
from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.formats import completed, hdf5_process
from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.reconstruction import Reconstruction
from surfgrade.analysis.pipeline import Pictures, Recipes
from surfgrade.analysis.pipeline.photos import measure_reconstruction
from surfgrade.analysis.pipeline.pictures import draw_surface
from surfgrade.analysis.pipeline.surfaces import measure_surface
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import Name, Names, files_of, height_map, read, shown
from surfgrade.api.measurer import Figures, Given, Measurer
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis.texture.psd import Psd


def measure(
    source: Name | Surface | Reconstruction,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    threads: int | None = None,
) -> Measurement:
    """By default with the recipe `coating` for a height map, and `powder` for a mesh or photos."""
    if isinstance(source, Reconstruction):
        return measure_reconstruction(
            source, loaded(recipe) or load_recipe("powder"), threads or cores()
        )
    if isinstance(source, HeightMap | Mesh):
        surface = completed(source, pitch_um, unit)
        return measure_surface(surface, Recipes.only(loaded(recipe)).for_surface(surface), threads)
    measurer = Measurer(loaded(recipe), None, Given(pitch_um, unit, mat))
    return measurer.measure(Path(source), threads or cores())[0]


def measure_all(
    inputs: Names,
    recipe: Name | Recipe | None = None,
    *,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    scheduler: str | None = None,
    figures: Figures | None = None,
    progress: bool = False,
) -> Iterator[Measurement | InputError]:
    """Files and folders, on all cores. In place of a bad file's measurement comes its error.

    With `field_mm`, each map is cut into square fields of that side, and each is measured. With
    `scheduler`, a Dask cluster does the work.
    """
    given, paths = Given(pitch_um, unit, mat), files_to_measure(inputs, scheduler)
    measurer = Measurer(loaded(recipe), field_mm, given, executor_at(scheduler), figures)
    results = for_each(measurer.measure, paths, measurer.executor)
    return flattened(tracked(results, len(paths), "Measuring", progress))


def psd(
    source: Name | HeightMap,
    recipe: Name | Recipe = "coating",
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
) -> "Psd":
    """The non-directional power spectral density, after the recipe's form and spike removal."""
    from surfgrade.analysis.texture.psd import radial_psd

    if not (chosen := loaded(recipe)) or not chosen.texture:
        raise InputError("a spectrum needs a recipe with a [texture] table")
    if isinstance(source, HeightMap):
        return radial_psd(height_map(completed(source, pitch_um, unit)), chosen.texture)
    with blaming(source):
        return radial_psd(height_map(read(source, pitch_um=pitch_um, unit=unit)), chosen.texture)


def report(
    results: Sequence[Measurement | Verdict | InputError],
    out: Name,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    figures: Figures | None = None,
    progress: bool = False,
) -> None:
    """One HTML file on what `measure_all` or `grade_all` gave, with the same recipe and options.

    The files are read again for their pictures, unless those `figures` were made along the way.
    """
    from surfgrade.analysis.report.sample_report import Section, write_report

    chosen = loaded(recipe)
    good = (result for result in results if not isinstance(result, InputError))
    sections = [Section(file, list(rows)) for file, rows in groupby(good, lambda row: row.file)]
    if not figures:
        files = {Path(each.file): each for each in sections if Path(each.file).is_file()}
        figures = Figures.of(list(files), pictures=True)
        for file in tracked(figures.to_draw, len(figures.to_draw), "Drawing", progress):
            surface, section = read(file, pitch_um=pitch_um, unit=unit), files[file]
            its, features = Recipes.only(chosen).for_surface(surface), section.results[0].features
            figures.pictures[section.file] = draw_surface(surface, its, features)
    for section in sections:
        section.drawings, section.relief = figures.pictures.get(section.file, Pictures())
    errors = [shown(str(result)) for result in results if isinstance(result, InputError)]
    write_report(Path(out), sections, errors, chosen)


def files_to_measure(inputs: Names, scheduler: str | None) -> list[Path]:
    """Also gets the .datx reader and the kernels ready side by side."""
    paths = files_of(inputs)
    if paths and not scheduler and paths[0].suffix.lower() == ".datx":
        hdf5_process.start_early()
        import_module("surfgrade.analysis.texture.bands")
    return paths


def loaded(recipe: Name | Recipe | None) -> Recipe | None:
    return recipe if recipe is None or isinstance(recipe, Recipe) else load_recipe(recipe)
