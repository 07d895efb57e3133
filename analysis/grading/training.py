"""From labelled measurements to a validated model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.documents import digest
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading.calibration_fit import fit_calibration
from surfgrade.analysis.grading.classifiers import WeightedSum
from surfgrade.analysis.grading.comparability import describe_sampling, same_sampling
from surfgrade.analysis.grading.confidence import Calibration, leads_of
from surfgrade.analysis.grading.dataset import Dataset, tabulate
from surfgrade.analysis.grading.defects import DefectsSeen, has_defect_counts, record_defects
from surfgrade.analysis.grading.doubt import Doubt, fit_doubt
from surfgrade.analysis.grading.envelope import fit_envelope
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.findings import HeldOut, Separation, Validation, confusion_of
from surfgrade.analysis.grading.intervals import accuracy_interval, r2_interval
from surfgrade.analysis.grading.likeness_fit import fit_likeness, with_bounds
from surfgrade.analysis.grading.methods import AUTO, METHODS, Classifier, evidence_for
from surfgrade.analysis.grading.model import FORMAT_VERSION, Model
from surfgrade.analysis.grading.ordering import contradicts_order
from surfgrade.analysis.grading.regression import fit_regression
from surfgrade.analysis.grading.repeatability import unrepeatable, without_features
from surfgrade.analysis.grading.rigs import record_rigs
from surfgrade.analysis.grading.scale import Scale, fit_scale, in_order
from surfgrade.analysis.grading.squid import d_prime
from surfgrade.analysis.grading.validation import (
    CrossValidation,
    cross_validate,
    fold_count,
    learning_curve,
)
from surfgrade.analysis.grading.versions import MIXED_METHODS
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Recipe

_MOST_GRADES = 50
_LEAST_SPECIMENS_FOR_QUANTITY = 6


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelOptions:
    """What kind of model to train. Options that contradict each other are refused at once."""

    method: str = AUTO
    order: Sequence[str] = ()  # of the grades, if their names do not show it
    product: str | None = None
    quantity: str | None = None  # the name of a quantity to estimate, in place of grades
    own_rig: bool = False  # also learn what only the rig of the training samples may deliver

    def __post_init__(self) -> None:
        if self.method != AUTO and self.method not in METHODS:
            raise InputError(
                f"there is no method {self.method!r}: use {', '.join([AUTO, *METHODS])}"
            )
        if self.quantity and (self.order or self.method != AUTO):
            raise InputError("--order and --method are for grades, and do not go with --quantity")


class Trained(NamedTuple):
    """A new model, and the data that it was trained on."""

    model: Model
    data: Dataset


class _Fit(NamedTuple):
    """The parts of a model that depend on whether it gives grades or a quantity."""

    method: str
    classifier: Classifier | WeightedSum
    validation: Validation
    held_out: HeldOut | None
    calibration: Calibration | None = None
    scale: Scale | None = None
    doubt: Doubt | None = None


def train_model(
    examples: Sequence[Example], recipes: Iterable[Recipe], options: ModelOptions
) -> Trained:
    """Fit and validate a model. If the examples name a recipe, it must be among `recipes`."""
    examples, product = of_product(examples, options.product)
    measurements = [example.measurement for example in examples]
    _check_measured_alike(measurements)
    recipe = _recipe_of(measurements[0], recipes)
    grades, ordered = ([], False) if options.quantity else _grades_of(examples, options.order)
    passed_over = unrepeatable(examples, recipe, own_rig=options.own_rig)
    data, left_out = tabulate(without_features(examples, passed_over), grades, ordered)
    split = data.with_lone_specimens_split()
    order_contradicted = ordered and contradicts_order(split)
    if order_contradicted and not options.order and not _needs_order(options.method):
        data = replace(data, ordered=False)
    fit = _fit_quantity(data) if options.quantity else _fit_grades(data, grades, options.method)
    filled = data.filled()
    likeness = fit_likeness(split)
    envelope = fit_envelope(filled.values, data.labels, data.names)
    sides_mm = [each.side_mm for each in measurements if each.side_mm]
    model = Model(
        format_version=FORMAT_VERSION,
        method=fit.method,
        grades=grades,
        recipe=recipe,
        sampling_um=measurements[0].sampling_um,
        sides_mm=(min(sides_mm), max(sides_mm)) if sides_mm else None,
        least_valid_fraction=min(each.valid_fraction for each in measurements),
        simulated=any(each.simulated for each in measurements),
        training_digest=digest([[each.grade, each.measurement.features] for each in examples]),
        validation=fit.validation,
        classifier=fit.classifier,
        envelope=with_bounds(envelope, likeness, split),
        product=product,
        quantity=options.quantity,
        stand_ins=data.medians(),
        left_out=left_out | passed_over,
        likeness=likeness,
        calibration=fit.calibration,
        scale=fit.scale,
        held_out=fit.held_out,
        separations=_separations(filled, grades) if grades else [],
        defects_seen=_defects_seen(measurements, data, fit.scale),
        doubt=fit.doubt,
        order_contradicted=order_contradicted,
        rigs=record_rigs(measurements, data.names),
    )
    return Trained(model, data)


def of_product(
    examples: Sequence[Example], product: str | None
) -> tuple[Sequence[Example], str | None]:
    """Choose the examples of a product, and name the product that a model of them is for.

    If no example names a product, all are taken to be of the one asked for.
    """
    spellings = {(each.product or "").casefold(): each.product for each in examples}
    if not product:
        shared_product = examples[-1].product if len(spellings) == 1 else None
        return examples, shared_product
    known = [name for name in spellings.values() if name]
    if not known:
        return examples, product
    wanted = product.casefold()
    if wanted not in spellings:
        raise InputError(f"has no sample of product {product}, only of {', '.join(known)}")
    return [each for each in examples if (each.product or "").casefold() == wanted], product


def _needs_order(method: str) -> bool:
    return method != AUTO and METHODS[method].needs_order


def _fit_grades(data: Dataset, grades: list[str], method: str) -> _Fit:
    specimen_count = len(set(data.specimens))
    counts = zip(grades, data.specimen_counts(), strict=True)
    lone_grades = [grade for grade, count in counts if count < 2]
    split = data.with_lone_specimens_split()
    result = cross_validate(split, method, len(grades))
    given = result.labels()
    right = given == data.labels
    validation = Validation(
        accuracy=float(right.mean()),
        confusion=confusion_of(data.labels, given, len(grades)),
        folds=fold_count(split),
        samples=len(data.labels),
        specimens=specimen_count,
        caveat=_lone_specimen_caveat(lone_grades, grades) if lone_grades else None,
        interval=None if lone_grades else accuracy_interval(right, data.specimens),
        compared={
            name: float(np.mean(answers.labels == data.labels))
            for name, answers in result.by_method.items()
        },
        learning_curve=learning_curve(split, result),
        specimen_counts=data.specimen_counts().tolist(),
    )
    answers = result.by_method[result.method]
    filled = data.filled()
    classifier = result.fit(filled)
    evidence = answers.evidence_as_of(classifier, filled)
    calibration = fit_calibration(
        leads=leads_of(evidence, answers.labels),
        right=answers.labels == data.labels,
        accuracy=float(right.mean()),
        specimen_count=specimen_count,
    )
    doubt = fit_doubt(evidence, data.labels)
    scale = None
    held_out = None
    if data.ordered:
        if not METHODS[result.method].memorises:
            evidence = evidence_for(classifier, filled.columns(classifier.features), len(grades))
        scale = fit_scale(grades, evidence, data.labels)
        held_out = _held_out_scores(data, grades, result)
    return _Fit(result.method, classifier, validation, held_out, calibration, scale, doubt)


def _held_out_scores(data: Dataset, grades: list[str], result: CrossValidation) -> HeldOut:
    """Each fold's samples are scored by the method that the other folds chose."""
    scores = np.empty(len(data.labels))
    for rows, method in result.choices:
        answers = result.by_method[method]
        scale = fit_scale(grades, answers.evidence, data.labels)
        scores[rows] = scale.scores(answers.evidence[rows], answers.labels[rows])
    return HeldOut(data.labels.astype(float).tolist(), scores.tolist(), data.specimens.tolist())


def _lone_specimen_caveat(lone_grades: list[str], grades: list[str]) -> str:
    which = "each grade" if lone_grades == grades else f"grade {', '.join(lone_grades)}"
    return (
        f"there is only one specimen of {which}, so its fields were used both to train and to "
        "validate. The model may have learnt the specimen and not the grade: the accuracy says "
        "nothing about new specimens, and neither does the confidence"
    )


def _separations(data: Dataset, grades: list[str]) -> list[Separation]:
    rows = zip(combinations(grades, 2), d_prime(data.values, data.labels), strict=True)
    return [Separation(pair, data.names[row.argmax()], float(row.max())) for pair, row in rows]


def _fit_quantity(data: Dataset) -> _Fit:
    truths = data.quantities
    specimen_count = len(set(data.specimens))
    if truths is None or not np.ptp(truths) or specimen_count < _LEAST_SPECIMENS_FOR_QUANTITY:
        raise InputError(
            f"a quantity needs {_LEAST_SPECIMENS_FOR_QUANTITY} specimens or more, "
            "and their values must not all be equal"
        )
    estimates = np.empty(len(truths))
    for fold in data.folds(fold_count(data)):
        fitted = fit_regression(fold.training)
        estimates[fold.held_out_rows] = fitted.total(fold.held_out.columns(fitted.features))
    mean_squared_error = float(np.mean((estimates - truths) ** 2))
    validation = Validation(
        accuracy=None,
        confusion=[],
        folds=fold_count(data),
        samples=len(truths),
        specimens=specimen_count,
        caveat=None,
        interval=r2_interval(truths, estimates, data.specimens),
        r2=1 - mean_squared_error / float(truths.var()),
        rmse=mean_squared_error**0.5,
    )
    held_out = HeldOut(truths.tolist(), estimates.tolist(), data.specimens.tolist())
    return _Fit("ridge", fit_regression(data.filled()), validation, held_out)


def _defects_seen(
    measurements: list[Measurement], data: Dataset, scale: Scale | None
) -> list[DefectsSeen]:
    """One record for each score, because the limits that say which scores pass are set later."""
    by_score: dict[float | None, list[Measurement]] = {}
    for row, measurement in enumerate(measurements):
        if not has_defect_counts(measurement):
            continue
        score = None
        if data.quantities is not None:
            score = float(data.quantities[row])
        elif scale:
            score = scale.numbers[data.labels[row]]
        by_score.setdefault(score, []).append(measurement)
    return [record_defects(samples, score) for score, samples in by_score.items()]


def _grades_of(examples: Sequence[Example], order: Sequence[str]) -> tuple[list[str], bool]:
    counts = Counter(str(example.grade) for example in examples)
    if len(counts) < 2:
        raise InputError(f"training needs at least two grades, and this has {len(counts)}")
    if len(counts) > _MOST_GRADES:
        raise InputError(f"has {len(counts)} grades: if they are a measured value, use --quantity")
    scarce = [grade for grade, count in counts.items() if count < 2]
    if scarce:
        raise InputError(f"each grade needs at least two samples; too few in: {', '.join(scarce)}")
    return in_order(counts, order)


def _recipe_of(measurement: Measurement, recipes: Iterable[Recipe]) -> Recipe | None:
    if not measurement.recipe_digest:
        return None
    for recipe in recipes:
        if used := recipe.version_with_digest(measurement.recipe_digest):
            return used
    raise InputError(f"was measured by recipe {measurement.recipe}: give that file with --recipe")


def _check_measured_alike(measurements: Sequence[Measurement]) -> None:
    if not measurements:
        raise InputError("holds no samples to train on")
    first = measurements[0]
    for measurement in measurements:
        with naming_file(measurement.file):
            if measurement.reason:
                raise InputError(measurement.reason)
            if bool(measurement.resolution_um) != bool(first.resolution_um):
                raise InputError(
                    f"cannot be trained on with {first.file}, because {MIXED_METHODS}: train on "
                    "the photos themselves, or on the station's config, which measures them again"
                )
            if measurement.recipe_digest != first.recipe_digest:
                raise InputError(f"was measured by another recipe than {first.file}")
            if not same_sampling(measurement.sampling_um, first.sampling_um):
                raise InputError(
                    f"has {describe_sampling(measurement.sampling_um)}, but {first.file} has "
                    f"{describe_sampling(first.sampling_um)}: one model cannot hold both"
                )
