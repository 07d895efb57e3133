"""Reading, writing and stitching."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.batch import all_or_error, expanded, for_each
from surfgrade.analysis.errors import InputError, MissingUnit
from surfgrade.analysis.formats import read_surface, write_surface, writer_for
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis.stitching import Stitch

Name = str | PathLike[str]
Names = Name | Iterable[Name]


def read(file: Name, *, pitch_um: float | None = None, unit: str | None = None) -> Surface:
    """A height map or a mesh. `pitch_um` and `unit` fill in only what the file does not state."""
    return read_surface(Path(file), pitch_um, unit)


def write(file: Name, surface: Surface) -> None:
    """A height map as .x3p, .sdf or .datx; a mesh as .ply."""
    write_surface(Path(file), surface)


def info(
    file: Name, *, pitch_um: float | None = None, unit: str | None = None
) -> dict[str, object]:
    try:
        surface = read(file, pitch_um=pitch_um, unit=unit)
    except MissingUnit:  # the shape needs none, and a pitch in an unknown unit is no pitch
        return info(file, unit="um") | {"pitch_um": pitch_um and [pitch_um, pitch_um]}
    facts: dict[str, object]
    if isinstance(surface, Mesh):
        facts = {"kind": "mesh", "triangles": len(surface.triangles), "unit_mm": surface.unit_mm}
    else:
        facts = {
            "kind": "heightmap",
            "shape": list(surface.heights_um.shape),
            "pitch_um": surface.pitch_um and list(surface.pitch_um),
            "valid_fraction": surface.valid_fraction,
        }
    return {"file": shown(file), **facts, "simulated": surface.simulated}


def stitch(
    fields: Names,
    out: Name | None = None,
    *,
    positions: Name | None = None,
    stage_axes: str | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> "Stitch":
    """`positions` is a table of file, x_mm and y_mm, for fields that store no stage position."""
    from surfgrade.analysis.stitching import stitch_tiles
    from surfgrade.analysis.stitching.positions import read_positions
    from surfgrade.analysis.stitching.tile import Tile

    if out:
        writer_for(Path(out), is_mesh=False)
    stage_um = read_positions(Path(positions)) if positions else {}

    def prepare(path: Path, _: int) -> Tile:
        field = height_map(read(path, pitch_um=pitch_um, unit=unit))
        if positions and path.name.casefold() not in stage_um:
            raise InputError(f"is not listed in {positions}")
        return Tile.of(
            shown(path), replace(field, stage_um=stage_um.get(path.name.casefold(), field.stage_um))
        )

    paths = files_of(fields)
    tiles = tracked(for_each(prepare, paths), len(paths), "Reading", progress)
    stitched = stitch_tiles(all_or_error(tiles), stage_axes)
    if out:
        write(out, stitched.surface)
    return stitched


def files_of(inputs: Names) -> list[Path]:
    return expanded(map(Path, [inputs] if isinstance(inputs, str | PathLike) else inputs))


def height_map(surface: Surface) -> HeightMap:
    if not isinstance(surface, HeightMap):
        raise InputError("is a mesh, and this needs a height map")
    return surface


def shown(file: Name) -> str:
    return str(file).encode(errors="replace").decode()
