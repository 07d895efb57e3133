"""Measurements as a table: one row each, with the columns that say how they were made."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.formats.mitutoyo import is_surftest_workbook
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import with_unit_in_brackets
from surfgrade.analysis.tables.columns import Column
from surfgrade.analysis.tables.headings import Feature, feature_of, names_gloss
from surfgrade.analysis.tables.reading import Table
from surfgrade.analysis.tables.rows import UNREAD_WORKBOOK_ENDINGS, WORKBOOK_ENDINGS
from surfgrade.analysis.tables.samples import is_export
from surfgrade.analysis.tables.uncertainties import (
    RESOLUTION,
    UNCERTAINTY_PREFIX,
    UncertaintyColumns,
)
from surfgrade.analysis.tables.writing import write_table
from surfgrade.analysis.text import decode_text

_TEXT_COLUMNS = ("file", "recipe", "recipe_digest", "simulated", "reason")
_LENGTH_COLUMNS = ("dy_um", "dx_um", "side_mm")
_NUMBER_COLUMNS = (*_LENGTH_COLUMNS, "valid_fraction")
_FIELD_COLUMNS = ("field_row", "field_column", "field_y_mm", "field_x_mm")
_FALSE = {"", "0", "no", "false", "falsch", "faux", "falso", "onwaar"}
_TOP_BYTES = 1 << 14


class Spectrum(Protocol):
    """A power spectral density."""

    @property
    def frequency_per_um(self) -> NDArray[np.floating]: ...

    @property
    def density_um4(self) -> NDArray[np.floating]: ...


def write_measurements(
    path: Path, measurements: Sequence[Measurement], *, with_units: bool = False
) -> None:
    """Write a row for each measurement, which `train` and `grade` can read."""
    names = list(dict.fromkeys(name for each in measurements for name in each.features))
    field_columns = _FIELD_COLUMNS if any(each.field for each in measurements) else ()

    uncertain = UncertaintyColumns.of(measurements)

    def row_of(each: Measurement) -> list[object]:
        simulated = str(each.simulated).lower()
        dy_um, dx_um = each.sampling_um or (None, None)
        return [
            *(each.file, each.recipe, each.recipe_digest, simulated, each.reason),
            *(dy_um, dx_um, each.side_mm, each.valid_fraction),
            *(getattr(each.field, name.removeprefix("field_"), None) for name in field_columns),
            *map(each.features.get, names),
            *uncertain.cells(each),
        ]

    headings = map(with_unit_in_brackets, names) if with_units else names
    header = [*_TEXT_COLUMNS, *_NUMBER_COLUMNS, *field_columns, *headings]
    header += uncertain.headings(with_units=with_units)
    write_table(path, header, map(row_of, measurements))


def write_spectra(path: Path, spectra: Mapping[str, Spectrum]) -> None:
    """Write a row for each frequency of each file's spectrum."""
    rows = (
        (file, *point)
        for file, psd in spectra.items()
        for point in zip(psd.frequency_per_um.tolist(), psd.density_um4.tolist(), strict=True)
    )
    write_table(path, ["file", "frequency_per_um", "density_um4"], rows)


def is_feature_table(path: Path, features: Sequence[str]) -> bool:
    """Whether the file is a table of these features, and not a surface saved as text."""
    ending = path.suffix.lower()
    if ending in WORKBOOK_ENDINGS + UNREAD_WORKBOOK_ENDINGS:
        return not is_surftest_workbook(path)
    if ending not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        top = decode_text(file.read(_TOP_BYTES))
    words = {cell.strip() for cell in re.split(r'[\r\n\t;|,"]', top) if re.search(r"[^\W\d]", cell)}
    if "panel_grade" in words or names_gloss(words):
        return True
    if any(feature and feature.name in features for feature in map(feature_of, words)):
        return True
    return any(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", top) for name in features)


def measurements_in(table: Table, columns: Mapping[str, Column]) -> list[Measurement]:
    """A measurement for each row. A row without a file is named by its table and line."""
    texts = {name: table.texts(table.find(name)) for name in _TEXT_COLUMNS}
    numbers = {name: table.numbers(table.find(name)) for name in _LENGTH_COLUMNS}
    features = {name: _values(table, column) for name, column in columns.items()}
    resolutions_um = table.numbers(table.find(RESOLUTION))
    uncertainties = _uncertainties(table, columns)
    fractions = valid_fractions(table)
    reasons = reasons_against(table)
    simulated = are_simulated(table)
    measurements = []
    for index, row in enumerate(table.rows):
        dy_um = numbers["dy_um"][index]
        dx_um = numbers["dx_um"][index]
        measurements.append(
            Measurement(
                file=texts["file"][index] or f"{table.path}:{row.line}",
                recipe=texts["recipe"][index],
                recipe_digest=texts["recipe_digest"][index] or None,
                features={name: values[index] for name, values in features.items()},
                valid_fraction=fractions[index],
                sampling_um=(dy_um, dx_um) if dy_um and dx_um else None,
                resolution_um=resolutions_um[index] or None,
                uncertainty=uncertainties[index],
                side_mm=numbers["side_mm"][index],
                simulated=simulated[index],
                reason=reasons[index],
            )
        )
    return measurements


def valid_fractions(table: Table) -> list[float]:
    """For each row, the share that was measured. It is 1 if the row does not state it."""
    stated = table.numbers(table.find("valid_fraction"))
    return [1.0 if fraction is None else fraction for fraction in stated]


def are_simulated(table: Table) -> list[bool]:
    """For each row. Spreadsheets translate true and false, and a doubt must count as simulated."""
    return [text.casefold() not in _FALSE for text in table.texts(table.find("simulated"))]


def provenance_columns(table: Table) -> list[int | None]:
    """The columns that say how each row was measured, and so hold no features."""
    names: tuple[str, ...] = (*_TEXT_COLUMNS, *_NUMBER_COLUMNS, *_FIELD_COLUMNS)
    if table.find("recipe_digest") is None:
        names = ("file", "simulated", *_NUMBER_COLUMNS)
    uncertain = [column.place for column in _uncertainty_columns(table).values()]
    return [*map(table.find, names), table.find(RESOLUTION), *uncertain]


def _uncertainty_columns(table: Table) -> dict[str, Column]:
    """By feature. Like a feature's own column, one may state another unit of length."""
    columns = {}
    for place, heading in enumerate(table.header):
        if heading.casefold().startswith(UNCERTAINTY_PREFIX):
            name = heading[len(UNCERTAINTY_PREFIX) :]
            feature = feature_of(name, table.units[place]) or Feature(name)
            columns[feature.name] = Column(place, feature.factor)
    return columns


def _uncertainties(table: Table, features: Collection[str]) -> list[dict[str, float]]:
    """Each row's uncertainty of these features."""
    rows: list[dict[str, float]] = [{} for _ in table.rows]
    for name, column in _uncertainty_columns(table).items():
        if name in features:
            for row, width in zip(rows, _values(table, column), strict=True):
                if width is not None:
                    row[name] = abs(width)
    return rows


def reasons_against(table: Table) -> list[str | None]:
    """For each row of a table that surfgrade wrote, why it must not be graded or trained on.

    In an export, the reason of a measured sample only says why the station gave no grade. Its
    column `unsound` says what was wrong with the measurement itself.
    """
    stated = table.texts(table.find("reason"))
    if not is_export(table):
        digests = table.texts(table.find("recipe_digest"))
        return [
            why if why and digest else None for why, digest in zip(stated, digests, strict=True)
        ]
    kinds = table.texts(table.find("type"))
    references = table.texts(table.find("reference"))
    faults = table.texts(table.find("unsound"))
    reasons: list[str | None] = []
    for kind, reference, why, fault in zip(kinds, references, stated, faults, strict=True):
        if kind.casefold() == "failed":
            reasons.append(f"the sample failed at the station: {why}")
        elif reference:
            reasons.append(f"a check of the reference {reference}, and no product")
        else:
            reasons.append(fault or None)
    return reasons


def _values(table: Table, column: Column) -> list[float | None]:
    values = table.numbers(column.place)
    return [None if value is None else value * column.factor for value in values]
