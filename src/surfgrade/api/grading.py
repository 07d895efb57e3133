"""Grading by a model or by limits, and adjusting a model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from msgspec import structs

from surfgrade.analysis import outputs
from surfgrade.analysis.batch import flattened, for_each
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading.adjusting import with_limits, with_thresholds
from surfgrade.analysis.grading.examples import Sample, samples_in_table
from surfgrade.analysis.grading.joining import GlossReadings
from surfgrade.analysis.grading.model import Model, load_model
from surfgrade.analysis.grading.retraining import ModelNotReplaced, model_to_replace
from surfgrade.analysis.grading.summary import describe_limits
from surfgrade.analysis.grading.versions import OLD_METHOD, uses_old_method
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.reconstruction import Reconstruction
from surfgrade.analysis.quality.criteria import Criteria, SpecVerdict
from surfgrade.analysis.quality.feature_names import features_of_any
from surfgrade.analysis.quality.limits import Spec, load_spec, spec_of
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import SurfaceOrProfile
from surfgrade.analysis.tables.features import is_feature_table
from surfgrade.api.cluster import executor_at
from surfgrade.api.files import Name, Names
from surfgrade.api.measurer import Figures, Given, Measurer
from surfgrade.api.measuring import files_to_measure, loaded, measure
from surfgrade.progress import tracked

Limits = Name | Spec | Mapping[str, object]
_log = logging.getLogger(__name__)


def grade(
    source: Name | SurfaceOrProfile | Reconstruction,
    model: Name | Model | None = None,
    *,
    spec: Limits | None = None,
    recipe: Name | Recipe | None = None,
    product: str | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    bars_mm: tuple[float, float] | None = None,
    dose_g: float | None = None,
) -> SpecVerdict:
    """Measure one surface, and judge it by a model, by limits or by both.

    `spec` is a spec.toml, or limits such as `{"WB.Sq": {"max": 0.1}}`. A model brings its own
    recipe. For a table, for fields or for gloss readings, use `grade_all`.
    """
    criteria = criteria_of(model, spec)
    chosen = recipe_for(criteria, recipe)
    measurement = measure(
        source, chosen, pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g
    )
    _check_measured(criteria.spec, measurement)
    return criteria.judge(measurement, product)


def grade_all(
    inputs: Names,
    model: Name | Model | None = None,
    *,
    spec: Limits | None = None,
    recipe: Name | Recipe | None = None,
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
) -> Iterator[SpecVerdict | InputError]:
    """Yield a verdict for each file, field or row of a table, or the error of a bad file."""
    criteria = criteria_of(model, spec)
    chosen = recipe_for(criteria, recipe)
    grader = criteria.model
    paths = files_to_measure(inputs, scheduler)
    readings = GlossReadings(Path(gloss)) if gloss else None
    given = Given(pitch_um=pitch_um, unit=unit, mat=mat, bars_mm=bars_mm, dose_g=dose_g)
    measurer = Measurer(chosen, field_mm, given, executor_at(scheduler), figures)
    from_gloss = readings.features if readings else []
    used = grader.classifier.features if grader else []
    needed = [name for name in used if name not in from_gloss]
    limited = [name for name in criteria.spec.features if name not in from_gloss]
    measurable = features_of_any(chosen)
    headings = [*limited, *(grader.envelope.features if grader else measurable)]
    wanted = [*limited, *(grader.features_read if grader else [])]
    if limited and not any(is_feature_table(path, headings) for path in paths):
        source = f"recipe {chosen.name}" if chosen else "a built-in recipe"
        criteria.spec.check_features([*measurable, *from_gloss], source)

    def judge(sample: Sample) -> SpecVerdict:
        measurement = sample.measurement
        if readings:
            measurement = readings.added_to(measurement, sample.name)
        return criteria.judge(measurement, sample.product or product)

    def verdicts_on(path: Path, threads: int) -> list[SpecVerdict]:
        if is_feature_table(path, headings):
            samples = samples_in_table(path, needed, wanted)
            columns = samples[0].measurement.features
            criteria.spec.check_features([*columns, *from_gloss], "this table")
        else:
            samples = [Sample(measurement) for measurement in measurer.measure(path, threads)]
            for sample in samples:
                _check_measured(criteria.spec, sample.measurement, from_gloss)
        return [judge(sample) for sample in samples]

    results = for_each(verdicts_on, paths, measurer.executor)
    return flattened(tracked(results, len(paths), "Grading", progress))


def criteria_of(model: Name | Model | None, spec: Limits | None) -> Criteria:
    """Load a model and limits, of which at least one must be given."""
    grader = None if model is None else _loaded(model)
    limits = loaded_spec(spec)
    if grader is None and not limits.limits:
        raise InputError("grading needs a model (--model), limits (--spec) or both")
    with naming_file(spec if isinstance(spec, str | PathLike) else "the limits"):
        return Criteria(limits, grader)


def loaded_spec(spec: Limits | None) -> Spec:
    """Load limits that are given as a file or as a mapping."""
    if spec is None or isinstance(spec, Spec):
        return spec or Spec()
    return spec_of(spec) if isinstance(spec, Mapping) else load_spec(Path(spec))


def recipe_for(criteria: Criteria, recipe: Name | Recipe | None) -> Recipe | None:
    """The model's recipe, or else the one that was given. None stands for the defaults."""
    chosen = loaded(recipe)
    own = criteria.model.recipe if criteria.model else None
    if own and chosen and own.base_digest != chosen.base_digest:
        raise InputError(f"the model measures by its own recipe, {own.name}: leave out --recipe")
    return own or chosen


def _check_measured(spec: Spec, measurement: Measurement, added: Sequence[str] = ()) -> None:
    if not measurement.reason:
        known = [*measurement.features, *added]
        spec.check_features(known, f"its measurement by recipe {measurement.recipe}")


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
    with naming_file("the model" if isinstance(model, Model) else model):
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
        with naming_file(out):
            raise ModelNotReplaced(
                f"was not replaced. It passes {describe_limits(earlier)}, and the adjusted model "
                "has no limits: give them with --pass-from or --pass-to, or choose another --out"
            )
    adjusted.save(out)
    return adjusted


def _loaded(model: Name | Model) -> Model:
    if isinstance(model, Model):
        return model
    loaded_model = load_model(Path(model))
    if uses_old_method(loaded_model):
        _log.warning("%s: %s", model, OLD_METHOD)
    return loaded_model
