"""The commands for the mat and for photos."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from surfgrade.cli.options import Bars, MatFile, check_outputs
from surfgrade.cli.output import Json, emit, say
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.photos import mat as mats
    from surfgrade.analysis.photos.reconstruction import Reconstruction
    from surfgrade.api import files
    from surfgrade.api import photos as photos_api
else:
    mats = lazy_module("surfgrade.analysis.photos.mat")
    files = lazy_module("surfgrade.api.files")
    photos_api = lazy_module("surfgrade.api.photos")

UNMEASURED_NOTE = (
    "Nobody has measured this print of the mat, so it gives no volume or density. "
    "Measure its two bars, and give their lengths with --bars-mm X Y."
)

_Pdf = Annotated[
    Path, typer.Option(help="The PDF file to write. The file mat.json is written beside it.")
]
_Config = Annotated[
    Path,
    typer.Option(
        help="The config file with the [realitycapture] table. Only that engine needs it."
    ),
]


def mat(
    out: _Pdf = Path("mat.pdf"),
    paper: Annotated[
        Literal["a4", "letter"], typer.Option(case_sensitive=False, help="The size of the paper.")
    ] = "a4",
    bars_mm: Bars = None,
    as_json: Json = False,
) -> None:
    """Write the turntable mat for printing, or record the measured size of your print."""
    layout_file = photos_api.mat(out, paper=paper, bars_mm=bars_mm)
    bars_mm = mats.load_mat(layout_file).bars_mm
    if as_json:
        emit({"file": str(out), "layout": str(layout_file), "paper": paper, "bars_mm": bars_mm})
        return
    say(f"Wrote {out} and {layout_file}.")
    if bars_mm:
        say(
            f"{layout_file} describes the print whose bars measure {bars_mm[0]:g} mm (x) and "
            f"{bars_mm[1]:g} mm (y). If you print the mat again, measure the new print too."
        )
    else:
        say("Print at 100%, measure both bars, and run this again with --bars-mm X Y.")


def reconstruct(
    photos: Annotated[Path, typer.Argument(help="A folder of photos of one heap.", readable=False)],
    out: Annotated[
        Path,
        typer.Option(
            help="The file to write: a mesh (.ply) or a height map (.x3p, .sdf or .datx)."
        ),
    ],
    mat: MatFile = None,
    bars_mm: Bars = None,
    engine: Annotated[
        str, typer.Option(help="The reconstruction engine: builtin or realitycapture.")
    ] = "builtin",
    config: _Config = Path("station.toml"),
    recipe_version: Annotated[
        int,
        typer.Option(
            min=1, max=2, help="1 makes the surface by the old method, for a model that needs it."
        ),
    ] = 2,
    as_json: Json = False,
) -> None:
    """Turn photos of a heap on its mat into a surface, in mm."""
    check_outputs([photos], out)
    made = photos_api.reconstruct(
        photos,
        out,
        mat=mat,
        bars_mm=bars_mm,
        engine=engine,
        config=config,
        version=1 if recipe_version == 1 else 2,
        progress=True,
    )
    if as_json:
        names = {"file": files.shown(out), "photos": files.shown(photos), "engine": engine}
        emit(names | _facts(made))
        return
    pitch_mm = made.surface.known_pitch_um()[0] / 1e3
    simulated = ", simulated" if made.surface.simulated else ""
    say(
        f"{out}: a heap {made.height_mm:.1f} mm high, from {len(made.views)} photos, with a point "
        f"every {pitch_mm:.2g} mm{simulated}"
    )
    if made.surface.resolution_um:
        say(f"the photos hold wavelengths down to {made.surface.resolution_um / 1e3:.2g} mm")
    for name, reason in made.dropped.items():
        say(f"left out {name}: {reason}")
    if made.mat_scale and made.mat_scale.source == "unmeasured":
        say(UNMEASURED_NOTE)


def _facts(made: "Reconstruction") -> dict[str, Any]:
    cameras = None
    if made.cameras:
        cameras = {"lens": made.cameras.lens.tolist(), "poses": made.cameras.poses.tolist()}
    return {
        "shape": made.surface.heights_um.shape,
        "pitch_um": made.surface.pitch_um,
        "resolution_um": made.surface.resolution_um,
        "height_mm": made.height_mm,
        "simulated": made.surface.simulated,
        "cameras": cameras,
        "views": made.views,
        "dropped": made.dropped,
        "marker_miss_px": made.marker_miss_px,
        "mat_scale": made.mat_scale,
    }
