"""Training a model, and grading by it."""

from collections.abc import Iterator
from pathlib import Path

from surfgrade.analysis.batch import all_or_error, flattened, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.feature_tables import is_feature_table, rows_with
from surfgrade.analysis.grading.model import Model, Verdict, load_model
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.reconstruction import Reconstruction
from surfgrade.analysis.surfaces import Surface
from surfgrade.api.files import Name, Names
from surfgrade.api.measuring import (
    Given,
    files_to_measure,
    loaded,
    measure,
    measure_each,
    measure_file,
)
from surfgrade.progress import tracked


def train(
    data: Name,
    out: Name | None = None,
    *,
    method: str = "auto",
    recipe: Name | Recipe | None = None,
    label: str | None = None,
    group: str | None = None,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    progress: bool = False,
) -> Model:
    """`data` is a folder with a subfolder per grade, or a table with a column of grades."""
    from surfgrade.analysis.grading.examples import examples_in_folder, examples_in_table
    from surfgrade.analysis.grading.training import train_model

    data, chosen = Path(data), loaded(recipe)

    if data.is_dir():  # here each bad file is named, and the folder is not
        examples = examples_in_folder(
            data,
            lambda paths: all_or_error(
                measure_each(paths, chosen, field_mm, Given(pitch_um, unit, mat), progress)
            ),
        )
    else:
        with blaming(data):
            examples = examples_in_table(data, label, group)
    with blaming(data):
        model = train_model(examples, [chosen] if chosen else map(load_recipe, BUILT_IN), method)
    if out:
        model.save(out)
    return model


def grade(
    source: Name | Surface | Reconstruction,
    model: Name | Model,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
) -> Verdict:
    """One surface, measured by the model's own recipe. For a table, use `grade_all`."""
    model = _model(model)
    return model.judge(measure(source, model.recipe, pitch_um=pitch_um, unit=unit, mat=mat))


def grade_all(
    inputs: Names,
    model: Name | Model,
    *,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    progress: bool = False,
) -> Iterator[Verdict | InputError]:
    """Files, folders and tables: a verdict per file, field or row, or else the file's error."""
    judge, paths = _model(model), files_to_measure(inputs)

    def verdicts(path: Path, threads: int) -> list[Verdict]:
        if is_feature_table(path, judge.envelope.features):
            found = rows_with(path, judge.classifier.features, judge.envelope.features)
        else:
            found = measure_file(path, judge.recipe, field_mm, Given(pitch_um, unit, mat), threads)
        return [judge.judge(each) for each in found]

    return flattened(tracked(for_each(verdicts, paths), len(paths), "Grading", progress))


def _model(model: Name | Model) -> Model:
    return model if isinstance(model, Model) else load_model(Path(model))
