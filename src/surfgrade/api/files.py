"""Reads, writes and stitches surface files."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.batch import all_or_error, expanded, for_each
from surfgrade.analysis.errors import InputError, MissingUnit
from surfgrade.analysis.formats import read_surface, write_surface, writer_for
from surfgrade.analysis.pipeline.surfaces import require_height_map
from surfgrade.analysis.surfaces import Mesh, Profile, SurfaceOrProfile
from surfgrade.lazy import lazy_module
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis import stitching
    from surfgrade.analysis.stitching import positions as position_tables
    from surfgrade.analysis.stitching import tile
else:
    stitching = lazy_module("surfgrade.analysis.stitching")
    position_tables = lazy_module("surfgrade.analysis.stitching.positions")
    tile = lazy_module("surfgrade.analysis.stitching.tile")

Name = str | PathLike[str]
Names = Name | Iterable[Name]


def read(file: Name, *, pitch_um: float | None = None, unit: str | None = None) -> SurfaceOrProfile:
    """Read a height map, mesh or profile. `pitch_um` and `unit` only fill in what it leaves out."""
    return read_surface(Path(file), pitch_um, unit)


def write(file: Name, surface: SurfaceOrProfile) -> None:
    """Write a height map as .x3p, .sdf or .datx, a mesh as .ply, or a profile as .csv."""
    write_surface(Path(file), surface)


def info(
    file: Name, *, pitch_um: float | None = None, unit: str | None = None
) -> dict[str, object]:
    """Say what a file holds: its kind, its size and its scale."""
    try:
        surface = read(file, pitch_um=pitch_um, unit=unit)
    except MissingUnit:  # the shape needs no unit, but the file's own pitch does, so it is left out
        unscaled = info(file, unit="um")
        is_profile = unscaled["kind"] == "profile"
        return unscaled | {"pitch_um": pitch_um and [pitch_um] * (1 if is_profile else 2)}
    facts: dict[str, object]
    if isinstance(surface, Mesh):
        facts = {"kind": "mesh", "triangles": len(surface.triangles), "unit_mm": surface.unit_mm}
    elif isinstance(surface, Profile):
        facts = {
            "kind": "profile",
            "shape": [len(surface.heights_um)],
            "pitch_um": surface.pitch_um and [surface.pitch_um],
            "valid_fraction": surface.valid_fraction,
            "channel": surface.channel,
        }
    else:
        facts = {
            "kind": "heightmap",
            "shape": list(surface.heights_um.shape),
            "pitch_um": surface.pitch_um and list(surface.pitch_um),
            "valid_fraction": surface.valid_fraction,
            "channel": surface.channel,
        }
    return {"file": shown(file), **facts, "simulated": surface.simulated}


def stitch(
    fields: Names,
    out: Name | None = None,
    *,
    positions: Name | None = None,
    stage_axes: str | None = None,
    max_seam_um: float | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> "stitching.Stitch":
    """Join overlapping fields into one height map, and write it to `out` if that is given.

    `positions` is a table of file, x_mm and y_mm, for fields that store no stage position. Fields
    that disagree where they overlap are refused, and `max_seam_um` sets your own limit for that.
    """
    if out:
        writer_for(Path(out), is_mesh=False)  # refuses a wrong ending before the long work
    listed_um = position_tables.read_positions(Path(positions)) if positions else {}

    def read_tile(path: Path, threads: int) -> "tile.Tile":
        field = require_height_map(read(path, pitch_um=pitch_um, unit=unit))
        if positions:
            if path.name.casefold() not in listed_um:
                raise InputError(f"is not listed in {positions}")
            field = replace(field, stage_um=listed_um[path.name.casefold()])
        return tile.Tile.of(shown(path), field)

    paths = files_of(fields)
    if positions:  # the table may lie among the fields
        paths = [path for path in paths if path.resolve() != Path(positions).resolve()]
    tiles = tracked(for_each(read_tile, paths), len(paths), "Reading", progress)
    stitched = stitching.stitch_tiles(all_or_error(tiles), stage_axes, max_seam_um)
    if out:
        write(out, stitched.surface)
    return stitched


def files_of(inputs: Names) -> list[Path]:
    """List the files of a file, a folder, or a list of them."""
    names = [inputs] if isinstance(inputs, str | PathLike) else inputs
    return expanded(map(Path, names))


def shown(file: Name) -> str:
    """Return a file's name as text that can be printed, even if its bytes are not valid UTF-8."""
    return str(file).encode(errors="replace").decode()
