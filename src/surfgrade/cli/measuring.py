"""The commands that read, measure and stitch files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec import structs

from surfgrade import api
from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import PARAMETER_UNITS, UNCERTAINTY_NOTE, field_map_features
from surfgrade.analysis.report.details import ReportDetails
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
from surfgrade.cli.output import Json, emit, exit_status, feature_table, field_map, say, show_each
from surfgrade.cli.photos import UNMEASURED_NOTE, mat, reconstruct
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
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis import batch
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.quality import feature_names
    from surfgrade.analysis.stitching import Stitch
    from surfgrade.api import measurer, measuring
else:
    batch = lazy_module("surfgrade.analysis.batch")
    feature_names = lazy_module("surfgrade.analysis.quality.feature_names")
    measurer = lazy_module("surfgrade.api.measurer")
    measuring = lazy_module("surfgrade.api.measuring")


def info(inputs: Inputs, pitch_um: Pitch = None, unit: Unit = None, as_json: Json = False) -> None:
    """Say what each file holds."""

    def facts_of(path: Path, threads: int) -> dict[str, object]:
        return api.info(path, pitch_um=pitch_um, unit=unit)

    found = batch.for_each(facts_of, input_files(inputs))
    results = show_each(found, None if as_json else _describe_file)
    raise typer.Exit(exit_status(results))


def _describe_file(same_file: list[dict[str, Any]]) -> None:
    facts = same_file[0]
    if facts["kind"] == "mesh":
        parts = ["mesh", f"{facts['triangles']} triangles"]
        if not facts["unit_mm"]:
            parts.append("no scale")
    else:
        pitch_um = facts["pitch_um"]
        steps = " × ".join(f"{step:.6g}" for step in pitch_um or ())
        parts = [
            "profile" if facts["kind"] == "profile" else "height map",
            " × ".join(map(str, facts["shape"])) + " points",
            f"pitch {steps} µm" if steps else "no pitch",
            f"{facts['valid_fraction']:.1%} measured",
        ]
        if facts["channel"]:
            parts.append(f"channel {facts['channel']!r}")
    if facts["simulated"]:
        parts.append("simulated")
    say(f"{facts['file']}: {', '.join(parts)}")


def measure(
    inputs: Inputs,
    recipe: RecipeName = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write a table with one row for each result to this file.")
    ] = None,
    table: UnitTable = None,
    report: CustomerReport = None,
    title: Title = None,
    logo: Logo = None,
    part: Part = None,
    operator: Operator = None,
    instrument: Instrument = None,
    summary: Summary = None,
    psd: Annotated[
        Path | None,
        typer.Option(
            help="Write a table with each height map's power spectral density (PSD) to this file."
        ),
    ] = None,
    field_mm: FieldSide = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    mat: MatFile = None,
    bars_mm: Bars = None,
    dose_g: Dose = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compute the features of height maps, profiles, meshes and photo folders."""
    paths = input_files(inputs, csv, table, psd, report)
    outputs.TABLE.check(csv)
    outputs.TABLE.check(psd)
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
    if details.summary:
        details.chosen_from(feature_names.features_of_any(measuring.loaded(recipe)))
    files = measuring.OutputFiles(
        features=csv, features_with_units=table, spectra=psd, report=report
    )
    figures = measurer.Figures.of(paths, pictures=bool(report), spectra=bool(psd))
    found = api.measure_all(
        paths,
        recipe,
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
    describe = _describe_omissions if any(files) else _describe_measurements
    results = show_each(found, _emit_measurements if as_json else describe)
    count = measuring.write_results(results, files, recipe, figures, details)
    if any(files) and count and not as_json:
        written = ", ".join(str(file) for file in files if file)
        say(f"{count} of {len(paths)} files measured; wrote {written}")
    raise typer.Exit(exit_status(results))


def _emit_measurements(same_file: "list[Measurement]") -> None:
    for measurement in same_file:
        fields = structs.asdict(measurement)
        del fields["nominal"]  # These values may be wrong, and are only for older models.
        emit(fields)


def _describe_omissions(same_file: "list[Measurement]") -> None:
    first = same_file[0]
    for name, reason in first.dropped_photos.items():
        say(f"{first.file}: left out {name}: {reason}")
    if first.mat_scale and first.mat_scale.is_nominal:
        say(f"{first.file}: {UNMEASURED_NOTE}")


def _describe_measurements(same_file: "list[Measurement]") -> None:
    """Print one measurement as a table, or the fields of one map as a map of Sq."""
    first = same_file[0]
    if first.field:
        name = field_map_features(first.features)[0]
        unit = PARAMETER_UNITS.get(name.rpartition(".")[2])
        quantity = f"{name} in {unit}" if unit else name
        say(f"{first.file}: {quantity}, in fields of {first.field.side_mm:g} mm")
        say(field_map([(each.field, each.features.get(name)) for each in same_file]))
        return
    notes = [f"recipe {first.recipe}", f"{first.valid_fraction:.1%} measured"]
    if first.resolution_um:
        notes.append(f"resolution {first.resolution_um:.0f} µm")
    if first.channel:
        notes.append(f"channel {first.channel!r}")
    if first.simulated:
        notes.append("simulated")
    say(f"{first.file} ({', '.join(notes)})")
    say(feature_table(first.features, first.uncertainty))
    if first.uncertainty:
        say(UNCERTAINTY_NOTE)
    if first.reason:
        say(f"note: {first.reason}")
    _describe_omissions(same_file)
    say("")


def stitch(
    fields: Inputs,
    out: Annotated[
        Path, typer.Option(help="The file for the stitched map. Its ending is .x3p, .sdf or .datx.")
    ],
    positions: Annotated[
        Path | None,
        typer.Option(
            help="A table with the columns file, x_mm and y_mm, for files that state no stage "
            "position."
        ),
    ] = None,
    stage_axes: Annotated[
        Literal["+x+y", "+x-y", "-x+y", "-x-y"] | None,
        typer.Option(
            help="Which way the stage runs along columns and rows. With this, a field whose "
            "texture matches no other is placed by its stage position. "
            "[default: found from the overlaps]"
        ),
    ] = None,
    max_seam_um: Annotated[
        float | None,
        typer.Option(
            help="Refuse fields that differ by more than this where they overlap. "
            "[default: 3 times their noise or a tenth of their Sq, whichever is more]"
        ),
    ] = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Join overlapping fields into one height map."""
    made = api.stitch(
        input_files(fields, out),
        out,
        positions=positions,
        stage_axes=stage_axes,
        max_seam_um=max_seam_um,
        pitch_um=pitch_um,
        unit=unit,
        progress=True,
    )
    if as_json:
        emit(_stitch_facts(out, made))
        return
    rows, columns = made.surface.heights_um.shape
    say(
        f"{out}: {len(made.positions_px)} fields, {rows} × {columns} points, "
        f"{made.surface.valid_fraction:.1%} measured; "
        f"overlaps differ by {made.seam_rms_um * 1e3:.3g} nm RMS"
    )
    if made.unmatched:
        say(f"placed by the stage alone: {', '.join(made.unmatched)}")


def _stitch_facts(out: Path, made: "Stitch") -> dict[str, object]:
    return {
        "file": str(out),
        "shape": made.surface.heights_um.shape,
        "pitch_um": made.surface.pitch_um,
        "valid_fraction": made.surface.valid_fraction,
        "positions_px": made.positions_px,
        "stage_axes": made.stage_axes,
        "seam_rms_um": made.seam_rms_um,
        "unmatched": made.unmatched,
    }


def convert(
    source: Annotated[Path, typer.Argument(help="Any file that `info` reads.")],
    out: Annotated[
        Path,
        typer.Option(
            help="The file to write. Its ending is .x3p, .sdf or .datx for a height map, "
            ".ply for a mesh, and .csv for a profile."
        ),
    ],
    band: Annotated[
        str | None, typer.Option(help="Write this band of the recipe, such as WB or R.")
    ] = None,
    recipe: RecipeName = None,
    pitch_um: Pitch = None,
    unit: Unit = None,
    as_json: Json = False,
) -> None:
    """Write a surface, or one of its bands, in another format."""
    check_outputs([source], out)
    if recipe and not band:
        raise InputError("--recipe is used only with --band: name the band to write")
    if band:
        api.write(out, api.band(source, band, recipe, pitch_um=pitch_um, unit=unit))
    else:
        api.write(out, api.read(source, pitch_um=pitch_um, unit=unit))
    info([out], as_json=as_json)


COMMANDS = (info, measure, stitch, convert, mat, reconstruct)
