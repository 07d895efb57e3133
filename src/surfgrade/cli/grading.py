"""The command that grades files by a model."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.analysis import outputs
from surfgrade.analysis.grading.wording import listed
from surfgrade.cli.history import label, regrade, retry
from surfgrade.cli.options import (
    Bars,
    Dose,
    FieldSide,
    Inputs,
    MatFile,
    Pitch,
    Report,
    Scheduler,
    Unit,
    input_files,
)
from surfgrade.cli.output import Json, exit_status, field_map, outcome, say, show_each
from surfgrade.cli.training import Gloss, adjust, train
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade import api
    from surfgrade.analysis.grading import model as models
    from surfgrade.analysis.grading import stitch
    from surfgrade.analysis.grading import verdict as verdicts
    from surfgrade.api import measurer
else:
    api = lazy_module("surfgrade.api")
    measurer = lazy_module("surfgrade.api.measurer")
    models = lazy_module("surfgrade.analysis.grading.model")
    stitch = lazy_module("surfgrade.analysis.grading.stitch")
    verdicts = lazy_module("surfgrade.analysis.grading.verdict")


def grade(
    inputs: Inputs,
    model: Annotated[Path, typer.Option(help="A model made by `train`.")],
    product: Annotated[str | None, typer.Option(help="The samples' product.")] = None,
    gloss: Gloss = None,
    report: Report = None,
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
    """Grade files, the fields of a stitch, or the rows of a table."""
    outputs.REPORT.check(report)
    loaded = models.load_model(model)
    paths = input_files(inputs, report)
    figures = measurer.Figures.of(paths, pictures=bool(report))
    found = api.grade_all(
        paths,
        loaded,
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
    describe = partial(_describe, quantity=loaded.quantity, explain=explain)
    results = show_each(found, None if as_json else describe)
    if report:
        api.report(results, report, loaded.recipe, figures=figures)
    raise typer.Exit(exit_status(results))


def _describe(same_file: "list[models.Verdict]", *, quantity: str | None, explain: bool) -> None:
    """Print one verdict, or the verdicts on all fields of one map."""
    first = same_file[0]
    name = f"{first.file} (simulated)" if first.simulated else first.file
    if not first.field:
        say(f"{name}: {_in_words(first, quantity)}")
        if explain and first.explanation:
            say(f"  {first.explanation}")
        return
    say(f"{name}: {quantity or 'grades'} in fields of {first.field.side_mm:g} mm")
    say(field_map([(each.field, _cell(each, quantity)) for each in same_file]))
    for each in same_file:
        if each.field and _has_complaint(each):
            say(f"row {each.field.row}, column {each.field.column}: {each.reason}")
    whole = stitch.verdict_of_fields(same_file)
    say(f"all fields together: {_in_words(whole, quantity)}")
    if explain and whole.explanation:
        say(f"  In the field of median score: {whole.explanation}")


def _cell(verdict: "models.Verdict", quantity: str | None) -> str:
    text = verdict.grade or "-"
    if quantity and verdict.score is not None:
        text = f"{verdict.score:.4g}"
    return f"{text} FAIL" if verdict.passed is False else text


def _has_complaint(verdict: "models.Verdict") -> bool:
    return bool(verdict.reason) and verdict.reason_code != verdicts.ReasonCode.QUANTITY


def _in_words(verdict: "models.Verdict", quantity: str | None) -> str:
    text = outcome(verdict.grade, verdict.confidence, verdict.reason)
    if verdict.score is not None:
        text = (
            f"{quantity} {verdict.score:.4g}" if quantity else f"{text}, score {verdict.score:.2f}"
        )
    if verdict.passed is not None:
        text += ", pass" if verdict.passed else ", FAIL"
    if verdict.score is not None and _has_complaint(verdict):
        text += f"; no pass: {verdict.reason}"
    if len(verdict.possible_grades) > 1:
        text += f"; could be {listed(verdict.possible_grades, 'or')}"
    return text


COMMANDS = (train, adjust, grade, label, regrade, retry)
