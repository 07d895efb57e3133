"""Measurements as a table: one row each, with the columns that say how they were made."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import UNITS, Features
from surfgrade.analysis.tables import Table, parse_number, read_table, write_table

if TYPE_CHECKING:
    from surfgrade.analysis.texture.psd import Psd

_TEXTS = ("file", "recipe", "recipe_digest", "simulated", "reason")
_NUMBERS = ("dy_um", "dx_um", "side_mm", "valid_fraction")
_PLACE = ("field_row", "field_column", "field_y_mm", "field_x_mm")
_FALSE = {"", "0", "no", "false", "falsch", "faux", "falso", "onwaar"}
_PARAMETERS = {name.casefold(): name for name in UNITS}
_BOOKKEEPING = re.compile(
    r"(?i)^$|^#|^unnamed|(^|[\W_])(id|index|row|no|nr|number|date|time|sample|specimen|lot|batch)"
    r"([\W_]|$)"
)


def write_measurements(path: Path, measurements: Sequence[Measurement]) -> None:
    names = list({name: None for each in measurements for name in each.features})
    place = _PLACE if measurements[0].field else ()
    rows = (
        [
            *(each.file, each.recipe, each.recipe_digest, str(each.simulated).lower(), each.reason),
            *(*(each.sampling_um or (None, None)), each.side_mm, each.valid_fraction),
            *(getattr(each.field, name.removeprefix("field_")) for name in place),
            *map(each.features.get, names),
        ]
        for each in measurements
    )
    with replacing(path) as draft:
        write_table(draft, [*_TEXTS, *_NUMBERS, *place, *names], rows)


def write_spectra(path: Path, spectra: Mapping[str, "Psd"]) -> None:
    rows = (
        (file, *point)
        for file, psd in spectra.items()
        for point in zip(psd.frequency_per_um.tolist(), psd.density_um4.tolist(), strict=True)
    )
    with replacing(path) as draft:
        write_table(draft, ["file", "frequency_per_um", "density_um4"], rows)


def rows_with(path: Path, needed: Sequence[str], wanted: Sequence[str]) -> list[Measurement]:
    table = read_table(path)
    columns = {name: place for name in wanted if (place := table.find(name)) is not None}
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"has no column {', '.join(absent)}, which the model needs")
    return measurements_in(table, str(path), columns)


def is_feature_table(path: Path, features: Sequence[str]) -> bool:
    """Whether it is delimited text that names one of these features near its top."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        top = file.read(1 << 14).replace(b"\0", b"").decode(errors="replace").casefold()
    return any(re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", top) for name in features)


def measurements_in(table: Table, name: str, columns: dict[str, int]) -> list[Measurement]:
    """`columns` gives each feature's place. Rows without a file are named by their line."""
    count = len(table.rows)
    file, recipe, digest, simulated, reason = (
        [""] * count if (place := table.find(key)) is None else table.texts(place) for key in _TEXTS
    )
    dy, dx, side, valid = (
        [None] * count if (place := table.find(key)) is None else table.numbers(place)
        for key in _NUMBERS
    )
    values = {feature: table.numbers(place) for feature, place in columns.items()}
    measurements = []
    for row, line in enumerate(table.line_numbers):
        features: Features = {feature: column[row] for feature, column in values.items()}
        y, x, share = dy[row], dx[row], valid[row]
        measurements.append(
            Measurement(
                file=file[row] or f"{name}:{line}",
                recipe=recipe[row],
                recipe_digest=digest[row] or None,
                features=features,
                valid_fraction=1.0 if share is None else share,
                sampling_um=(y, x) if y and x else None,
                side_mm=side[row],
                # Spreadsheets translate true and false, and a doubt must count as simulated.
                simulated=simulated[row].casefold() not in _FALSE,
                reason=reason[row] or None if digest[row] else None,
            )
        )
    return measurements


def feature_columns(table: Table, not_these: Sequence[int | None]) -> dict[str, int]:
    """Columns named as our features are; failing those, numbers that are not bookkeeping."""
    places = [place for place in range(len(table.header)) if place not in not_these]
    named = {name: place for place in places if (name := _feature_name(table.header[place]))}
    found = named or {table.header[place]: place for place in places if _is_reading(table, place)}
    if not found:
        raise InputError(f"has no column of measurements among: {', '.join(table.header)}")
    return found


def _feature_name(heading: str) -> str | None:
    band, dot, parameter = heading.rpartition(".")
    if band.casefold() in ("normals", "heap", "gloss"):
        return heading if band.casefold() == "gloss" else heading.casefold()
    if parameter.casefold() in _PARAMETERS:
        return f"{band.upper()}{dot}{_PARAMETERS[parameter.casefold()]}"
    return None


def _is_reading(table: Table, place: int) -> bool:
    if (
        _BOOKKEEPING.search(table.header[place])
        or table.header[place].casefold() in _TEXTS + _NUMBERS
    ):
        return False
    values = []
    for row in table.rows:
        try:
            values.append(parse_number(row[place], table.decimal_mark))
        except ValueError:
            continue
    known = [value for value in values if value is not None]
    is_counter = known == sorted(set(known)) and all(value.is_integer() for value in known)
    return 2 * len(known) > len(table.rows) and not is_counter
