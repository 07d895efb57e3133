"""From labelled measurements to a validated model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from surfgrade.analysis.documents import digest
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading.candidates import CANDIDATES, METHODS
from surfgrade.analysis.grading.confidence import calibrate, leads_of
from surfgrade.analysis.grading.dataset import Dataset, tabulate
from surfgrade.analysis.grading.envelope import fit_envelope
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.findings import HeldOut, Separation, Validation, confusion_of
from surfgrade.analysis.grading.intervals import accuracy_interval, r2_interval
from surfgrade.analysis.grading.likeness_fit import fit_likeness
from surfgrade.analysis.grading.model import (
    FORMAT_VERSION,
    Model,
    describe_sampling,
    evidence_for,
    same_sampling,
)
from surfgrade.analysis.grading.regression import fit_regression
from surfgrade.analysis.grading.scale import fit_scale, in_order
from surfgrade.analysis.grading.squid import d_prime
from surfgrade.analysis.grading.validation import cross_validate, fold_count
from surfgrade.analysis.recipes import Recipe

_MOST_GRADES = 50
_LEAST_FOR_QUANTITY = 6


class Trained(NamedTuple):
    model: Model
    data: Dataset


def train_model(
    examples: Sequence[Example],
    recipes: Iterable[Recipe],
    method: str = "auto",
    *,
    order: Sequence[str] = (),
    product: str | None = None,
    quantity: str | None = None,
) -> Trained:
    """`recipes` must hold the one by which the examples were measured, if they name one."""
    if method not in METHODS:
        raise InputError(f"no method {method!r}: use {', '.join(METHODS)}")
    if quantity and (order or method != "auto"):
        raise InputError("--order and --method are for grades, and do not go with --quantity")
    examples, product = _of_product(examples, product)
    _check_measured_alike(examples)
    grades, ordered = ([], False) if quantity else _grades_of(examples, order)
    first = examples[0].measurement
    recipe = next((each for each in recipes if each.digest == first.recipe_digest), None)
    if first.recipe_digest and not recipe:
        raise InputError(f"was measured by recipe {first.recipe}: give that file with --recipe")
    data, left_out = tabulate(examples, grades, ordered)
    parts = _for_quantity(data) if quantity else _for_grades(data, grades, method)
    measurements = [example.measurement for example in examples]
    sides_mm = [each.side_mm for each in measurements if each.side_mm]
    model = Model(
        format_version=FORMAT_VERSION,
        grades=grades,
        recipe=recipe,
        sampling_um=first.sampling_um,
        sides_mm=(min(sides_mm), max(sides_mm)) if sides_mm else None,
        least_valid_fraction=min(each.valid_fraction for each in measurements),
        simulated=any(each.simulated for each in measurements),
        training_digest=digest([[each.grade, each.measurement.features] for each in examples]),
        envelope=fit_envelope(data.filled().values, data.labels, data.names),
        likeness=fit_likeness(data),
        product=product,
        quantity=quantity,
        stand_ins=data.medians(),
        left_out=left_out,
        **parts,
    )
    return Trained(model, data)


def _for_grades(data: Dataset, grades: list[str], method: str) -> dict[str, Any]:
    specimens = len(set(data.specimens))
    lone = [grade for grade, count in zip(grades, data.specimen_counts(), strict=True) if count < 2]
    split, whole, truths = data.with_lone_specimens_split(), data.filled(), data.labels
    outcome = cross_validate(split, method, len(grades))
    nested, chosen = outcome.nested, outcome.candidates[outcome.choice]
    classifier, right = CANDIDATES[outcome.choice](whole), nested.labels == truths
    validation = Validation(
        accuracy=float(right.mean()),
        confusion=confusion_of(truths, nested.labels, len(grades)),
        folds=fold_count(split),
        samples=len(truths),
        specimens=specimens,
        caveat=_lone_specimens(lone, grades) if lone else None,
        interval=None if lone else accuracy_interval(right, data.specimens),
        compared={n: float(np.mean(c.labels == truths)) for n, c in outcome.candidates.items()},
    )
    leads = leads_of(chosen.evidence, chosen.labels)
    parts: dict[str, Any] = {
        "method": outcome.choice,
        "classifier": classifier,
        "validation": validation,
        "calibration": calibrate(leads, chosen.labels == truths, float(right.mean()), specimens),
        "separations": _separations(whole, grades),
    }
    if data.ordered:
        evidence = evidence_for(classifier, whole.columns(classifier.features), len(grades))
        parts["scale"] = fit_scale(grades, evidence, truths)
        scores = np.empty(len(truths))
        for out, seen, evidence in outcome.fold_evidence:
            scale = fit_scale(grades, evidence, seen)
            scores[out] = scale.scores(nested.evidence[out], nested.labels[out])
        parts["held_out"] = HeldOut(
            list(map(float, truths)), scores.tolist(), data.specimens.tolist()
        )
    return parts


def _lone_specimens(lone: list[str], grades: list[str]) -> str:
    which = "each grade" if lone == grades else f"grade {', '.join(lone)}"
    return (
        f"there is only one specimen of {which}, so its fields were used both to train and to "
        "validate. The model may have learnt the specimen and not the grade: the accuracy says "
        "nothing about new specimens, and neither does the confidence"
    )


def _separations(data: Dataset, grades: list[str]) -> list[Separation]:
    rows = zip(combinations(grades, 2), d_prime(data.values, data.labels), strict=True)
    return [Separation(pair, data.names[row.argmax()], float(row.max())) for pair, row in rows]


def _for_quantity(data: Dataset) -> dict[str, Any]:
    truths, specimens = data.quantities, len(set(data.specimens))
    if truths is None or not np.ptp(truths) or specimens < _LEAST_FOR_QUANTITY:
        raise InputError(f"a quantity needs {_LEAST_FOR_QUANTITY} specimens or more, which differ")
    estimates = np.empty(len(truths))
    for kept, held, out in data.folds(fold_count(data)):
        fitted = fit_regression(kept)
        estimates[out] = fitted.total(held.columns(fitted.features))
    squared = float(np.mean((estimates - truths) ** 2))
    validation = Validation(
        *(None, [], fold_count(data), len(truths), specimens, None),
        interval=r2_interval(truths, estimates, data.specimens),
        r2=1 - squared / float(truths.var()),
        rmse=squared**0.5,
    )
    return {
        "method": "ridge",
        "classifier": fit_regression(data.filled()),
        "validation": validation,
        "held_out": HeldOut(truths.tolist(), estimates.tolist(), data.specimens.tolist()),
    }


def _of_product(
    examples: Sequence[Example], product: str | None
) -> tuple[Sequence[Example], str | None]:
    """Examples that name no product at all are taken to be of the one asked for."""
    named = {(each.product or "").casefold(): each.product for each in examples}
    if not product or not any(named):
        return examples, product or (next(iter(named.values())) if len(named) == 1 else None)
    if product.casefold() not in named:
        known = ", ".join(filter(None, named.values()))
        raise InputError(f"has no sample of product {product}, only of {known}")
    return [e for e in examples if (e.product or "").casefold() == product.casefold()], product


def _grades_of(examples: Sequence[Example], order: Sequence[str]) -> tuple[list[str], bool]:
    counts = Counter(str(example.grade) for example in examples)
    if len(counts) < 2:
        raise InputError(f"training needs at least two grades, and this has {len(counts)}")
    if len(counts) > _MOST_GRADES:
        raise InputError(f"has {len(counts)} grades: if they are a measured value, use --quantity")
    if scarce := [grade for grade, count in counts.items() if count < 2]:
        raise InputError(f"each grade needs at least two samples; too few in: {', '.join(scarce)}")
    return in_order(counts, order)


def _check_measured_alike(examples: Sequence[Example]) -> None:
    if not examples:
        raise InputError("holds no samples to train on")
    first = examples[0].measurement
    for measurement in (example.measurement for example in examples):
        with blaming(measurement.file):
            if measurement.reason:
                raise InputError(measurement.reason)
            if measurement.recipe_digest != first.recipe_digest:
                raise InputError(f"was measured by another recipe than {first.file}")
            if not same_sampling(measurement.sampling_um, first.sampling_um):
                raise InputError(
                    f"has {describe_sampling(measurement.sampling_um)}, but {first.file} has "
                    f"{describe_sampling(first.sampling_um)}: one model cannot hold both"
                )
