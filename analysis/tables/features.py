"""Measurements as a table: one row each, with the columns that say how they were made."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import UNITS, Features
from surfgrade.analysis.tables.gloss import gloss_name, names_gloss
from surfgrade.analysis.tables.reading import WORKBOOKS, Table, parse_number, write_table

if TYPE_CHECKING:
    from surfgrade.analysis.texture.psd import Psd

_TEXTS = ("file", "recipe", "recipe_digest", "simulated", "reason")
_NUMBERS = ("dy_um", "dx_um", "side_mm", "valid_fraction")
_PLACE = ("field_row", "field_column", "field_y_mm", "field_x_mm")
_FALSE = {"", "0", "no", "false", "falsch", "faux", "falso", "onwaar"}
_PARAMETERS = {name.casefold(): name for name in UNITS}
SAMPLE_COLUMNS = ("specimen", "sample", "sample_id", "sample id", "sampleid", "sample name")
GRADE_COLUMNS = ("grade", "label", "class")
_BOOKKEEPING = re.compile(
    r"(?i)^$|^#|^unnamed|^n°?$|(^|[\W_])(id|idx|index|key|row|line|no|nr|num|number|seq|serial|run"
    r"|order|replicate|date|datum|time|datetime|timestamp|year|month|week|day|file|filename|name"
    r"|sample|specimen|lot|batch|operator|shift|grade|label|class|product)([\W_\d]|$)"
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


def columns_of(table: Table, features: Sequence[str]) -> dict[str, int]:
    """The places of those that the table has, under whatever spelling."""
    spelt = {_feature_name(h) or gloss_name(h): place for place, h in enumerate(table.header)}
    places = {name: spelt.get(name, table.find(name)) for name in features}
    return {name: place for name, place in places.items() if place is not None}


def is_feature_table(path: Path, features: Sequence[str]) -> bool:
    """Whether it is a workbook, or delimited text that names one of these features near its top."""
    if path.suffix.lower() in WORKBOOKS:
        return True
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        top = file.read(1 << 14).replace(b"\0", b"").decode(errors="replace").casefold()
    return names_gloss(re.split(r'[\r\n\t;|,"\ufeff]', top)) or any(
        re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", top) for name in features
    )


def sample_names(table: Table) -> list[str] | None:
    """A gloss meter knows samples as batches."""
    batches = ("batch", "batch name") if names_gloss(table.header) else ()
    place = table.find(*SAMPLE_COLUMNS, *batches)
    return None if place is None else table.names(place)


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


def feature_columns(
    table: Table, not_these: Sequence[int | None], wanted: Sequence[str] = ()
) -> dict[str, int]:
    """Those `wanted`; or those named as our features are; or else numbers that were measured."""
    places = [place for place in range(len(table.header)) if place not in not_these]
    if absent := [name for name in wanted if table.find(name) not in places]:
        raise InputError(f"has no column of measurements called {', '.join(absent)}")
    with_gloss = names_gloss(table.header) or any(map(_feature_name, table.header))
    names = [(with_gloss and gloss_name(h)) or _feature_name(h) for h in table.header]
    chosen = (
        [place for place in places if place in map(table.find, wanted)]
        or [place for place in places if names[place]]
        or [place for place in places if _is_reading(table, place)]
    )
    if not chosen:
        raise InputError(f"has no column of measurements among: {', '.join(table.header)}")
    found: dict[str, int] = {}
    for place in chosen:
        if found.setdefault(name := names[place] or table.header[place], place) != place:
            raise InputError(f"two columns hold {name}")
    return found


def _feature_name(heading: str) -> str | None:
    band, dot, parameter = heading.rpartition(".")
    if band.casefold() in ("normals", "heap", "gloss"):
        return heading if band.casefold() == "gloss" else heading.casefold()
    if parameter.casefold() in _PARAMETERS:
        return f"{band.upper()}{dot}{_PARAMETERS[parameter.casefold()]}"
    return None


def _is_reading(table: Table, place: int) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.header[place])
    if _BOOKKEEPING.search(words) or table.header[place].casefold() in _TEXTS + _NUMBERS + _PLACE:
        return False
    values = []
    for row in table.rows:
        try:
            values.append(parse_number(row[place], table.decimal_mark))
        except ValueError:
            continue
    known = [value for value in values if value is not None]
    return 2 * len(known) > len(table.rows) and not _counts_or_dates(known)


def _counts_or_dates(values: list[float]) -> bool:
    """Whole numbers that only rise or fall, that number the rows in any order, or read as dates."""
    if not all(value.is_integer() for value in values):
        return False
    distinct = sorted(set(values))
    return (
        distinct in (values, values[::-1])
        or len(distinct) == len(values) == distinct[-1] - distinct[0] + 1
        or all(re.match(r"(19|20)\d\d[01]\d[0-3]\d", f"{value:.0f}") for value in distinct)
    )
