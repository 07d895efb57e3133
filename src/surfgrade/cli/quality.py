"""The commands of quality control: limits from good samples, gauge studies and control charts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from surfgrade.analysis.errors import InputError
from surfgrade.cli.options import (
    MatFile,
    OnlyLine,
    OnlyLot,
    OnlyProduct,
    Pitch,
    RecipeName,
    Report,
    Since,
    Unit,
    Until,
    check_outputs,
    comma_separated,
)
from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade import api
    from surfgrade.analysis.quality import summaries
else:
    api = lazy_module("surfgrade.api")
    summaries = lazy_module("surfgrade.analysis.quality.summaries")

Source = Annotated[
    Path, typer.Argument(help="A table, or a station.toml for the samples of that station.")
]
Value = Annotated[str, typer.Option(help="The column of the values, such as WB.Sq or score.")]
Tolerance = Annotated[
    float | None, typer.Option(help="The product's upper limit less its lower limit.")
]
Sigmas = Annotated[float, typer.Option(help="The gauge's spread, in standard deviations.")]
Artefact = Annotated[
    str | None, typer.Option(help="Select the checks of this reference, in place of products.")
]


def propose(
    good: Annotated[
        list[Path],
        typer.Argument(help="The good samples: files or folders, a table, or a station.toml."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="Write the limits to this new TOML file.")
    ] = None,
    features: Annotated[
        str,
        typer.Option(help="The features to limit, with commas between. [default: the usual ones]"),
    ] = "",
    false_reject_rate: Annotated[
        float, typer.Option(help="The share of good samples that may fail, over all the limits.")
    ] = 0.01,
    ends: Annotated[
        Literal["both", "max", "min"],
        typer.Option(help="Which ends to limit. With both, a count gets only a max."),
    ] = "both",
    recipe: RecipeName = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    as_json: Json = False,
) -> None:
    """Propose limits for `grade --spec` from ten or more good samples."""
    check_outputs(good, out)
    proposal = api.propose(
        good,
        out,
        features=comma_separated(features),
        false_reject_rate=false_reject_rate,
        ends=ends,
        recipe=recipe,
        pitch_um=pitch_um,
        unit=unit,
        mat=mat,
        only=api.SampleSelection(line=line, product=product, lot=lot, since=since, until=until),
        progress=True,
    )
    if as_json:
        emit(proposal)
    else:
        _show(summaries.of_proposal(proposal))


def gauge(
    source: Source,
    part: Annotated[
        str | None,
        typer.Option(help="The column of the parts. [default: part; at a station, sample_id]"),
    ] = None,
    operator: Annotated[
        str | None,
        typer.Option(
            help="The column of the operators, or none if there was only one. "
            "[default: operator; at a station, none]"
        ),
    ] = None,
    value: Value = "value",
    tolerance: Tolerance = None,
    sigmas: Sigmas = 6,
    pool_above_p: Annotated[
        float, typer.Option(help="Pool the interaction with repeatability if its p is above this.")
    ] = 0.05,
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Find a gauge's repeatability and reproducibility (R&R) by ANOVA.

    The table has a row for each reading. Every operator measures every part equally often.
    """
    check_outputs([source], report)
    study = api.gauge(
        source,
        value=value,
        part=part,
        operator=operator,
        tolerance=tolerance,
        sigmas=sigmas,
        pool_above_p=pool_above_p,
        only=api.SampleSelection(line=line, product=product, lot=lot, since=since, until=until),
        report=report,
        show=None if as_json else _show,
    )
    if as_json:
        emit(study)


def type1(
    source: Source,
    value: Value = "value",
    reference: Annotated[float | None, typer.Option(help="The part's true value.")] = None,
    tolerance: Tolerance = None,
    tolerance_pct: Annotated[
        float, typer.Option(help="The percentage of the tolerance that the gauge may take.")
    ] = 20,
    sigmas: Sigmas = 6,
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    artefact: Artefact = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Find a gauge's scatter, bias, Cg and Cgk from repeated readings of one part."""
    check_outputs([source], report)
    study = api.type1(
        source,
        value=value,
        reference=reference,
        tolerance=tolerance,
        tolerance_pct=tolerance_pct,
        sigmas=sigmas,
        only=api.SampleSelection(
            line=line, product=product, lot=lot, since=since, until=until, artefact=artefact
        ),
        report=report,
        show=None if as_json else _show,
    )
    if as_json:
        emit(study)


def agreement(
    source: Source,
    raters: Annotated[
        str,
        typer.Option(
            help="The raters' columns, with commas between, if each row is a part. "
            "[default at a station: panel_grade,grade]"
        ),
    ] = "",
    part: Annotated[str, typer.Option(help="The column of the parts.")] = "part",
    operator: Annotated[str, typer.Option(help="The column of the raters.")] = "operator",
    rating: Annotated[str, typer.Option(help="The column of the grades given.")] = "rating",
    reference: Annotated[
        str | None,
        typer.Option(help="The column of the true grades. [default: reference, if there is one]"),
    ] = None,
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Find how well people and the machine agree on grades, by Cohen's and Fleiss's kappa.

    The table has a row for each rating or, with --raters, a row for each part.
    """
    check_outputs([source], report)
    study = api.agreement(
        source,
        raters=comma_separated(raters),
        part=part,
        operator=operator,
        rating=rating,
        reference=reference,
        only=api.SampleSelection(line=line, product=product, lot=lot, since=since, until=until),
        report=report,
        show=None if as_json else _show,
    )
    if as_json:
        emit(study)


def capability(
    source: Source,
    value: Value = "value",
    lower: Annotated[float | None, typer.Option("--min", help="The lower limit (LSL).")] = None,
    upper: Annotated[float | None, typer.Option("--max", help="The upper limit (USL).")] = None,
    spec: Annotated[Path | None, typer.Option(help="Take the limits from this TOML file.")] = None,
    subgroup: Annotated[
        str | None, typer.Option(help="The column that names each value's subgroup, such as lot.")
    ] = None,
    within: Annotated[
        Literal["range", "sd", "moving-range"] | None,
        typer.Option(
            help="How the short-term scatter is found. [default: range with --subgroup, and "
            "otherwise moving-range]"
        ),
    ] = None,
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Find how well a process fits its limits: Cp, Cpk, Pp and Ppk."""
    check_outputs([source], report)
    study = api.capability(
        source,
        value=value,
        lower=lower,
        upper=upper,
        spec=spec,
        subgroup=subgroup,
        within=within,
        only=api.SampleSelection(line=line, product=product, lot=lot, since=since, until=until),
        report=report,
        show=None if as_json else _show,
    )
    if as_json:
        emit(study)


def chart(
    source: Source,
    value: Value = "value",
    baseline: Annotated[
        str | None,
        typer.Option(
            help="Find the limits from this many first points, or from the rows that have 1 in "
            "this column. [default: all points]"
        ),
    ] = None,
    centre: Annotated[float | None, typer.Option(help="The process's known mean.")] = None,
    sigma: Annotated[
        float | None, typer.Option(help="The process's known standard deviation.")
    ] = None,
    rules: Annotated[str, typer.Option(help="Which of Nelson's rules to try.")] = "1,2,3,4,5,6,7,8",
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    artefact: Artefact = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Make a control chart of individuals and moving ranges (I-MR), with Nelson's rules."""
    check_outputs([source], report)
    numbers = comma_separated(rules)
    if not numbers or not all(number.isdecimal() for number in numbers):
        raise InputError(f"--rules {rules}: give numbers from 1 to 8, such as 1,2,5")
    study = api.chart(
        source,
        value=value,
        baseline=int(baseline) if baseline and baseline.isdecimal() else baseline,
        centre=centre,
        sigma=sigma,
        rules=[int(number) for number in numbers],
        only=api.SampleSelection(
            line=line, product=product, lot=lot, since=since, until=until, artefact=artefact
        ),
        report=report,
        show=None if as_json else _show,
    )
    if as_json:
        emit(study)


def correlate(
    source: Source,
    x: Annotated[str, typer.Option(help="The column along the bottom, such as process.moisture.")],
    y: Annotated[str, typer.Option(help="The column up the side, such as normals.angle_p75.")],
    line: OnlyLine = None,
    product: OnlyProduct = None,
    lot: OnlyLot = None,
    since: Since = None,
    until: Until = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Chart a feature against a process value, or any column against another, and fit a line."""
    check_outputs([source], report)
    only = api.SampleSelection(line=line, product=product, lot=lot, since=since, until=until)
    study = api.correlate(
        source, x=x, y=y, only=only, report=report, show=None if as_json else _show
    )
    if as_json:
        emit(study)


def _show(summary: "summaries.Summary") -> None:
    say(f"{summary.title}\n{summary.conclusion}")
    for grid in summary.grids:
        say(f"\n{grid.caption}\n{aligned(grid.rows)}")
    if summary.notes:
        say("\n" + "\n".join(summary.notes))


COMMANDS = (propose, gauge, type1, agreement, capability, chart, correlate)
