"""Grading by a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from surfgrade.analysis.batch import flattened, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading.adjusting import with_limits, with_thresholds
from surfgrade.analysis.grading.examples import Sample, samples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model, Verdict, load_model
from surfgrade.analysis.photos.reconstruction import Reconstruction
from surfgrade.analysis.surfaces import Surface
from surfgrade.analysis.tables.features import is_feature_table
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import Name, Names
from surfgrade.api.measurer import Figures, Given, Measurer
from surfgrade.api.measuring import files_to_measure, measure
from surfgrade.progress import tracked


def grade(
    source: Name | Surface | Reconstruction,
    model: Name | Model,
    *,
    product: str | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
) -> Verdict:
    """One surface, measured by the model's own recipe. For a table or gloss, use `grade_all`."""
    model = _model(model)
    return model.judge(
        measure(source, model.recipe, pitch_um=pitch_um, unit=unit, mat=mat), product
    )


def grade_all(
    inputs: Names,
    model: Name | Model,
    *,
    product: str | None = None,
    gloss: Name | None = None,
    field_mm: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    scheduler: str | None = None,
    figures: Figures | None = None,
    progress: bool = False,
) -> Iterator[Verdict | InputError]:
    """Files, folders and tables: a verdict per file, field or row, or else the file's error."""
    judge, paths = _model(model), files_to_measure(inputs, scheduler)
    readings, given = gloss and GlossReadings(Path(gloss)), Given(pitch_um, unit, mat)
    measurer = Measurer(judge.recipe, field_mm, given, executor_at(scheduler), figures)
    joined = readings.features if readings else []
    needed = [name for name in judge.classifier.features if name not in joined]

    def verdicts(path: Path, threads: int) -> list[Verdict]:
        if is_feature_table(path, judge.envelope.features):
            samples = samples_in_table(path, needed, judge.envelope.features)
        else:
            samples = list(map(Sample, measurer.measure(path, threads)))
        return [
            judge.judge(readings.added_to(each, name) if readings else each, its or product)
            for each, name, its in samples
        ]

    results = for_each(verdicts, paths, measurer.executor)
    return flattened(tracked(results, len(paths), "Grading", progress))


def adjust(
    model: Name | Model,
    out: Name | None = None,
    *,
    thresholds: Sequence[float] | None = None,
    pass_from: float | None = None,
    pass_to: float | None = None,
) -> Model:
    """A copy with other thresholds between grades, or other limits. What is not given stays."""
    adjusted = _model(model)
    least, most = adjusted.limits
    with blaming("the model" if isinstance(model, Model) else model):
        if thresholds is not None:
            adjusted = with_thresholds(adjusted, thresholds)
        if (pass_from, pass_to) != (None, None):
            least = least if pass_from is None else pass_from
            adjusted = with_limits(adjusted, least, most if pass_to is None else pass_to)
    if out:
        adjusted.save(out)
    return adjusted


def _model(model: Name | Model) -> Model:
    return model if isinstance(model, Model) else load_model(Path(model))
