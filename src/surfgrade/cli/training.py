"""The commands that make a model, and adjust one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.cli.options import (
    FieldSide,
    MatFile,
    Pitch,
    RecipeName,
    Report,
    Scheduler,
    Unit,
    check_outputs,
    comma_separated,
)
from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade import api
    from surfgrade.analysis.grading import advice, methods, summary
    from surfgrade.analysis.grading.model import Model
    from surfgrade.analysis.quality import error_rates
else:
    error_rates = lazy_module("surfgrade.analysis.quality.error_rates")
    api = lazy_module("surfgrade.api")
    advice = lazy_module("surfgrade.analysis.grading.advice")
    methods = lazy_module("surfgrade.analysis.grading.methods")
    summary = lazy_module("surfgrade.analysis.grading.summary")

Gloss = Annotated[
    Path | None,
    typer.Option(
        help="A gloss meter's table. Its readings are added to the sample with the same name."
    ),
]
Details = Annotated[
    bool, typer.Option("--details", help="Also print the confusion chart and the rules.")
]
_MOST_RULES = 40


def train(
    data: Annotated[
        Path,
        typer.Argument(
            help="The training data: a folder with a subfolder for each grade, a table, or a "
            "station.toml."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            help="The model's JSON file. The limits of a model that is already there are kept."
        ),
    ],
    method: Annotated[
        str,
        typer.Option(help="blend, ordinal, linear, squid or svm. auto picks blend or ordinal."),
    ] = "auto",
    recipe: RecipeName = None,
    label: Annotated[
        str | None, typer.Option(help="The table's column that holds the grades.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The table's column that names the specimens.")
    ] = None,
    columns: Annotated[
        str, typer.Option(help="The table's columns to use as features, such as Sq,Sal.")
    ] = "",
    order: Annotated[str, typer.Option(help="The grades in order, such as poor,fair,good.")] = "",
    quantity: Annotated[
        str | None,
        typer.Option(
            help="Train the model to estimate this column or process value, such as moisture, "
            "instead of a grade."
        ),
    ] = None,
    product: Annotated[str | None, typer.Option(help="The product that the model is for.")] = None,
    line: Annotated[
        str | None, typer.Option(help="The station's line whose labelled samples are used.")
    ] = None,
    gloss: Gloss = None,
    own_rig: Annotated[
        bool,
        typer.Option(
            "--own-rig",
            help="For photos: also use fine bands such as WB, and small differences of colour. "
            "Other rigs may then get no grade from the model.",
        ),
    ] = False,
    paper_tables: Annotated[
        bool,
        typer.Option(
            "--paper-tables",
            help="Also validate the model in the way of the powder paper and the coating paper.",
        ),
    ] = False,
    report: Report = None,
    cache: Annotated[
        bool,
        typer.Option(
            help="Keep the measured features in DATA/.surfgrade-cache, so that the next training "
            "is faster."
        ),
    ] = True,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    scheduler: Scheduler = None,
    details: Details = False,
    as_json: Json = False,
) -> None:
    """Train a model on labelled samples, and test it on specimens that it has not seen."""
    check_outputs([data, *filter(None, [gloss])], out, report)
    model = api.train(
        data,
        out,
        method=method,
        recipe=recipe,
        label=label,
        group=group,
        columns=comma_separated(columns),
        order=comma_separated(order),
        quantity=quantity,
        product=product,
        line=line,
        gloss=gloss,
        own_rig=own_rig,
        paper_tables=paper_tables,
        report=report,
        cache=cache,
        field_mm=field_mm,
        pitch_um=pitch_um,
        unit=unit,
        mat=mat,
        scheduler=scheduler,
        progress=True,
    )
    _show(out, model, as_json=as_json, details=details)


def adjust(
    model: Annotated[Path, typer.Argument(help="A model made by `train`.")],
    out: Annotated[
        Path, typer.Option(help="The file for the adjusted model. It may be the model's own file.")
    ],
    thresholds: Annotated[
        str, typer.Option(help="The scores that divide the grades, such as 0.5,1.7,2.5.")
    ] = "",
    pass_from: Annotated[float | None, typer.Option(help="The lowest score that passes.")] = None,
    pass_to: Annotated[float | None, typer.Option(help="The highest score that passes.")] = None,
    accept_guessing: Annotated[
        bool,
        typer.Option(
            "--accept-guessing", help="Let a station use it even if it does not beat guessing."
        ),
    ] = False,
    details: Details = False,
    as_json: Json = False,
) -> None:
    """Move a model's thresholds between grades, or set its limits for passing."""
    try:
        scores = [float(text) for text in comma_separated(thresholds)] or None
    except ValueError as error:
        raise InputError(f"--thresholds {thresholds}: give numbers, such as 0.5,1.7") from error
    adjusted = api.adjust(
        model,
        out,
        thresholds=scores,
        pass_from=pass_from,
        pass_to=pass_to,
        accept_guessing=accept_guessing,
    )
    _show(out, adjusted, as_json=as_json, details=details or bool(thresholds))


def _show(file: Path, model: "Model", *, as_json: bool, details: bool) -> None:
    if as_json:
        emit(_as_json(file, model))
        return
    _say_items(summary.headline(model))
    say(f"\n{file}: {summary.describe_method(model)}")
    _say_items(summary.remarks(model))
    rates = error_rates.error_rates(model)
    if rates:
        say(rates.describe())
    # Those who ask for a paper's method want to compare with the paper's tables.
    if details or model.method in methods.PAPER_METHODS:
        _show_details(model)
    if model.paper_results:
        table = aligned(summary.paper_rows(model))
        say(f"\nas the papers validate, with no regard to specimens\n{table}")


def _show_details(model: "Model") -> None:
    _say_items(summary.details(model))
    if model.grades:
        say("\n" + aligned(summary.confusion_rows(model)))
    if model.method == "squid" and model.separations:
        table = aligned(summary.d_prime_rows(model))
        say(f"\nd′ above the diagonal, and the best feature below\n{table}")
    rules = model.rules()
    say("\n" + "\n".join(rules[:_MOST_RULES]))
    if len(rules) > _MOST_RULES:
        say(f"and {len(rules) - _MOST_RULES} lines more: see --report")


def _say_items(items: "list[summary.Item]") -> None:
    for title, text in items:
        say(f"{title} {text}")


def _as_json(file: Path, model: "Model") -> dict[str, object]:
    validation = model.validation
    return {
        **structs.asdict(validation),
        "chance": validation.chance,
        "beats_guessing": validation.beats_guessing,
        "more_specimens": advice.more_specimens(model),
        "doubt": model.doubt,
        "order_contradicted": model.order_contradicted,
        "sensitivity": validation.sensitivity,
        "specificity": validation.specificity,
        "method": model.method,
        "grades": model.grades,
        "quantity": model.quantity,
        "product": model.product,
        "left_out": model.left_out,
        "limits": model.limits,
        "error_rates": error_rates.error_rates(model),
        "simulated": model.simulated,
        "separations": model.separations,
        "paper_results": model.paper_results,
        "file": str(file),
        "model": model.digest,
        "rules": model.rules(),
        "features": model.classifier.features,
        "candidates": model.envelope.features,
        "thresholds": model.scale.thresholds if model.scale else None,
    }
