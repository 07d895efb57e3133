"""The options that the commands on files share, and the checks on their outputs."""

import math
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.analysis.errors import InputError
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis import batch
else:
    batch = lazy_module("surfgrade.analysis.batch")

Inputs = Annotated[
    list[Path], typer.Argument(help="The files to read, or folders that hold them.", readable=False)
]
Pitch = Annotated[
    float | None,
    typer.Option(help="The distance between points, in µm, for files that do not state it."),
]
Unit = Annotated[
    str | None,
    typer.Option(
        help="The unit of length for files that do not state it: nm, um, mm, cm, m or in."
    ),
]
RecipeName = Annotated[
    str | None,
    typer.Option(
        help="The recipe: coating, octaves, powder, profile, raw or a TOML file. "
        "[default: coating; powder for heaps; profile for profiles]"
    ),
]
MatFile = Annotated[
    Path | None,
    typer.Option(
        help="The JSON file that describes the mat. [default: mat.json among the photos, or "
        "the standard mat]"
    ),
]
Bars = Annotated[
    tuple[float, float] | None,
    typer.Option(
        metavar="X Y",
        help="The measured lengths of the x bar and the y bar on the printed mat, in mm.",
    ),
]
Dose = Annotated[
    float | None, typer.Option(help="The mass of each heap in grams, for its density.")
]
FieldSide = Annotated[
    float | None,
    typer.Option(help="Cut each height map into square fields with this side length, in mm."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(help="Measure on the Dask cluster at this address, as tcp://HOST:PORT."),
]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")]


def _day_or_time(typed: str) -> date:
    is_day = len(typed) <= len("2027-01-31")
    try:
        return date.fromisoformat(typed) if is_day else datetime.fromisoformat(typed)
    except ValueError as error:
        raise typer.BadParameter(
            "give a day as 2027-01-31, or a time as 2027-01-31T06:00"
        ) from error


Acquisition = Annotated[
    int | None,
    typer.Option(
        help="The sample's acquisition number. It is needed if several samples have the same id."
    ),
]
OnlyLine = Annotated[str | None, typer.Option(help="Select only the samples of this line.")]
OnlyLot = Annotated[str | None, typer.Option(help="Select only the samples of this lot.")]
OnlyProduct = Annotated[str | None, typer.Option(help="Select only the samples of this product.")]
Since = Annotated[
    date | None,
    typer.Option(
        parser=_day_or_time,
        metavar="TIME",
        help="Select only the samples taken from this local day or time on, such as 2027-01-31 or "
        "2027-01-31T06:00.",
    ),
]
Until = Annotated[
    date | None,
    typer.Option(
        parser=_day_or_time,
        metavar="TIME",
        help="Select only the samples taken up to the end of this local day, or before this time.",
    ),
]


def comma_separated(text: str) -> list[str]:
    """The items of an option that takes a list with commas between."""
    return [item.strip() for item in text.split(",") if item.strip()]


def input_files(inputs: list[Path], *outputs: Path | None) -> list[Path]:
    """Check the outputs, and list the inputs' files without the outputs of an earlier run."""
    targets = check_outputs(inputs, *outputs)
    return [path for path in batch.expanded(inputs) if path.resolve() not in targets]


def check_outputs(inputs: list[Path], *outputs: Path | None) -> set[Path]:
    """Fail before any long work if an output cannot be written. Returns their full paths."""
    sources = {path.resolve() for path in inputs}
    targets: set[Path] = set()
    for output in filter(None, outputs):
        target = output.resolve()
        if target in sources:
            raise InputError(f"{output}: is an input too, and would be overwritten")
        if target in targets:
            raise InputError(f"{output}: is named for two outputs: give each a file of its own")
        if target.is_dir():
            raise InputError(f"{output}: is a folder: give the name of a file")
        if not target.parent.is_dir():
            raise InputError(f"{output}: lies in a folder that does not exist")
        targets.add(target)
    return targets


def named_numbers(option: str, typed: list[str] | None) -> dict[str, float]:
    """Read the values of an option that is given as NAME=NUMBER."""
    numbers = {}
    for each in typed or []:
        name, _, text = (part.strip() for part in each.rpartition("="))
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not name or not math.isfinite(number):
            raise InputError(
                f"{option} {each}: write a name, = and a number with a decimal point and no unit"
            )
        if name in numbers:
            raise InputError(f"{option}: {name} is given twice")
        numbers[name] = number
    return numbers
