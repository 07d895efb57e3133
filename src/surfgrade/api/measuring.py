"""Measures features and spectra, and writes them as tables and reports."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surfgrade.analysis import outputs
from surfgrade.analysis.batch import flattened, for_each
from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.formats import completed, hdf5_process
from surfgrade.analysis.heap.amount import check_dose
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.reconstruction import Reconstruction
from surfgrade.analysis.pipeline import Recipes
from surfgrade.analysis.pipeline.photos import measure_reconstruction
from surfgrade.analysis.pipeline.profiles import measure_series
from surfgrade.analysis.pipeline.regions import measured_part
from surfgrade.analysis.pipeline.surfaces import measure_surface, require_height_map
from surfgrade.analysis.recipes import Recipe, recipe_from
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.analysis.report.surface_pictures import Pictures, draw_surface
from surfgrade.analysis.surfaces import HeightMap, Mesh, Profile, SurfaceOrProfile
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import Name, Names, files_of, read, shown
from surfgrade.api.measurer import Figures, Given, Measurer
from surfgrade.lazy import lazy_module
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model, Verdict
    from surfgrade.analysis.quality.criteria import Criteria
    from surfgrade.analysis.quality.limits import Spec
    from surfgrade.analysis.report import sample_report
    from surfgrade.analysis.tables import features as feature_tables
    from surfgrade.analysis.texture import psd as spectra
    from surfgrade.api import grading
else:
    grading = lazy_module("surfgrade.api.grading")
    sample_report = lazy_module("surfgrade.analysis.report.sample_report")
    feature_tables = lazy_module("surfgrade.analysis.tables.features")
    spectra = lazy_module("surfgrade.analysis.texture.psd")


class OutputFiles(NamedTuple):
    """Where a batch's results are written. None means that such a file is not wanted."""

    features: Path | None = None
    features_with_units: Path | None = None
    spectra: Path | None = None
    report: Path | None = None


def measure(
    source: Name | SurfaceOrProfile | list[Profile] | tuple[Profile, ...] | Reconstruction,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    bars_mm: tuple[float, float] | None = None,
    dose_g: float | None = None,
    threads: int | None = None,
) -> Measurement:
    """Compute the features of one file, folder of photos, surface, profile or reconstruction.

    A list of profiles gives the mean and the spread of each. The default recipe is `coating` for a
    height map, `profile` for profiles, and `powder` for a mesh or photos. `bars_mm` are the
    measured lengths of the x and y bars on the printed mat. `dose_g` is a heap's mass.
    """
    check_dose(dose_g)
    chosen = loaded(recipe)
    recipes = Recipes.only(chosen)
    threads = threads or cores()
    if isinstance(source, Reconstruction):
        return measure_reconstruction(source, recipes.for_heap(), threads, dose_g=dose_g)
    if isinstance(source, list | tuple):
        if not source or not all(isinstance(each, Profile) for each in source):
            raise InputError("a list must hold one or more profiles: for files, use measure_all")
        return measure_series(source, recipes.for_surface(source[0]))
    if isinstance(source, HeightMap | Mesh | Profile):
        surface = completed(source, pitch_um, unit)
        return measure_surface(surface, recipes.for_surface(surface), threads, dose_g=dose_g)
    measurer = Measurer(
        recipe=chosen,
        field_mm=None,
        given=Given(pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g),
    )
    return measurer.measure(Path(source), threads)[0]


def measure_all(
    inputs: Names,
    recipe: Name | Recipe | None = None,
    *,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    bars_mm: tuple[float, float] | None = None,
    dose_g: float | None = None,
    scheduler: str | None = None,
    figures: Figures | None = None,
    progress: bool = False,
) -> Iterator[Measurement | InputError]:
    """Measure files and folders on all cores. For a bad file, its error is yielded instead.

    With `field_mm`, each map is cut into square fields of that side, and each field is measured.
    With `scheduler`, a Dask cluster does the work.
    """
    paths = files_to_measure(inputs, scheduler)
    measurer = Measurer(
        recipe=loaded(recipe),
        field_mm=field_mm,
        given=Given(pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g),
        executor=executor_at(scheduler),
        figures=figures,
    )
    results = for_each(measurer.measure, paths, measurer.executor)
    return flattened(tracked(results, len(paths), "Measuring", progress))


def band(
    file: Name,
    name: str,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
) -> HeightMap | Profile:
    """Read a height map or a profile, and return one band of a recipe, such as WB or R."""
    recipes = Recipes.only(loaded(recipe))
    with naming_file(file):
        surface = read(file, pitch_um=pitch_um, unit=unit)
        if not isinstance(surface, Profile):
            surface = require_height_map(surface)
        return surface.band(name, recipes.for_surface(surface))


def psd(
    source: Name | HeightMap,
    recipe: Name | Recipe = "coating",
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
) -> "spectra.Psd":
    """Compute the non-directional power spectral density, after removing form and spikes."""
    chosen = loaded(recipe)
    if chosen is None or chosen.texture is None:
        raise InputError("a spectrum needs a recipe with a [texture] table")
    if isinstance(source, HeightMap):
        surface = require_height_map(completed(source, pitch_um, unit))
        return spectra.radial_psd(measured_part(surface, chosen), chosen.texture)
    with naming_file(source):
        surface = require_height_map(read(source, pitch_um=pitch_um, unit=unit))
        return spectra.radial_psd(measured_part(surface, chosen), chosen.texture)


def report(
    results: Sequence["Measurement | Verdict | InputError"],
    out: Name,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    figures: Figures | None = None,
    model: "Name | Model | None" = None,
    spec: "Name | Spec | None" = None,
    criteria: "Criteria | None" = None,
    details: ReportDetails | None = None,
    progress: bool = False,
) -> None:
    """Write an HTML or PDF report on the results of `measure_all` or `grade_all`.

    Give the same recipe and options as there. The files are read again for their pictures, unless
    `figures` holds pictures that were made during measuring. With the `model` and `spec` of
    `grade_all`, or their `criteria`, the report shows the limits in force. `details` give it a
    title, a logo and the features of its summary.
    """
    outputs.CUSTOMER_REPORT.check(out)
    if model or spec:
        criteria = grading.criteria_of(model, spec)
    chosen = grading.recipe_for(criteria, recipe) if criteria else loaded(recipe)
    good = (result for result in results if not isinstance(result, InputError))
    by_file = groupby(good, lambda result: result.file)
    sections = [sample_report.Section(file, list(rows)) for file, rows in by_file]
    if figures is None:
        figures = _draw_files(sections, Recipes.only(chosen), Given(pitch_um, unit), progress)
    for section in sections:
        section.pictures = figures.pictures.get(section.file, Pictures())
    errors = [shown(str(result)) for result in results if isinstance(result, InputError)]
    sample_report.SampleReport(
        sections=sections,
        errors=errors,
        recipe=chosen,
        criteria=criteria,
        details=details or ReportDetails(),
    ).write(Path(out))


def _draw_files(
    sections: "list[sample_report.Section]", recipes: Recipes, given: Given, progress: bool
) -> Figures:
    by_path = {Path(each.file): each for each in sections if Path(each.file).is_file()}
    figures = Figures.of(list(by_path), pictures=True)
    for path in tracked(figures.to_draw, len(figures.to_draw), "Drawing", progress):
        section = by_path[path]
        surface = read(path, pitch_um=given.pitch_um, unit=given.unit)
        features = section.results[0].features
        recipe = recipes.for_surface(surface)
        figures.pictures[section.file] = draw_surface(surface, recipe, features)
    return figures


def write_results(
    results: Sequence[Measurement | InputError],
    files: OutputFiles,
    recipe: Name | Recipe | None,
    figures: Figures,
    details: ReportDetails | None = None,
) -> int:
    """Write what `measure_all` gave with these `figures`, and return how many inputs that covers.

    If no input could be measured, nothing is written.
    """
    measurements = [result for result in results if isinstance(result, Measurement)]
    names = list(dict.fromkeys(each.file for each in measurements))
    if not names:
        return 0
    if files.features:
        feature_tables.write_measurements(files.features, measurements)
    if files.features_with_units:
        feature_tables.write_measurements(files.features_with_units, measurements, with_units=True)
    if files.spectra:
        in_order = {name: figures.spectra[name] for name in names if name in figures.spectra}
        feature_tables.write_spectra(files.spectra, in_order)
    if files.report:
        report(results, files.report, recipe, figures=figures, details=details)
    return len(names)


def files_to_measure(inputs: Names, scheduler: str | None) -> list[Path]:
    """List the inputs' files. For .datx files, load their reader and the filters side by side."""
    paths = files_of(inputs)
    if paths and not scheduler and paths[0].suffix.lower() == ".datx":
        hdf5_process.start_early()
        import_module("surfgrade.analysis.texture.bands")
    return paths


def loaded(recipe: Name | Recipe | None) -> Recipe | None:
    """Load a recipe that is given by its name or its file, or check one that was built in code."""
    return None if recipe is None else recipe_from(recipe)
