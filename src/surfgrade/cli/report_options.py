"""The options that fill in the head and the summary of a report."""

from pathlib import Path
from typing import Annotated

import typer

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.report.details import ReportDetails

CustomerReport = Annotated[
    Path | None, typer.Option(help="Write a report to this file, as .html or .pdf.")
]
UnitTable = Annotated[
    Path | None,
    typer.Option(help="Write a table with units in its headings to this file, as .csv or .xlsx."),
]
Title = Annotated[str | None, typer.Option(help="The report's title.")]
Logo = Annotated[Path | None, typer.Option(help="A PNG or JPEG picture for the report's head.")]
Part = Annotated[str | None, typer.Option(help="The part that was measured, for the report.")]
Operator = Annotated[str | None, typer.Option(help="Who measured, for the report.")]
Instrument = Annotated[str | None, typer.Option(help="The instrument, for the report.")]
Summary = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="The features in the report's summary, such as WB.Sq,Sa. A parameter without a band "
        "stands for all bands. Features with limits are always shown.",
    ),
]


def names_in(text: str | None) -> tuple[str, ...]:
    """Split a list of names at its commas and spaces."""
    return tuple((text or "").replace(",", " ").split())


def check_report(report: Path | None, details: ReportDetails) -> None:
    """Fail before any long work if the report could not be written as it is asked for."""
    outputs.CUSTOMER_REPORT.check(report)
    if report is None and details != ReportDetails():
        raise InputError(
            "a title, logo, part, operator, instrument or summary needs a report: add --report FILE"
        )
    details.logo_png()
