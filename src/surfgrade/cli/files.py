"""The commands that work on files, with no station."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from surfgrade.analysis.errors import InputError
from surfgrade.cli.output import Json, aligned, complain, emit, feature_table, outcome, say

T = TypeVar("T")
Inputs = Annotated[list[Path], typer.Argument(help="Files, or folders of them.", readable=False)]
Pitch = Annotated[float | None, typer.Option(help="Pixel pitch, for files that store none.")]
Unit = Annotated[
    str | None,
    typer.Option(help="nm, um, mm, cm, m or in, for meshes and bare heights, which state none."),
]
RecipeName = Annotated[
    str | None,
    typer.Option(
        help="coating, powder, raw or a TOML file. [default: coating; powder for meshes]",
    ),
]


def info(inputs: Inputs, pitch_um: Pitch = None, unit: Unit = None, as_json: Json = False) -> None:
    """Say what each file holds."""
    from surfgrade import api
    from surfgrade.analysis.batch import expanded, for_each

    def describe(facts: dict[str, Any]) -> str:
        if facts["kind"] == "mesh":
            text = f"mesh, {facts['triangles']} triangles" + ", no scale" * (not facts["unit_mm"])
        else:
            pitch = facts["pitch_um"] and "pitch {:.6g} × {:.6g} µm".format(*facts["pitch_um"])
            text = "height map, {} × {} points, ".format(*facts["shape"])
            text += f"{pitch or 'no pitch'}, {facts['valid_fraction']:.1%} measured"
        return f"{facts['file']}: {text}{', simulated' * facts['simulated']}"

    paths = expanded(inputs)
    results = for_each(lambda path, _: api.info(path, pitch_um=pitch_um, unit=unit), paths)
    raise typer.Exit(_report(results, emit if as_json else lambda facts: say(describe(facts))))


def measure(
    inputs: Inputs,
    recipe: RecipeName = None,
    csv: Annotated[Path | None, typer.Option(help="Write one row per input here.")] = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Compute the features of height maps and meshes."""
    from surfgrade import api
    from surfgrade.analysis.batch import expanded
    from surfgrade.analysis.feature_tables import write_measurements
    from surfgrade.analysis.measurement import Measurement

    paths = _apart_from(inputs, expanded(inputs), csv)
    measured: list[Measurement] = []

    def show(result: Measurement) -> None:
        measured.extend([result] if csv else [])
        if as_json:
            emit(result)
        elif not csv:
            notes = f"recipe {result.recipe}, {result.valid_fraction:.1%} measured"
            say(f"{result.file} ({notes}{', simulated' * result.simulated})")
            say(
                feature_table(result.features)
                + f"\nnote: {result.reason}" * bool(result.reason)
                + "\n"
            )

    status = _report(
        api.measure_all(paths, recipe, pitch_um=pitch_um, unit=unit, progress=True), show
    )
    if csv and measured:
        write_measurements(csv, measured)
        if not as_json:
            say(f"{len(measured)} of {len(paths)} files measured, in {csv}")
    raise typer.Exit(status)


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
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Make a model from graded samples, and say how well it does on samples left out."""
    from msgspec import structs

    from surfgrade import api

    _apart_from([data], [], out)
    model = api.train(
        data,
        out,
        method=method,
        recipe=recipe,
        label=label,
        group=group,
        pitch_um=pitch_um,
        unit=unit,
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
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Grade files, or the rows of a table."""
    from surfgrade import api
    from surfgrade.analysis.grading.model import Verdict

    def show(verdict: Verdict) -> None:
        result = outcome(verdict.grade, verdict.confidence, verdict.reason)
        say(f"{verdict.file}: {result}{', simulated' * verdict.simulated}")

    verdicts = api.grade_all(inputs, model, pitch_um=pitch_um, unit=unit, progress=True)
    raise typer.Exit(_report(verdicts, emit if as_json else show))


def _report(results: Iterable[T | InputError], show: Callable[[T], None]) -> int:
    """Returns the exit status."""
    status = 0
    for result in results:
        if isinstance(result, InputError):
            complain(result)
            status = 1
        else:
            show(result)
    return status


def _apart_from(named: list[Path], found: list[Path], *outputs: Path | None) -> list[Path]:
    """The files found, less an earlier run's outputs. Fails before long work if one cannot be."""
    targets = {output.resolve(): output for output in outputs if output}
    for place, output in targets.items():
        if place in (path.resolve() for path in named):
            raise InputError(f"{output}: is an input too, and would be overwritten")
        if not place.parent.is_dir() or place.is_dir():
            raise InputError(f"{output}: is a folder, or lies in one that does not exist")
    return [path for path in found if path.resolve() not in targets]


COMMANDS = (info, measure, train, grade)
