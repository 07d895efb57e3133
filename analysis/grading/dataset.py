"""Examples as arrays, and their division into folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading import defects
from surfgrade.analysis.grading.classifiers import Labels, Matrix
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.parameter_names import UNITS
from surfgrade.analysis.surfaces import Mask

_MOST_UNDEFINED = 0.1  # the share of the samples in which a feature may have no value
_LEAST_FEATURES_TO_FIND_COPIES = 3
_ENOUGH_HELD_OUT_ROWS = 1000


class Fold(NamedTuple):
    """One division of a dataset. Gaps in both parts are filled from the training part alone."""

    training: "Dataset"
    held_out: "Dataset"
    held_out_rows: Mask


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    """A row for each training sample, and a column for each feature."""

    values: Matrix  # NaN where undefined
    names: list[str]
    labels: Labels  # for a quantity: its lower, middle or upper third
    specimens: Labels
    ordered: bool = False  # whether the labels rise with the grade
    quantities: Matrix | None = None
    split_labels: tuple[int, ...] = ()  # of the grades whose only specimen counts as many

    def rows(self, chosen: Mask) -> "Dataset":
        """A dataset of the chosen rows."""
        return replace(
            self,
            values=self.values[chosen],
            labels=self.labels[chosen],
            specimens=self.specimens[chosen],
            quantities=None if self.quantities is None else self.quantities[chosen],
        )

    def columns(self, names: Sequence[str]) -> Matrix:
        """The values of these features, in this order."""
        places = {name: place for place, name in enumerate(self.names)}
        return self.values[:, [places[name] for name in names]]

    def with_only(self, names: list[str]) -> "Dataset":
        """A dataset of these features."""
        return replace(self, values=self.columns(names), names=names)

    def medians(self) -> dict[str, float]:
        """The median of each feature that has gaps."""
        return {self.names[column]: _median(self.values[:, column]) for column in self._with_gaps()}

    def filled(self, source: "Dataset | None" = None) -> "Dataset":
        """The data with each gap filled by the median: in `source`, or else in this dataset."""
        source = source or self
        with_gaps = self._with_gaps()
        if not len(with_gaps):
            return self
        values = self.values.copy()
        for column in with_gaps:
            values[np.isnan(values[:, column]), column] = _median(source.values[:, column])
        return replace(self, values=values)

    def specimen_counts(self) -> Labels:
        """The number of specimens that have each label."""
        labels, _ = np.unique([self.labels, self.specimens], axis=1)
        return np.bincount(labels)

    def with_lone_specimens_split(self) -> "Dataset":
        """Where a grade has only one specimen, count each of its rows as a specimen."""
        unused_numbers = len(self.labels) + np.arange(len(self.labels)) + self.specimens.max()
        is_lone = self.specimen_counts()[self.labels] == 1
        return replace(
            self,
            specimens=np.where(is_lone, unused_numbers, self.specimens),
            split_labels=tuple(np.unique(self.labels[is_lone]).tolist()),
        )

    def folds(self, count: int) -> Iterator[Fold]:
        """Deal whole specimens to at most `count` folds, grade by grade, as one deals cards."""
        specimens, first_rows, specimen_of_row = np.unique(
            self.specimens, return_index=True, return_inverse=True
        )
        shuffled = np.random.default_rng(0).permutation(len(specimens))
        by_grade = np.lexsort((shuffled, self.labels[first_rows]))
        fold_of_specimen = np.empty(len(specimens), int)
        fold_of_specimen[by_grade] = np.arange(len(specimens)) % count
        for fold in range(min(count, len(specimens))):
            held_out_rows = fold_of_specimen[specimen_of_row] == fold
            training = self.rows(~held_out_rows)
            held_out = self.rows(held_out_rows).filled(training)
            yield Fold(training.filled(), held_out, held_out_rows)

    def enough_folds(self, count: int) -> Iterator[Fold]:
        """The first of `folds`, until they have held out enough rows for a rough figure."""
        held_out = 0
        for fold in self.folds(count):
            yield fold
            held_out += len(fold.held_out.labels)
            if held_out >= _ENOUGH_HELD_OUT_ROWS:
                return

    def part(self, share: float, seed: int) -> "Dataset":
        """A dataset of this share of each grade's specimens, and of at least one."""
        rng = np.random.default_rng(seed)
        chosen = []
        for label in np.unique(self.labels):
            specimens = rng.permutation(np.unique(self.specimens[self.labels == label]))
            chosen.append(specimens[: max(round(share * len(specimens)), 1)])
        return self.rows(np.isin(self.specimens, np.concatenate(chosen)))

    def _with_gaps(self) -> Labels:
        return np.flatnonzero(np.isnan(self.values).any(axis=0))


def tabulate(
    examples: Sequence[Example], grades: list[str], ordered: bool
) -> tuple[Dataset, dict[str, str]]:
    """Make a dataset, and say which features were left out and why.

    If there are no `grades`, the examples hold quantities.
    """
    features = [example.measurement.features for example in examples]
    names = list(dict.fromkeys(name for row in features for name in row))
    values = np.array([[row.get(name) for name in names] for row in features], np.float64)
    left_out = {}
    all_names = set(names)
    for name, column in zip(names, values.T, strict=True):
        reason = _why_left_out(name, column, all_names)
        if reason:
            left_out[name] = reason
    kept = [name for name in names if name not in left_out]
    if not kept:
        raise InputError("no feature is defined for nine samples in ten and differs between them")
    values = values[:, [name not in left_out for name in names]]
    for example, row in zip(examples, values, strict=True):
        if np.isnan(row).all():
            raise InputError(f"{example.measurement.file} holds no measurement")

    if grades:
        quantities = None
        labels = np.array([grades.index(str(example.grade)) for example in examples])
    else:
        quantities = np.array([example.grade for example in examples], np.float64)
        ranks = quantities.argsort(kind="stable").argsort()
        labels = ranks * 3 // len(quantities)
    specimens = _specimens(examples, values)
    return Dataset(values, kept, labels, specimens, ordered, quantities), left_out


def _why_left_out(name: str, column: Matrix, all_names: set[str]) -> str | None:
    if name.startswith(defects.PREFIX):
        return "checked separately"
    known = column[~np.isnan(column)]
    if len(known) < (1 - _MOST_UNDEFINED) * len(column):
        return "undefined"
    if _is_texture_direction(name, all_names):
        return "turns with the part"
    return None if np.ptp(known) else "constant"


def _is_texture_direction(name: str, all_names: set[str]) -> bool:
    """ISO 25178's Std stands beside other areal parameters. `Thickness.Std` does not."""
    band, dot, parameter = name.rpartition(".")
    if parameter != "Std":
        return False
    return any(band + dot + other in all_names for other in UNITS if other != "Std")


def _specimens(examples: Sequence[Example], values: Matrix) -> Labels:
    """Number the specimens. Two that hold the same row of values are one, whatever their names.

    So a copied file is never validated against itself. Rows of one or two rounded readings can
    agree by chance, and are not taken for copies.
    """
    numbers: dict[str, int] = {}  # in order of first row, so that renaming changes nothing
    by_name = np.array([numbers.setdefault(each.specimen, len(numbers)) for each in examples])
    if values.shape[1] < _LEAST_FEATURES_TO_FIND_COPIES:
        return by_name
    first_with_row: dict[bytes, int] = {}
    by_content = [
        first_with_row.setdefault(row.tobytes(), specimen)
        for row, specimen in zip(values, by_name, strict=True)
    ]
    shape = (len(numbers), len(numbers))
    links = coo_array((np.ones(len(by_name)), (by_name, by_content)), shape=shape)
    _, merged = connected_components(links, directed=False)
    return np.asarray(merged[by_name], np.intp)


def _median(column: Matrix) -> float:
    known = column[~np.isnan(column)]
    return float(np.median(known)) if len(known) else 0.0
