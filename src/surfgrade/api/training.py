"""Training a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading.examples import Example, TableOptions, examples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.grading.retraining import model_to_replace, order_to_keep, with_settings_of
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.api.files import Name
from surfgrade.api.measurer import Given
from surfgrade.api.measuring import loaded
from surfgrade.api.training_samples import MeasuringOptions, folder_examples, station_examples
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.grading import paper_tables as papers
    from surfgrade.analysis.grading import training
    from surfgrade.analysis.report import model_report
    from surfgrade.api import quantity_samples
else:
    papers = lazy_module("surfgrade.analysis.grading.paper_tables")
    training = lazy_module("surfgrade.analysis.grading.training")
    quantity_samples = lazy_module("surfgrade.api.quantity_samples")
    model_report = lazy_module("surfgrade.analysis.report.model_report")


class _TrainingSet(NamedTuple):
    examples: Sequence[Example]
    recipe: Recipe | None  # None if it is a built-in one, or the examples name none
    left_out: dict[str, str]  # a table's columns that are not features, and why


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
    own_rig: bool = False,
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
    """Train a model on a folder with a subfolder for each grade, a table, or a station's config.

    If `out` already holds a model, the new one keeps its limits and moved thresholds. If they
    would mean something else in the new model, `InputError` is raised and `out` is not changed.
    With `own_rig`, a model of photos may also use what other rigs may not measure as this one does.
    """
    model_options = training.ModelOptions(
        method=method,
        order=order,
        product=product,
        quantity=quantity,
        own_rig=own_rig or bool(columns),
    )
    table_options = TableOptions(
        label=label, group=group, quantity=quantity, columns=columns, product=product, line=line
    )
    measuring_options = MeasuringOptions(
        recipe=loaded(recipe),
        field_mm=field_mm,
        given=Given(pitch_um=pitch_um, unit=unit, mat=mat),
        cache=cache,
        scheduler=scheduler,
        progress=progress,
    )

    # What can be refused is refused before the long work of measuring.
    outputs.MODEL.check(out)
    outputs.REPORT.check(report)
    if out and report and Path(report).resolve() == Path(out).resolve():
        raise InputError(f"{out}: cannot hold both the model and its report")
    earlier = model_to_replace(Path(out)) if out else None
    readings = GlossReadings(Path(gloss)) if gloss else None

    training_set = _read_training_set(Path(data), table_options, measuring_options)
    if readings:
        training_set = _with_gloss(training_set, readings)
    with naming_file(data):
        examples, _ = training.of_product(training_set.examples, product)
        if not order and not quantity:
            model_options = replace(model_options, order=order_to_keep(earlier, examples))
        recipes = [training_set.recipe] if training_set.recipe else map(load_recipe, BUILT_IN)
        model, dataset = training.train_model(examples, recipes, model_options)
    model = structs.replace(model, left_out=training_set.left_out | model.left_out)
    if paper_tables and model.grades:
        model = structs.replace(model, paper_results=papers.paper_results(dataset))
    if out:
        model = _save(model, Path(out), examples)
    if report:
        model_report.write_model_report(Path(report), model, dataset)
    return model


def _read_training_set(
    data: Path, table: TableOptions, measuring: MeasuringOptions
) -> _TrainingSet:
    is_station = data.suffix.lower() == ".toml"
    if not is_station and not data.is_dir():
        with naming_file(data):
            examples, left_out = examples_in_table(data, table)
        return _TrainingSet(examples, measuring.recipe, left_out)
    if table.columns or (table.quantity and not is_station):
        raise InputError(f"{data}: --quantity and --columns need a table: see measure --csv")
    if table.quantity:
        with naming_file(data):
            examples, recipe = quantity_samples.quantity_examples(data, table, measuring.recipe)
        return _TrainingSet(examples, recipe, left_out={})
    if is_station:
        examples, recipe = station_examples(data, measuring, line=table.line, product=table.product)
        return _TrainingSet(examples, recipe, left_out={})
    return _TrainingSet(folder_examples(data, measuring), measuring.recipe, left_out={})


def _with_gloss(training_set: _TrainingSet, readings: GlossReadings) -> _TrainingSet:
    examples = [
        replace(example, measurement=readings.added_to(example.measurement, example.sample))
        for example in training_set.examples
    ]
    return training_set._replace(examples=examples)


def _save(model: Model, out: Path, examples: Sequence[Example]) -> Model:
    """Read `out` once more, because its limits may have been changed during the training."""
    earlier = model_to_replace(out)
    if earlier:
        with naming_file(out):
            model = with_settings_of(earlier, model, examples)
    model.save(out)
    return model
