"""Training a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from surfgrade.analysis.batch import all_or_error, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading import cache as feature_cache
from surfgrade.analysis.grading.examples import Example, examples_in_folder, examples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import Name, shown
from surfgrade.api.measurer import Given, Measurer
from surfgrade.api.measuring import files_to_measure, loaded
from surfgrade.progress import tracked


def train(
    data: Name,
    out: Name | None = None,
    *,
    method: str = "auto",
    recipe: Name | Recipe | None = None,
    label: str | None = None,
    group: str | None = None,
    columns: Sequence[str] = (),
    order: Sequence[str] = (),
    quantity: str | None = None,
    product: str | None = None,
    line: str | None = None,
    gloss: Name | None = None,
    paper_tables: bool = False,
    report: Name | None = None,
    cache: bool = True,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Model:
    """`data` is a folder with a subfolder per grade, a table, or a station's config."""
    from surfgrade.analysis.grading.paper_tables import paper_results
    from surfgrade.analysis.grading.training import train_model

    data, chosen = Path(data), loaded(recipe)
    readings = gloss and GlossReadings(Path(gloss))
    is_station = data.suffix.lower() == ".toml"
    if (is_station or data.is_dir()) and (quantity or columns):
        raise InputError(f"{data}: --quantity and --columns need a table: see measure --csv")
    measuring = _Measuring(chosen, field_mm, Given(pitch_um, unit, mat), cache, scheduler, progress)
    if is_station:
        examples, chosen = _labelled(data, line, product, measuring)
    elif data.is_dir():  # here each bad file is named, and the folder is not
        examples = examples_in_folder(data, partial(measuring.of, data))
    else:
        with blaming(data):
            examples = examples_in_table(data, label, group, quantity, columns)
    if readings:
        examples = [
            replace(each, measurement=readings.added_to(each.measurement, each.sample))
            for each in examples
        ]
    recipes = [chosen] if chosen else map(load_recipe, BUILT_IN)
    with blaming(data):
        model, dataset = train_model(
            examples, recipes, method, order=order, product=product, quantity=quantity
        )
    if paper_tables and model.grades:
        model = structs.replace(model, paper_results=paper_results(dataset))
    if out:
        model.save(out)
    if report:
        from surfgrade.analysis.report.model_report import write_model_report

        write_model_report(Path(report), model, dataset)
    return model


class _Measuring(NamedTuple):
    recipe: Recipe | None
    field_mm: float | None
    given: Given
    cache: bool
    scheduler: str | None
    progress: bool

    def of(self, folder: Path, files: list[Path]) -> list[list[Measurement]]:
        paths = files_to_measure(files, self.scheduler)
        measurer = Measurer(self.recipe, self.field_mm, self.given, executor_at(self.scheduler))
        one = partial(self._one, measurer, folder / feature_cache.FOLDER)
        results = for_each(one, paths, measurer.executor)
        return all_or_error(tracked(results, len(paths), "Measuring", self.progress))

    def _one(
        self, measurer: Measurer, kept_in: Path, path: Path, threads: int
    ) -> list[Measurement]:
        given = self.given
        anew = partial(measurer.measure, path, threads)
        if not self.cache:
            return anew()
        with blaming(given.mat or path):
            mat = given.mat and feature_cache.content_digest(Path(given.mat))
        settings = [self.recipe, self.field_mm, given.pitch_um, given.unit, mat]
        return feature_cache.cached(kept_in, path, shown(path), settings, anew)


def _labelled(
    config_file: Path, line: str | None, product: str | None, measuring: _Measuring
) -> tuple[list[Example], Recipe]:
    """Measured again from the archive's raw files, so that today's recipe holds for all."""
    from surfgrade.daemon.config.station import load_config
    from surfgrade.daemon.store.history import labelled_samples
    from surfgrade.protocols.jobs import MADE

    config = load_config(config_file)
    found = [each for each in labelled_samples(Path(config.data)) if line in (None, each.line)]
    if len(lines := {each.line for each in found}) != 1:
        problem = "on both lines: choose with --line" if lines else "none: see `surfgrade label`"
        raise InputError(f"{config_file}: of labelled samples it has {problem}")
    products = {(each.sample.product or "").casefold() for each in found}
    if not product and len(products - {""}) > 1:
        raise InputError(f"{config_file}: has labels for several products: choose with --product")
    settings = config.powder if lines == {"powder"} else config.coating
    recipe, given = measuring.recipe or load_recipe(settings.recipe), measuring.given
    given = Given(
        given.pitch_um or config.inbox.pitch_um, given.unit or config.inbox.unit, given.mat
    )
    sources = []
    for each in found:
        folder = Path(config.data, "archive", each.sample.folder or "")
        if not each.sample.is_photos:
            sources += [(folder / file.name, each) for file in each.sample.files]
        elif config.engine == "builtin":
            sources.append((folder, each))
        else:
            sources.append((folder / "mesh" / MADE[config.engine], each))
            given = given._replace(unit="mm" if config.powder.mat else None)
    measuring = measuring._replace(recipe=recipe, given=given)
    measured = measuring.of(Path(config.data), [path for path, _ in sources])
    spelling = {each.grade.casefold(): each.grade for each in reversed(found)}
    return [
        Example(
            measurement,
            spelling[each.grade.casefold()],
            (each.specimen or each.sample.sample_id).casefold(),
            each.sample.sample_id,
            each.sample.product,
        )
        for (_, each), measurements in zip(sources, measured, strict=True)
        for measurement in measurements
    ], recipe
