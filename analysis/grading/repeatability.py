"""Which features from photos a model should not learn, because a rig cannot repeat them."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median, stdev

from msgspec import structs
from scipy import special

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.rigs import USUAL_RESOLUTION_UM
from surfgrade.analysis.parameter_names import APPEARANCE, COLOUR
from surfgrade.analysis.recipes import Recipe

TOO_FINE = "finer than many rigs resolve (--own-rig can take it)"
SOMETIMES_MISSING = "not resolved in every sample"
TOO_UNCERTAIN = "too uncertain for how little the specimens differ"
DEPENDS_ON_LIGHT = "depends on the lamps, and differs little by grade (--own-rig can take it)"

_LEAST_COLOUR_DIFFERENCE = 3.0  # in CIELAB; a smaller one is hardly seen, and lamps can make it
_CHANCE_DIFFERENCE = 0.001  # so low, that choosing by the grades hardly helps the validation


def unrepeatable(
    examples: Sequence[Example], recipe: Recipe | None, *, own_rig: bool
) -> dict[str, str]:
    """The features to leave out, each with why. With `own_rig`, other rigs are not considered."""
    measurements = [example.measurement for example in examples]
    if not any(each.resolution_um or each.uncertainty for each in measurements):
        return {}
    bands = recipe.heap.bands if recipe and recipe.heap else {}
    fine_bands = {name for name, band in bands.items() if band.shortest_um < USUAL_RESOLUTION_UM}

    def why(name: str) -> str | None:
        known = [each for each in examples if each.measurement.features.get(name) is not None]
        if not known:
            return None
        if not own_rig and name.partition(".")[0] in fine_bands:
            return TOO_FINE
        # A heap without lumps has no size of lumps. Such a gap says nothing about the rig.
        if len(known) < len(examples) and not name.startswith(("heap.", "gloss.")):
            return SOMETIMES_MISSING
        if _is_too_uncertain(name, known):
            return TOO_UNCERTAIN
        if not own_rig and name in APPEARANCE and not _differs_by_grade(name, known):
            return DEPENDS_ON_LIGHT
        return None

    names = dict.fromkeys(name for each in measurements for name in each.features)
    return {name: reason for name in names if (reason := why(name))}


def without_features(examples: Sequence[Example], left_out: dict[str, str]) -> Sequence[Example]:
    """The examples without these features, or `InputError` if no value would remain."""
    if not left_out:
        return examples
    kept = []
    for example in examples:
        features = example.measurement.features
        features = {name: value for name, value in features.items() if name not in left_out}
        measurement = structs.replace(example.measurement, features=features)
        kept.append(replace(example, measurement=measurement))
    if all(set(each.measurement.features.values()) <= {None} for each in kept):
        reasons = "; or ".join(dict.fromkeys(left_out.values()))
        raise InputError(f"no feature is measured well enough to train on. Each one is {reasons}")
    return kept


def _is_too_uncertain(name: str, examples: Sequence[Example]) -> bool:
    """An uncertainty is two standard deviations. Here it would be a quarter of the variance."""
    typical = median(each.measurement.uncertainty.get(name, 0.0) for each in examples)
    means = [value for value, _ in _by_specimen(name, examples)]
    return len(means) > 1 and typical > stdev(means)


def _differs_by_grade(name: str, examples: Sequence[Example]) -> bool:
    """By an analysis of variance of the specimens. A quantity is divided into thirds."""
    specimens = _by_specimen(name, examples)
    by_grade: dict[object, list[float]] = {}
    for rank, (value, grade) in enumerate(sorted(specimens, key=lambda each: each[1])):
        group = grade if isinstance(grade, str) else 3 * rank // len(specimens)
        by_grade.setdefault(group, []).append(value)
    groups = list(by_grade.values())
    means = [fmean(group) for group in groups]
    if max(means) - min(means) <= (_LEAST_COLOUR_DIFFERENCE if name in COLOUR else 0):
        return False
    overall = fmean(value for value, _ in specimens)
    between = sum(len(group) * (fmean(group) - overall) ** 2 for group in groups)
    within = sum((value - overall) ** 2 for value, _ in specimens) - between
    freedom_between = len(groups) - 1
    freedom_within = len(specimens) - len(groups)
    if not freedom_within:
        return False
    ratio = (between / freedom_between) / max(within / freedom_within, 1e-300)
    return bool(special.fdtrc(freedom_between, freedom_within, ratio) < _CHANCE_DIFFERENCE)


def _by_specimen(name: str, examples: Sequence[Example]) -> list[tuple[float, str | float]]:
    """Each specimen's mean, with its grade."""
    values: dict[tuple[str, str | float], list[float]] = {}
    for example in examples:
        value = example.measurement.features[name]
        assert value is not None
        values.setdefault((example.specimen, example.grade), []).append(value)
    return [(fmean(each), grade) for (_, grade), each in values.items()]
