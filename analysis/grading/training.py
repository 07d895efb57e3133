"""From labelled measurements to a validated model."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surfgrade.analysis.documents import digest
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading.classifiers import Classifier, DecisionTree, Labels, Matrix
from surfgrade.analysis.grading.envelope import fit_envelope
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import Model, Validation, describe_sampling, same_sampling
from surfgrade.analysis.grading.squid import fit_squid
from surfgrade.analysis.grading.svm import fit_svm
from surfgrade.analysis.recipes import Recipe

_FOLDS = 5
_METHODS: dict[str, Callable[[Matrix, Labels, list[str]], Classifier]] = {
    "squid": fit_squid,
    "svm": fit_svm,
}


@dataclass(frozen=True, slots=True, eq=False)
class _Table:
    values: Matrix
    labels: Labels
    specimens: Labels
    names: list[str]

    def rows(self, chosen: np.ndarray) -> "_Table":
        return _Table(self.values[chosen], self.labels[chosen], self.specimens[chosen], self.names)


def train_model(examples: Sequence[Example], recipes: Iterable[Recipe], method: str) -> Model:
    """`recipes` must hold the one by which the examples were measured, if they name one."""
    if method not in (*_METHODS, "auto"):
        raise InputError(f"no method {method!r}: use auto, squid or svm")
    grades = _check_examples(examples)
    first = examples[0].measurement
    recipe = next((each for each in recipes if each.digest == first.recipe_digest), None)
    if first.recipe_digest and not recipe:
        raise InputError(f"was measured by recipe {first.recipe}: give that file with --recipe")
    table = _tabulate(examples, grades)
    specimens, caveat = len(set(table.specimens)), None
    if _fold_count(table) < 2:
        table = _Table(table.values, table.labels, np.arange(len(examples)), table.names)
        caveat = (
            "some grade has one specimen only, so fields of it were used both to train and to "
            "validate: the accuracy says nothing about new specimens"
        )
    fit = partial(_fit, method)
    confusion = np.zeros((len(grades), len(grades)), int)
    np.add.at(confusion, (table.labels, _held_out_predictions(table, fit)), 1)
    accuracy = float(np.trace(confusion) / len(examples))
    classifier = fit(table)
    measurements = [example.measurement for example in examples]
    sides_mm = [each.side_mm for each in measurements if each.side_mm]
    return Model(
        method="squid" if isinstance(classifier, DecisionTree) else "svm",
        grades=grades,
        recipe=recipe,
        sampling_um=first.sampling_um,
        sides_mm=(min(sides_mm), max(sides_mm)) if sides_mm else None,
        least_valid_fraction=min(each.valid_fraction for each in measurements),
        simulated=any(each.simulated for each in measurements),
        training_digest=digest([[each.grade, each.measurement.features] for each in examples]),
        validation=Validation(
            accuracy, confusion.tolist(), _fold_count(table), len(examples), specimens, caveat
        ),
        classifier=classifier,
        envelope=fit_envelope(table.values, table.labels, table.names),
    )


def _check_examples(examples: Sequence[Example]) -> list[str]:
    counts = Counter(example.grade for example in examples)
    if len(counts) < 2:
        raise InputError(f"training needs at least two grades, and this has {len(counts)}")
    if scarce := [grade for grade, count in counts.items() if count < 2]:
        raise InputError(f"each grade needs at least two samples; too few in: {', '.join(scarce)}")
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
    return sorted(counts, key=lambda grade: re.sub(r"\d+", lambda n: n[0].zfill(20), grade))


def _tabulate(examples: Sequence[Example], grades: list[str]) -> _Table:
    # Std changes when the part is turned on the stage, and wraps at 180°.
    names = [name for name in examples[0].measurement.features if not name.endswith("Std")]
    rows = [[example.measurement.features.get(name) for name in names] for example in examples]
    values = np.array(rows, np.float64)
    usable = np.flatnonzero(np.ptp(values, axis=0) > 0)  # false for NaN too
    if not len(usable):
        raise InputError("no feature is defined for every sample and differs between them")
    labels = np.array([grades.index(example.grade) for example in examples])
    # A file that was copied is one specimen, whatever it is called.
    twins: dict[bytes, str] = {}
    named = [
        twins.setdefault(row.tobytes(), example.specimen)
        for row, example in zip(values, examples, strict=True)
    ]
    specimens = np.unique(named, return_inverse=True)[1]
    return _Table(values[:, usable], labels, specimens, [names[place] for place in usable])


def _fit(method: str, table: _Table) -> Classifier:
    if method == "auto":
        method = "squid"
        if _fold_count(table) >= 2:
            method = max(
                _METHODS,
                key=lambda m: np.sum(
                    _held_out_predictions(table, partial(_fit, m)) == table.labels
                ),
            )
    return _METHODS[method](table.values, table.labels, table.names)


def _fold_count(table: _Table) -> int:
    specimens = (len(set(table.specimens[table.labels == label])) for label in set(table.labels))
    return min(_FOLDS, *specimens)


def _held_out_predictions(table: _Table, fit: Callable[[_Table], Classifier]) -> Labels:
    """Deal the specimens to folds, grade by grade, and predict each fold from the others."""
    specimens, first_rows, specimen_of_row = np.unique(table.specimens, True, True)
    shuffled = np.random.default_rng(0).permutation(len(specimens))
    dealt = np.empty(len(specimens), int)
    dealt[np.lexsort((shuffled, table.labels[first_rows]))] = np.arange(len(specimens))
    folds = (dealt % _fold_count(table))[specimen_of_row]
    predictions = np.empty_like(table.labels)
    for fold in np.unique(folds):
        training = table.rows(folds != fold)
        if len(set(training.labels)) < 2:
            predictions[folds == fold] = training.labels[0]
            continue
        classifier = fit(training)
        columns = [table.names.index(name) for name in classifier.features]
        predictions[folds == fold] = classifier.predict(table.values[folds == fold][:, columns])
    return predictions
