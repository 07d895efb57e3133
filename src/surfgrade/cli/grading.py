"""The commands that train a model, and grade files by it."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec import structs

from surfgrade.cli.options import (
    FieldSide,
    Inputs,
    MatFile,
    Pitch,
    RecipeName,
    Report,
    Unit,
    input_files,
)
from surfgrade.cli.output import (
    Json,
    aligned,
    emit,
    exit_status,
    field_map,
    outcome,
    say,
    show_each,
)


def train(
    data: Annotated[Path, typer.Argument(help="A folder with a subfolder per grade, or a table.")],
    out: Annotated[Path, typer.Option(help="Where the model goes, as JSON.")],
    method: Annotated[
        Literal["auto", "squid", "svm"],
        typer.Option(help="squid: d′ and a tree. svm: PCA and a cubic SVM. auto: the better one."),
    ] = "auto",
    recipe: RecipeName = None,
    label: Annotated[str | None, typer.Option(help="A table's column of grades.")] = None,
    group: Annotated[str | None, typer.Option(help="A table's column of specimens.")] = None,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    as_json: Json = False,
) -> None:
    """Make a model from graded samples, and say how well it does on samples left out."""
    from surfgrade import api

    input_files([data], out)
    model = api.train(
        data,
        out,
        method=method,
        recipe=recipe,
        label=label,
        group=group,
        field_mm=field_mm,
        pitch_um=pitch_um,
        unit=unit,
        mat=mat,
        progress=True,
    )
    checked, features = model.validation, model.classifier.features
    if as_json:
        summary = {"file": str(out), "method": model.method, "features": features}
        summary |= {"grades": model.grades, "candidates": model.envelope.features}
        emit(
            structs.asdict(checked)
            | summary
            | {"simulated": model.simulated, "model": model.digest}
        )
        return
    say(f"{out}: {model.method} on {', '.join(features)}")
    say(
        f"accuracy {checked.accuracy:.1%} in {checked.folds}-fold cross-validation of "
        f"{checked.samples} {'simulated ' * model.simulated}samples "
        f"from {checked.specimens} specimens"
        + (f"\nnote: {checked.caveat}" if checked.caveat else "")
    )
    rows = [[name, *row] for name, row in zip(model.grades, checked.confusion, strict=True)]
    say(aligned([["true \\ given", *model.grades], *rows]))


def grade(
    inputs: Inputs,
    model: Annotated[Path, typer.Option(help="A model made by `train`.")],
    report: Report = None,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    as_json: Json = False,
) -> None:
    """Grade files, the fields of a stitch, or the rows of a table."""
    from surfgrade import api
    from surfgrade.analysis.grading.model import Verdict, load_model

    def describe(same_file: list[Verdict]) -> None:
        first = same_file[0]
        name = first.file + " (simulated)" * first.simulated
        if not first.field:
            say(f"{name}: {outcome(first.grade, first.confidence, first.reason)}")
            return
        say(f"{name}: grades in fields of {first.field.side_mm:g} mm")
        say(field_map([(each.field, each.grade) for each in same_file]))
        for each in same_file:
            if each.field and each.reason:
                say(f"row {each.field.row}, column {each.field.column}: {each.reason}")

    loaded, paths = load_model(model), input_files(inputs, report)
    found = api.grade_all(
        paths, loaded, field_mm=field_mm, pitch_um=pitch_um, unit=unit, mat=mat, progress=True
    )
    results = show_each(found, None if as_json else describe)
    if report:
        api.report(results, report, loaded.recipe, pitch_um=pitch_um, unit=unit, progress=True)
    raise typer.Exit(exit_status(results))


COMMANDS = (train, grade)
