"""Samples to train on or to grade, from a folder for each grade or from a table."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.folders import graded_inputs
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables.columns import Column, choose_columns, columns_of
from surfgrade.analysis.tables.features import measurements_in, provenance_columns, reasons_against
from surfgrade.analysis.tables.reading import Table
from surfgrade.analysis.tables.samples import (
    GRADE_COLUMNS,
    is_export,
    read_sample_table,
    sample_column,
    sample_rows,
)

_LEAST_MEASURED_OF_FIELD = 0.5
_MOST_HEADINGS_SHOWN = 20

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Example:
    """A measurement with its true grade, to train on."""

    measurement: Measurement
    grade: str | float  # a float is a measured quantity
    specimen: str  # examples of one specimen are never split between training and validation
    sample: str = ""  # its name in other tables, if that is not its file's
    product: str | None = None


class Sample(NamedTuple):
    """A measurement to grade, with the name and product that its table gives it."""

    measurement: Measurement
    name: str = ""
    product: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TableOptions:
    """Which columns and rows of a table to train on. The names are those of `train`'s options."""

    label: str | None = None
    group: str | None = None
    quantity: str | None = None
    columns: Sequence[str] = ()
    product: str | None = None
    line: str | None = None


class TableExamples(NamedTuple):
    """The examples in a table, and the reason for each column that is not used."""

    examples: list[Example]
    left_out: dict[str, str]


def examples_in_folder(
    folder: Path, measure: Callable[[list[Path]], list[list[Measurement]]]
) -> list[Example]:
    """GRADE/file is a specimen of its own; the files of GRADE/SPECIMEN/ are fields of one."""
    files = graded_inputs(folder)
    examples = []
    for file, measurements in zip(files, measure(files), strict=True):
        grade, specimen, *within = file.relative_to(folder).parts
        sample = specimen if within else ""
        for each in measurements:
            # The holes and ragged edges of a stitch are no examples of its grade.
            if each.field and each.valid_fraction <= _LEAST_MEASURED_OF_FIELD:
                place = f"row {each.field.row}, column {each.field.column}"
                _log.warning("%s: left out the field in %s: half or more is missing", file, place)
            else:
                examples.append(Example(each, grade, f"{grade}/{specimen}", sample))
    return examples


def examples_in_table(path: Path, options: TableOptions) -> TableExamples:
    """An example for each row of a table. Rows that are left out are named in the log."""
    table = read_sample_table(path)
    target = _target_column(table, options)
    named_by = sample_column(table)
    grouped_by = _column(table, "--group", options.group) if options.group else named_by
    table = sample_rows(table, grouped_by, target)
    table = _rows_to_train_on(table, target, options)
    in_other_use = [target, grouped_by, named_by, table.find("product"), *provenance_columns(table)]
    choice = choose_columns(table, in_other_use, options.columns)
    truths = _truths(table, target, is_quantity=bool(options.quantity))
    specimens = _specimens(table, grouped_by)
    samples = _samples(table, choice.features)
    if is_export(table) and not all(each.measurement.recipe_digest for each in samples):
        samples = list(map(_as_from_any_table, samples))  # release 0.2.0 stored no digest
    examples = []
    for sample, truth, specimen in zip(samples, truths, specimens, strict=True):
        measurement = sample.measurement
        # Rows of one file are its fields. A row without a file is named by its line.
        specimen = specimen or measurement.file
        examples.append(Example(measurement, truth, specimen, sample.name, sample.product))
    return TableExamples(examples, choice.left_out)


def samples_in_table(path: Path, needed: Sequence[str], wanted: Sequence[str]) -> list[Sample]:
    """The rows of a table, with those of the `wanted` features that it has."""
    table = read_sample_table(path)
    table = sample_rows(table, sample_column(table), table.find(*GRADE_COLUMNS))
    columns = columns_of(table, wanted)
    absent = [name for name in needed if name not in columns]
    if absent:
        raise InputError(f"has no column {', '.join(absent)}, which the model needs")
    if not table.rows:
        raise InputError("holds no row with measurements")
    return _samples(table, columns)


def _samples(table: Table, columns: dict[str, Column]) -> list[Sample]:
    names = table.names(sample_column(table))
    products = [name or None for name in table.names(table.find("product"))]
    return list(map(Sample, measurements_in(table, columns), names, products))


def _as_from_any_table(sample: Sample) -> Sample:
    unknown = dict.fromkeys(("recipe_digest", "sampling_um", "side_mm"))
    return sample._replace(measurement=structs.replace(sample.measurement, **unknown))


def _column(table: Table, option: str, *names: str) -> int:
    place = table.find(*names)
    if place is None:
        shown = ", ".join(table.header[:_MOST_HEADINGS_SHOWN])
        raise InputError(f"has no column {names[0]}: name one with {option} from {shown}")
    return place


def _target_column(table: Table, options: TableOptions) -> int:
    """The column that the model is to predict."""
    if options.quantity:
        return _column(table, "--quantity", options.quantity)
    if options.label:
        return _column(table, "--label", options.label)
    if is_export(table):
        return _panel_column(table)
    return _column(table, "--label", *GRADE_COLUMNS)


def _panel_column(export: Table) -> int:
    """The grades that people gave. A model must not learn from the grades of an earlier model."""
    names = ["panel_grade", "label", "class"]
    if not any(export.texts(export.find("model"))):
        names.append("grade")
    for place in map(export.find, names):
        if place is not None and any(export.texts(place)):
            return place
    raise InputError(
        "no row has a panel_grade: fill in that column, or enter grades with `surfgrade label`"
    )


def _rows_to_train_on(table: Table, target: int, options: TableOptions) -> Table:
    reasons = dict(zip(table.line_numbers, reasons_against(table), strict=True))
    for reason in dict.fromkeys(filter(None, reasons.values())):
        table = _without_lines(table, [n for n, its in reasons.items() if its == reason], reason)
    table = _only(table, "product", options.product)
    if is_export(table):
        table = _only(table, "line", options.line)
        table = table.without(lambda row: not row.cells[target], f"no {table.header[target]}")
        _check_one_line(table)
    if not table.rows:
        raise InputError("holds no row to train on")
    return table


def _without_lines(table: Table, lines: Sequence[int], why: str) -> Table:
    unwanted = set(lines)
    return table.without(lambda row: row.line in unwanted, why)


def _only(table: Table, heading: str, value: str | None) -> Table:
    """The rows with this value in a column. If no row has any value there, all rows stay."""
    names = table.names(table.find(heading))
    if not value or not any(names):
        return table
    others = [
        line
        for line, name in zip(table.line_numbers, names, strict=True)
        if name.casefold() != value.casefold()
    ]
    if len(others) == len(names):
        known = ", ".join(dict.fromkeys(filter(None, names)))
        raise InputError(f"has no sample of {heading} {value}, only of {known}")
    return _without_lines(table, others, f"not of {heading} {value}")


def _check_one_line(export: Table) -> None:
    """Features of one name mean different things on different lines, or by different recipes."""
    lines = sorted(set(export.names(export.find("line"))))
    if len(lines) > 1:
        raise InputError(f"has samples of the lines {', '.join(lines)}: choose one with --line")
    recipes = sorted(set(export.names(export.find("recipe"))) - {""})
    if len(recipes) > 1:
        raise InputError(
            f"has samples measured by the recipes {', '.join(recipes)}: "
            "train on the station's config, which measures them all again"
        )


def _truths(table: Table, target: int, is_quantity: bool) -> list[str | float]:
    """Each row's grade or quantity. Good and good are one grade, spelt as it first is."""
    values: Sequence[str | float | None]
    if is_quantity:
        values = table.numbers(target)
    else:
        spellings: dict[str, str] = {}
        values = [spellings.setdefault(name.casefold(), name) for name in table.names(target)]
    truths = []
    for line, value in zip(table.line_numbers, values, strict=True):
        if value is None or value == "":
            raise InputError(f"line {line} has no {table.header[target]}")
        truths.append(value)
    return truths


def _specimens(table: Table, column: int | None) -> list[str]:
    names = [name.casefold() for name in table.names(column)]
    has_files = table.find("file") is not None
    if column is not None and any(names) and not (names[0] or has_files or is_export(table)):
        raise InputError(
            f"line {table.rows[0].line} has no {table.header[column]}: "
            "write it in every row, or in the first row of each group"
        )
    return names
