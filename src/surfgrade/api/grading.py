"""Grading by a model, and adjusting a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from surfgrade.analysis import outputs
from surfgrade.analysis.batch import flattened, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading.adjusting import with_limits, with_thresholds
from surfgrade.analysis.grading.examples import Sample, samples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model, Verdict, load_model
from surfgrade.analysis.grading.retraining import ModelNotReplaced, model_to_replace
from surfgrade.analysis.grading.summary import describe_limits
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
    bars_mm: tuple[float, float] | None = None,
    dose_g: float | None = None,
) -> Verdict:
    """Measure one surface by the model's own recipe, and judge it.

    For a table, for fields or for gloss readings, use `grade_all`.
    """
    model = _loaded(model)
    measurement = measure(
        source, model.recipe, pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g
    )
    return model.judge(measurement, product)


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
    bars_mm: tuple[float, float] | None = None,
    dose_g: float | None = None,
    scheduler: str | None = None,
    figures: Figures | None = None,
    progress: bool = False,
) -> Iterator[Verdict | InputError]:
    """Yield a verdict for each file, field or row of a table, or the error of a bad file."""
    grader = _loaded(model)
    paths = files_to_measure(inputs, scheduler)
    readings = GlossReadings(Path(gloss)) if gloss else None
    given = Given(pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g)
    measurer = Measurer(grader.recipe, field_mm, given, executor_at(scheduler), figures)
    from_gloss = readings.features if readings else []
    needed = [name for name in grader.classifier.features if name not in from_gloss]

    def judge(sample: Sample) -> Verdict:
        measurement = sample.measurement
        if readings:
            measurement = readings.added_to(measurement, sample.name)
        return grader.judge(measurement, sample.product or product)

    def verdicts_on(path: Path, threads: int) -> list[Verdict]:
        if is_feature_table(path, grader.envelope.features):
            samples = samples_in_table(path, needed, grader.features_read)
        else:
            samples = [Sample(measurement) for measurement in measurer.measure(path, threads)]
        return [judge(sample) for sample in samples]

    results = for_each(verdicts_on, paths, measurer.executor)
    return flattened(tracked(results, len(paths), "Grading", progress))


def adjust(
    model: Name | Model,
    out: Name | None = None,
    *,
    thresholds: Sequence[float] | None = None,
    pass_from: float | None = None,
    pass_to: float | None = None,
    accept_guessing: bool = False,
) -> Model:
    """Copy a model with other thresholds between grades, or other limits for passing.

    What is not given stays as it is. An infinite limit removes that limit.
    With `accept_guessing`, a station uses the model even if it does not beat guessing.
    """
    outputs.MODEL.check(out)
    adjusted = _loaded(model)
    sets_limits = pass_from is not None or pass_to is not None
    with blaming("the model" if isinstance(model, Model) else model):
        if thresholds is not None:
            adjusted = with_thresholds(adjusted, thresholds)
        if sets_limits:
            least, most = adjusted.limits
            least = least if pass_from is None else pass_from
            most = most if pass_to is None else pass_to
            adjusted = with_limits(adjusted, least, most)
    if accept_guessing:
        adjusted = structs.replace(adjusted, guessing_accepted=True)
    if not out:
        return adjusted
    earlier = model_to_replace(Path(out))
    if earlier and earlier.has_limits and not adjusted.has_limits and not sets_limits:
        with blaming(out):
            raise ModelNotReplaced(
                f"was not replaced. It passes {describe_limits(earlier)}, and the adjusted model "
                "has no limits: give them with --pass-from or --pass-to, or choose another --out"
            )
    adjusted.save(out)
    return adjusted


def _loaded(model: Name | Model) -> Model:
    return model if isinstance(model, Model) else load_model(Path(model))
