"""The command that grades files by a model, by limits or by both."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.wording import listed
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.cli.history import label, regrade, retry
from surfgrade.cli.options import (
    Bars,
    Dose,
    FieldSide,
    Inputs,
    MatFile,
    Pitch,
    RecipeName,
    Scheduler,
    Unit,
    check_outputs,
    input_files,
)
from surfgrade.cli.output import Json, exit_status, field_map, outcome, say, show_each
from surfgrade.cli.report_options import (
    CustomerReport,
    Instrument,
    Logo,
    Operator,
    Part,
    Summary,
    Title,
    UnitTable,
    check_report,
    names_in,
)
from surfgrade.cli.training import Gloss, adjust, train
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade import api
    from surfgrade.analysis.grading import verdict as verdicts
    from surfgrade.analysis.quality import error_rates, feature_names, verdict_table
    from surfgrade.analysis.quality.criteria import Criteria, SpecVerdict
    from surfgrade.api import grading, measurer
else:
    api = lazy_module("surfgrade.api")
    error_rates = lazy_module("surfgrade.analysis.quality.error_rates")
    feature_names = lazy_module("surfgrade.analysis.quality.feature_names")
    grading = lazy_module("surfgrade.api.grading")
    measurer = lazy_module("surfgrade.api.measurer")
    verdict_table = lazy_module("surfgrade.analysis.quality.verdict_table")
    verdicts = lazy_module("surfgrade.analysis.grading.verdict")

_PASS_WORDS = {True: "pass", False: "FAIL", None: "no verdict"}


def grade(
    inputs: Inputs,
    model: Annotated[Path | None, typer.Option(help="A model made by `train`.")] = None,
    spec: Annotated[
        Path | None, typer.Option(help="A TOML file with limits on features or on the score.")
    ] = None,
    recipe: RecipeName = None,
    product: Annotated[str | None, typer.Option(help="The samples' product.")] = None,
    gloss: Gloss = None,
    csv: Annotated[Path | None, typer.Option(help="Write a table of the verdicts here.")] = None,
    table: UnitTable = None,
    report: CustomerReport = None,
    title: Title = None,
    logo: Logo = None,
    part: Part = None,
    operator: Operator = None,
    instrument: Instrument = None,
    summary: Summary = None,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    bars_mm: Bars = None,
    dose_g: Dose = None,
    scheduler: Scheduler = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also say which features decided each result.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Grade files, the fields of a stitch, or the rows of a table.

    Give a model, limits or both. A sample passes only if it meets every limit.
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
    outputs.TABLE.check(table)
    outputs.TABLE.check(csv)
    check_outputs([path for path in (model, spec) if path], report, csv, table)
    criteria = grading.criteria_of(model, spec)
    chosen = grading.recipe_for(criteria, recipe)
    if details.summary:
        of_model = criteria.model.features_read if criteria.model else []
        details.chosen_from([*feature_names.features_of_any(chosen), *of_model, *criteria.limits])
    paths = input_files(inputs, report, csv, table)
    figures = measurer.Figures.of(paths, pictures=bool(report))
    found = api.grade_all(
        paths,
        criteria.model,
        spec=criteria.spec,
        recipe=recipe,
        product=product,
        gloss=gloss,
        field_mm=field_mm,
        pitch_um=pitch_um,
        unit=unit,
        mat=mat,
        bars_mm=bars_mm,
        dose_g=dose_g,
        scheduler=scheduler,
        figures=figures,
        progress=True,
    )
    rates = error_rates.error_rates(criteria.model)
    if rates and "score" in criteria.spec.limits and not as_json:
        say(rates.describe())
    describe = partial(_describe, criteria=criteria, explain=explain)
    results = show_each(found, None if as_json else describe)
    judged = [result for result in results if not isinstance(result, InputError)]
    if csv and judged:
        verdict_table.write_verdicts(csv, judged)
    if table and judged:
        verdict_table.write_verdicts(table, judged, with_units=True)
    if report:
        api.report(results, report, chosen, figures=figures, criteria=criteria, details=details)
    raise typer.Exit(exit_status(results))


def _describe(same_file: "list[SpecVerdict]", *, criteria: "Criteria", explain: bool) -> None:
    """Print one verdict, or the verdicts on all fields of one map."""
    first = same_file[0]
    name = f"{first.file} (simulated)" if first.simulated else first.file
    if not first.field:
        say(f"{name}: {_in_words(first, criteria)}")
        if first.caution:
            say(f"  caution: {first.caution}")
        if explain and first.explanation:
            say(f"  {first.explanation}")
        return
    shown = (criteria.model.quantity or "grades") if criteria.model else "verdicts"
    say(f"{name}: {shown} in fields of {first.field.side_mm:g} mm")
    say(field_map([(each.field, _cell(each, criteria)) for each in same_file]))
    for each in same_file:
        complaint = each.why or _complaint(each)
        if each.field and complaint:
            say(f"row {each.field.row}, column {each.field.column}: {complaint}")
    whole = criteria.judge_fields(same_file)
    say(f"all fields together: {_in_words(whole, criteria)}")
    if explain and whole.explanation:
        say(f"  In the field of median score: {whole.explanation}")


def _cell(verdict: "SpecVerdict", criteria: "Criteria") -> str:
    if not criteria.model:
        return "-" if verdict.passed is None else _PASS_WORDS[verdict.passed]
    text = verdict.grade or "-"
    if criteria.model.quantity and verdict.score is not None:
        text = f"{verdict.score:.4g}"
    return f"{text} FAIL" if verdict.passed is False else text


def _complaint(verdict: "SpecVerdict") -> str | None:
    return None if verdict.reason_code == verdicts.ReasonCode.QUANTITY else verdict.reason


def _in_words(verdict: "SpecVerdict", criteria: "Criteria") -> str:
    if not criteria.model:
        word = _PASS_WORDS[verdict.passed]
        return f"{word}: {verdict.why}" if verdict.why else word
    quantity = criteria.model.quantity
    text = outcome(verdict.grade, verdict.confidence, verdict.reason)
    if verdict.score is not None:
        text = (
            f"{quantity} {verdict.score:.4g}" if quantity else f"{text}, score {verdict.score:.2f}"
        )
    if verdict.passed is not None:
        text += f", {_PASS_WORDS[verdict.passed]}"
    if verdict.why and verdict.why != verdict.reason:
        text += f": {verdict.why}"
    if verdict.score is not None and _complaint(verdict):
        text += f"; no pass: {verdict.reason}"
    if len(verdict.possible_grades) > 1:
        text += f"; could be {listed(verdict.possible_grades, 'or')}"
    return text


COMMANDS = (train, adjust, grade, label, regrade, retry)
