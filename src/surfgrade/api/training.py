"""Training a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from surfgrade.analysis.batch import all_or_error, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading import cache as feature_cache
from surfgrade.analysis.grading.examples import Example, examples_in_folder, examples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.api.files import Name, shown
from surfgrade.api.measuring import Given, files_to_measure, loaded, measure_file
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
    gloss: Name | None = None,
    paper_tables: bool = False,
    report: Name | None = None,
    cache: bool = True,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    progress: bool = False,
) -> Model:
    """`data` is a folder with a subfolder per grade, or a table with a column of grades."""
    from surfgrade.analysis.grading.paper_tables import paper_results
    from surfgrade.analysis.grading.training import train_model

    data, chosen = Path(data), loaded(recipe)
    readings = gloss and GlossReadings(Path(gloss))
    if data.is_dir():  # here each bad file is named, and the folder is not
        if quantity or columns:
            raise InputError(f"{data}: --quantity and --columns need a table: see measure --csv")
        kept_in = data / feature_cache.FOLDER if cache else None
        examples = _measured(data, chosen, field_mm, Given(pitch_um, unit, mat), kept_in, progress)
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


def _measured(
    folder: Path,
    recipe: Recipe | None,
    field_mm: float | None,
    given: Given,
    kept_in: Path | None,
    progress: bool,
) -> list[Example]:
    def measure(path: Path, threads: int) -> list[Measurement]:
        def anew() -> list[Measurement]:
            return measure_file(path, recipe, field_mm, given, threads)

        if not kept_in:
            return anew()
        with blaming(given.mat or path):
            mat = given.mat and feature_cache.content_digest(Path(given.mat))
        settings = [recipe, field_mm, given.pitch_um, given.unit, mat]
        return feature_cache.cached(kept_in, path, shown(path), settings, anew)

    def measure_all(files: list[Path]) -> list[list[Measurement]]:
        paths = files_to_measure(files)
        return all_or_error(tracked(for_each(measure, paths), len(paths), "Measuring", progress))

    return examples_in_folder(folder, measure_all)
