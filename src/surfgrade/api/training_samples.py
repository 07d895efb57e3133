"""Measures the samples to train on: a folder of grades, or a station's labelled samples."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from surfgrade.analysis.batch import Executor, all_or_error, for_each
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading import cache
from surfgrade.analysis.grading.examples import Example, examples_in_folder
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.mat import load_mat
from surfgrade.analysis.pipeline import Options, Recipes
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import (
    BUILT_IN_ENGINE,
    PhotoSet,
    SampleInput,
    StitchFields,
    SurfaceFile,
)
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import shown
from surfgrade.api.measurer import Given, Measurer
from surfgrade.api.measuring import files_to_measure
from surfgrade.lazy import lazy_module
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.api import quantity_samples
    from surfgrade.daemon.config import station as station_config
    from surfgrade.daemon.jobs import engines
    from surfgrade.daemon.store import history
else:
    quantity_samples = lazy_module("surfgrade.api.quantity_samples")
    station_config = lazy_module("surfgrade.daemon.config.station")
    engines = lazy_module("surfgrade.daemon.jobs.engines")
    history = lazy_module("surfgrade.daemon.store.history")

_LEAST_MEASURED_OF_FIELD = 0.5
_LEAST_STITCH_SIDE = 1.25  # times the side of its fields
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class MeasuringOptions:
    """How the samples are measured. The names are those of `train`'s options."""

    recipe: Recipe | None
    field_mm: float | None
    given: Given
    cache: bool
    scheduler: str | None
    progress: bool
    on_measured: Callable[[int], None] | None = None  # is told how many samples are done


class _StoredSample(NamedTuple):
    """A sample in a station's archive, with the settings that it was taken under."""

    input: SampleInput
    files: list[Path]


def folder_examples(folder: Path, options: MeasuringOptions) -> list[Example]:
    """Measure a folder that has a subfolder for each grade."""
    given = options.given
    executor = executor_at(options.scheduler)
    measurer = Measurer(options.recipe, options.field_mm, given, executor)

    def measure_one(path: Path, threads: int) -> list[Measurement]:
        if not options.cache:
            return measurer.measure(path, threads)
        with naming_file(given.mat or path):
            mat = given.mat and cache.content_digest(Path(given.mat))
        settings = [options.recipe, options.field_mm, given._replace(mat=mat)]
        files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
        measure = partial(measurer.measure, path, threads)
        measurements = cache.cached(folder / cache.FOLDER, files, settings, measure)
        return [structs.replace(each, file=shown(path)) for each in measurements]

    def measure_all(paths: list[Path]) -> list[list[Measurement]]:
        return _measure_each(
            measure_one, files_to_measure(paths, options.scheduler), executor, options
        )

    return _without_stitched_maps(examples_in_folder(folder, measure_all))


def station_examples(
    config_file: Path, options: MeasuringOptions, *, line: str | None, product: str | None
) -> tuple[list[Example], Recipe]:
    """Measure a station's labelled samples again from the archive, and say by which recipe.

    All are measured by today's recipe, but each with the mat, unit and pitch that it was taken
    under. A stitch gives its fields, and not the stitched map.
    """
    config = station_config.load_config(config_file)
    with naming_file(config_file):
        labelled = _choose(history.labelled_samples(config), line, product)
        named = product or next(
            (each.sample.product for each in labelled if each.sample.product), None
        )
        recipe = options.recipe or quantity_samples.station_recipe(config, labelled[0].line, named)
    return labelled_examples(config, labelled, replace(options, recipe=recipe)), recipe


def labelled_examples(
    config: "station_config.Config", labelled: "list[history.Labelled]", options: MeasuringOptions
) -> list[Example]:
    """Measure these samples of a station again, by the recipe in `options`."""
    executor = executor_at(options.scheduler)

    folders = [Path(config.data, "archive", each.sample.folder or "") for each in labelled]
    stored = {
        folder: _stored_sample(each, folder, options.given)
        for folder, each in zip(folders, labelled, strict=True)
    }

    def measure_one(folder: Path, threads: int) -> list[Measurement]:
        sample = stored[folder]
        measure = partial(_measure_stored, sample, executor, options, threads)
        if options.cache:
            settings = [options.recipe, options.field_mm, sample.input]
            cache_folder = Path(config.data, cache.FOLDER)
            measure = partial(cache.cached, cache_folder, sample.files, settings, measure)
        return [structs.replace(each, file=shown(folder / each.file)) for each in measure()]

    first_spelling = {each.grade.casefold(): each.grade for each in reversed(labelled)}
    examples = []
    measured = _measure_each(measure_one, folders, executor, options)
    for each, measurements in zip(labelled, measured, strict=True):
        for measurement in measurements:
            example = Example(
                measurement=measurement,
                grade=first_spelling[each.grade.casefold()],
                specimen=(each.specimen or each.sample.sample_id).casefold(),
                sample=each.sample.sample_id,
                product=each.sample.product,
            )
            is_field = len(measurements) > 1
            if is_field and _is_mostly_missing(measurement):
                _log.warning("%s: left out a field: half or more is missing", measurement.file)
            else:
                examples.append(example)
    return examples


def _choose(
    labelled: "list[history.Labelled]", line: str | None, product: str | None
) -> "list[history.Labelled]":
    chosen = [each for each in labelled if line in (None, each.line)]
    if not chosen:
        where = f" on line {line}" if line else ""
        raise InputError(f"has no labelled samples{where}: see `surfgrade label`")
    lines = sorted({each.line for each in chosen})
    if len(lines) > 1:
        raise InputError(f"has labelled samples on lines {', '.join(lines)}: choose with --line")
    products = {each.sample.product.casefold() for each in chosen if each.sample.product}
    if len(products) > 1 and not product:
        raise InputError("has labels for several products: choose with --product")
    return chosen


def _stored_sample(labelled: "history.Labelled", folder: Path, given: Given) -> _StoredSample:
    """The sample as it was taken. What the user gives goes before its stored settings."""
    stored = labelled.sample.input
    files = [folder / file.name for file in labelled.sample.files]
    match stored:
        case SurfaceFile():
            pitch_um = given.pitch_um or stored.pitch_um
            stored = structs.replace(stored, pitch_um=pitch_um, unit=given.unit or stored.unit)
        case StitchFields():
            stored = structs.replace(stored, pitch_um=given.pitch_um or stored.pitch_um)
        case PhotoSet() if stored.engine != BUILT_IN_ENGINE:  # its mesh is not made again
            files = [folder / "mesh" / engines.engine_kind(stored.engine).surface_name]
            stored = SurfaceFile(unit="mm" if stored.mat else None, dose_g=stored.dose_g)
        case PhotoSet() if given.mat:
            stored = structs.replace(stored, mat=load_mat(Path(given.mat)))
    assert stored, "a sample that was measured has its input"
    return _StoredSample(stored, files)


def _measure_stored(
    sample: _StoredSample, executor: Executor, options: MeasuringOptions, threads: int
) -> list[Measurement]:
    """Each measurement is named by its file within the sample's folder, if it has one."""
    result = executor.measure_sample(
        sample.input,
        sample.files,
        Recipes.only(options.recipe),
        Options(threads=threads, field_mm=options.field_mm),
    )
    if result.stitch_fields and options.field_mm is None:
        return [field.measurement for field in result.stitch_fields]
    return [structs.replace(each, file="") for each in result.measurements]


def _is_mostly_missing(field: Measurement) -> bool:
    return not field.features or field.valid_fraction <= _LEAST_MEASURED_OF_FIELD


def _measure_each(
    measure: Callable[[Path, int], list[Measurement]],
    paths: list[Path],
    executor: Executor,
    options: MeasuringOptions,
) -> list[list[Measurement]]:
    def results() -> Iterator[list[Measurement] | InputError]:
        for done, result in enumerate(for_each(measure, paths, executor), 1):
            if options.on_measured:
                options.on_measured(done)
            yield result

    return all_or_error(tracked(results(), len(paths), "Measuring", options.progress))


def _without_stitched_maps(examples: Sequence[Example]) -> list[Example]:
    """An instrument saves its stitched map beside the fields. It is not one more field."""
    by_specimen: dict[str, list[Measurement]] = {}
    for example in examples:
        if example.measurement.side_mm:
            by_specimen.setdefault(example.specimen, []).append(example.measurement)
    stitched = set()
    for maps in by_specimen.values():
        *fields, largest = sorted(maps, key=lambda each: each.side_mm or 0)
        if len(fields) < 2:
            continue
        if (largest.side_mm or 0) > _LEAST_STITCH_SIDE * (fields[-1].side_mm or 0):
            _log.warning("%s: left out, as the stitched map of the fields beside it", largest.file)
            stitched.add(largest.file)
    return [example for example in examples if example.measurement.file not in stitched]
