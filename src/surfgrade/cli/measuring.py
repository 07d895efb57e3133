"""The commands that read, measure and stitch files."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from surfgrade.cli.options import (
    FieldSide,
    Inputs,
    MatFile,
    Pitch,
    RecipeName,
    Report,
    Scheduler,
    Unit,
    input_files,
)
from surfgrade.cli.output import Json, emit, exit_status, feature_table, field_map, say, show_each
from surfgrade.cli.photos import mat, reconstruct


def info(inputs: Inputs, pitch_um: Pitch = None, unit: Unit = None, as_json: Json = False) -> None:
    """Say what each file holds."""
    from surfgrade import api
    from surfgrade.analysis.batch import for_each

    def describe(same_file: list[dict[str, Any]]) -> None:
        facts = same_file[0]
        if facts["kind"] == "mesh":
            text = f"mesh, {facts['triangles']} triangles" + ", no scale" * (not facts["unit_mm"])
        else:
            pitch = facts["pitch_um"] and "pitch {:.6g} × {:.6g} µm".format(*facts["pitch_um"])
            text = "height map, {} × {} points, ".format(*facts["shape"])
            text += f"{pitch or 'no pitch'}, {facts['valid_fraction']:.1%} measured"
        say(f"{facts['file']}: {text}{', simulated' * facts['simulated']}")

    paths = input_files(inputs)
    results = for_each(lambda path, _: api.info(path, pitch_um=pitch_um, unit=unit), paths)
    raise typer.Exit(exit_status(show_each(results, None if as_json else describe)))


def measure(
    inputs: Inputs,
    recipe: RecipeName = None,
    csv: Annotated[Path | None, typer.Option(help="Write one row per input here.")] = None,
    report: Report = None,
    psd: Annotated[Path | None, typer.Option(help="Write each map's PSD here, as CSV.")] = None,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compute the features of height maps, meshes and photo folders."""
    from surfgrade import api
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.tables.features import write_measurements, write_spectra
    from surfgrade.api.measurer import Figures

    def describe(same_file: list[Measurement]) -> None:
        first = same_file[0]
        if csv or report or psd:
            return
        if first.field:
            name = next(name for name in first.features if name.endswith(".Sq"))
            say(f"{first.file}: {name} in µm, in fields of {field_mm:g} mm")
            say(field_map([(each.field, each.features.get(name)) for each in same_file]))
            return
        notes = f"recipe {first.recipe}, {first.valid_fraction:.1%} measured"
        say(f"{first.file} ({notes}{', simulated' * first.simulated})")
        say(feature_table(first.features) + f"\nnote: {first.reason}" * bool(first.reason) + "\n")

    paths = input_files(inputs, csv, report, psd)
    figures = Figures.of(paths, pictures=bool(report), spectra=bool(psd))
    found = api.measure_all(
        paths,
        recipe,
        field_mm=field_mm,
        pitch_um=pitch_um,
        unit=unit,
        mat=mat,
        scheduler=scheduler,
        figures=figures,
        progress=True,
    )
    results = show_each(found, None if as_json else describe)
    measured = [result for result in results if isinstance(result, Measurement)]
    files = {each.file: None for each in measured}
    if csv and measured:
        write_measurements(csv, measured)
    if psd and measured:
        spectra = figures.spectra
        write_spectra(psd, {file: spectra[file] for file in files if file in spectra})
    if report and measured:
        api.report(results, report, recipe, figures=figures)
    if (written := [str(path) for path in (csv, psd, report) if path]) and measured and not as_json:
        say(f"{len(files)} of {len(paths)} files measured; wrote {', '.join(written)}")
    raise typer.Exit(exit_status(results))


def stitch(
    fields: Inputs,
    out: Annotated[Path, typer.Option(help="The stitched map: .x3p, .sdf or .datx.")],
    positions: Annotated[
        Path | None, typer.Option(help="A table of file, x_mm, y_mm, if the files store none.")
    ] = None,
    stage_axes: Annotated[
        Literal["+x+y", "+x-y", "-x+y", "-x-y"] | None,
        typer.Option(
            help="How the stage runs against columns and rows. Lets fields whose texture matches "
            "nothing be placed by the stage alone. [default: found from the overlaps]"
        ),
    ] = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Join overlapping fields into one height map."""
    from surfgrade import api

    paths = [
        p for p in input_files(fields, out) if not positions or p.resolve() != positions.resolve()
    ]
    made = api.stitch(
        paths,
        out,
        positions=positions,
        stage_axes=stage_axes,
        pitch_um=pitch_um,
        unit=unit,
        progress=True,
    )
    surface = made.surface
    if as_json:
        facts = {"shape": surface.heights_um.shape, "pitch_um": surface.pitch_um}
        details = ("positions_px", "stage_axes", "seam_rms_um", "unmatched")
        emit(
            {"file": str(out), **facts, "valid_fraction": surface.valid_fraction}
            | {name: getattr(made, name) for name in details}
        )
        return
    rows, columns = surface.heights_um.shape
    say(
        f"{out}: {len(paths)} fields, {rows} × {columns} points, {surface.valid_fraction:.1%} "
        f"measured; overlaps differ by {made.seam_rms_um * 1e3:.3g} nm RMS"
        + f"\nplaced by the stage alone: {', '.join(made.unmatched)}"
        * bool(made.unmatched)
    )


def convert(
    source: Annotated[Path, typer.Argument(help="Any file that `info` reads.")],
    out: Annotated[Path, typer.Option(help=".x3p, .sdf or .datx; for a mesh, .ply.")],
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Write a surface in another format."""
    from surfgrade import api

    input_files([source], out)
    api.write(out, api.read(source, pitch_um=pitch_um, unit=unit))
    info([out], as_json=as_json)


COMMANDS = (info, measure, stitch, convert, mat, reconstruct)
