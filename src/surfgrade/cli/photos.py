"""The commands for the mat and for photos."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from surfgrade.cli.options import MatFile, check_outputs
from surfgrade.cli.output import Json, emit, say


def mat(
    out: Annotated[Path, typer.Option(help="The PDF. mat.json is put beside it.")] = Path(
        "mat.pdf"
    ),
    paper: Annotated[Literal["a4", "letter"], typer.Option(case_sensitive=False)] = "a4",
    as_json: Json = False,
) -> None:
    """Write the turntable mat, to be printed at 100%."""
    from surfgrade import api

    layout = api.mat(out, paper=paper)
    if as_json:
        emit({"file": str(out), "layout": str(layout), "paper": paper})
    else:
        say(f"wrote {out} and {layout}: print at 100%, and measure the bar")


def reconstruct(
    photos: Annotated[Path, typer.Argument(help="A folder of photos of one heap.", readable=False)],
    out: Annotated[Path, typer.Option(help="A mesh (.ply) or a height map (.x3p, .sdf, .datx).")],
    mat: MatFile = None,
    engine: Literal["builtin", "realitycapture"] = "builtin",
    config: Annotated[
        Path, typer.Option(help="For RealityCapture: the file with its table.")
    ] = Path("station.toml"),
    as_json: Json = False,
) -> None:
    """Turn photos of a heap on its mat into a surface, in mm."""
    import numpy as np

    from surfgrade import api
    from surfgrade.api.files import shown

    check_outputs([photos], out)
    made = api.reconstruct(photos, out, mat=mat, engine=engine, config=config, progress=True)
    surface = made.surface
    height_mm = float(np.nanmax(surface.heights_um)) / 1e3
    if as_json:
        cameras = made.cameras and {
            "lens": made.cameras.lens.tolist(),
            "poses": made.cameras.poses.tolist(),
        }
        emit(
            {"file": shown(out), "photos": shown(photos), "engine": engine}
            | {"shape": surface.heights_um.shape, "pitch_um": surface.pitch_um}
            | {"height_mm": height_mm, "simulated": surface.simulated, "cameras": cameras}
            | {name: getattr(made, name) for name in ("views", "dropped", "marker_miss_px")}
        )
        return
    say(
        f"{out}: a heap {height_mm:.1f} mm high, from {len(made.views)} photos, with a point every "
        f"{surface.known_pitch_um()[0] / 1e3:.2g} mm{', simulated' * surface.simulated}"
    )
    for name, fault in made.dropped.items():
        say(f"left out {name}: {fault}")
