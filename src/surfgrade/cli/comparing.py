"""The command that compares groups of files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from surfgrade import api
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.cli.options import Pitch, RecipeName, Unit, check_outputs
from surfgrade.cli.output import Json, aligned, complain, emit, say
from surfgrade.cli.report_options import (
    CustomerReport,
    Instrument,
    Logo,
    Operator,
    Part,
    Summary,
    Title,
    check_report,
    names_in,
)
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.quality import comparison_tables
else:
    comparison_tables = lazy_module("surfgrade.analysis.quality.comparison_tables")


def compare(
    groups: Annotated[
        list[Path],
        typer.Argument(help="A folder, a file or a table of features for each group."),
    ],
    master: Annotated[
        Path | None,
        typer.Option(help="Compare each group with this file, folder or table, and no other."),
    ] = None,
    recipe: RecipeName = None,
    top: Annotated[int, typer.Option(min=1, help="How many features to print for each pair.")] = 10,
    table: Annotated[
        Path | None, typer.Option(help="Write all differences to this file, as .csv or .xlsx.")
    ] = None,
    report: CustomerReport = None,
    title: Title = None,
    logo: Logo = None,
    part: Part = None,
    operator: Operator = None,
    instrument: Instrument = None,
    summary: Summary = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Compare groups of files: which features differ most, and how surely.

    The report also overlays the groups' power spectral densities.
    """
    details = ReportDetails(
        title=title,
        logo=logo,
        part=part,
        operator=operator,
        instrument=instrument,
        summary=names_in(summary),
    )
    check_report(report, details)
    check_outputs([*groups, master] if master else groups, table, report)
    comparison = api.compare(
        groups,
        recipe,
        master=master,
        table=table,
        report=report,
        details=details,
        pitch_um=pitch_um,
        unit=unit,
        progress=True,
    )
    for note in comparison.notes:
        complain(note)
    if as_json:
        for difference in comparison.differences:
            emit(structs.asdict(difference) | {"simulated": comparison.simulated})
        return
    counts = ", ".join(f"{name} (n = {count})" for name, count in comparison.counts.items())
    say(f"Groups: {counts}" + ("; simulated" if comparison.simulated else ""))
    for pair, rows in comparison_tables.largest_differences(comparison, top).items():
        say(f"\n{pair}:\n{aligned(rows)}")
    say(f"\n{comparison_tables.LEGEND}")


COMMANDS = (compare,)
