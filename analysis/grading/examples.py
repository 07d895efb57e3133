"""Samples to train on or to grade, from a folder per grade or from a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from surfgrade.analysis.batch import files_in
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables.features import (
    GRADE_COLUMNS,
    columns_of,
    feature_columns,
    measurements_in,
    sample_names,
)
from surfgrade.analysis.tables.gloss import read_readings
from surfgrade.analysis.tables.reading import Table


@dataclass(frozen=True, slots=True)
class Example:
    measurement: Measurement
    grade: str | float  # a float is a measured quantity
    specimen: str  # examples of one specimen are never split between training and validation
    sample: str = ""  # its name in other tables, if that is not its file's
    product: str | None = None


class Sample(NamedTuple):
    measurement: Measurement
    name: str = ""
    product: str | None = None


def examples_in_folder(
    folder: Path, measure: Callable[[list[Path]], list[list[Measurement]]]
) -> list[Example]:
    """GRADE/file is a specimen of its own; the files of GRADE/SPECIMEN/ are fields of one."""
    files = [file for file in files_in(folder) if folder not in (file, file.parent)]
    if not files:
        raise InputError(
            f"{folder}: has no subfolder with files or photo folders in it: make one for each grade"
        )
    examples = []
    for file, found in zip(files, measure(files), strict=True):
        grade, specimen, *within = file.relative_to(folder).parts
        # The holes and ragged edges of a stitch are no examples of its grade.
        whole = [each for each in found if not each.field or each.valid_fraction > 0.5]
        sample = specimen if within else ""
        examples += [Example(each, grade, f"{grade}/{specimen}", sample) for each in whole]
    return examples


def examples_in_table(
    path: Path,
    label: str | None = None,
    group: str | None = None,
    quantity: str | None = None,
    columns: Sequence[str] = (),
) -> list[Example]:
    table = read_readings(path)
    if quantity:
        target = _column(table, "--quantity", quantity)
        truths: Sequence[str | float | None] = table.numbers(target)
    else:
        target = _column(table, "--label", *([label] if label else GRADE_COLUMNS))
        spelling = {name.casefold(): name for name in reversed(table.names(target))}
        truths = [spelling[name.casefold()] for name in table.names(target)]  # Good is good
    groups = _column(table, "--group", group) if group else None
    samples = _samples(table, path, feature_columns(table, [target, groups], columns))
    specimens = [each.name for each in samples] if groups is None else table.names(groups)
    examples = []
    for line, truth, specimen, (each, name, product) in zip(
        table.line_numbers, truths, specimens, samples, strict=True
    ):
        if truth is None or truth == "":
            raise InputError(f"line {line} has no {table.header[target]}")
        # Rows of one file are its fields. A row without a file is named by its line.
        examples.append(Example(each, truth, specimen.casefold() or each.file, name, product))
    return examples


def samples_in_table(path: Path, needed: Sequence[str], wanted: Sequence[str]) -> list[Sample]:
    table = read_readings(path)
    columns = columns_of(table, wanted)
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"has no column {', '.join(absent)}, which the model needs")
    return _samples(table, path, columns)


def _samples(table: Table, path: Path, columns: dict[str, int]) -> list[Sample]:
    blank, place = [""] * len(table.rows), table.find("product")
    products = [text or None for text in (blank if place is None else table.names(place))]
    rows = measurements_in(table, str(path), columns)
    return list(map(Sample, rows, sample_names(table) or blank, products))


def _column(table: Table, option: str, *names: str) -> int:
    if (place := table.find(*names)) is None:
        shown = ", ".join(table.header[:20])
        raise InputError(f"has no column {names[0]}: name one with {option} from {shown}")
    return place
