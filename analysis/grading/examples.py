"""Labelled measurements, from a folder per grade or from a table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from surfgrade.analysis.batch import files_in
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.feature_tables import feature_columns, measurements_in
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables import Table, read_table


@dataclass(frozen=True, slots=True)
class Example:
    measurement: Measurement
    grade: str
    specimen: str  # examples of one specimen are never split between training and validation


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
        grade, specimen, *_ = file.relative_to(folder).parts
        # The holes and ragged edges of a stitch are no examples of its grade.
        whole = [each for each in found if not each.field or each.valid_fraction > 0.5]
        examples += [Example(each, grade, f"{grade}/{specimen}") for each in whole]
    return examples


def examples_in_table(path: Path, label: str | None, group: str | None) -> list[Example]:
    table = read_table(path)
    grades = _column(table, "--label", label or "grade", *(() if label else ("label", "class")))
    groups = _column(table, "--group", group) if group else table.find("specimen")
    measurements = measurements_in(table, str(path), feature_columns(table, [grades, groups]))
    names, lines = table.texts(grades), table.line_numbers
    specimens = [""] * len(lines) if groups is None else table.texts(groups)
    if "" in names:
        raise InputError(f"line {lines[names.index('')]} has no {table.header[grades]}")
    spelling = {name.casefold(): name for name in reversed(names)}  # Good and good are one grade
    return [
        Example(measurement, spelling[name.casefold()], specimen.casefold() or f"line {line}")
        for measurement, name, specimen, line in zip(
            measurements, names, specimens, lines, strict=True
        )
    ]


def _column(table: Table, option: str, *names: str) -> int:
    if (place := table.find(*names)) is None:
        shown = ", ".join(table.header[:20])
        raise InputError(f"has no column {names[0]}: name one with {option} from {shown}")
    return place
