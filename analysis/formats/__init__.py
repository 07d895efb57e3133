"""Reading surface files. The content decides the format, since many programs share endings.

Each format's module is imported when a file needs it, as some stand on slow-loading libraries.
"""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat, blaming
from surfgrade.analysis.surfaces import HeightMap, Surface
from surfgrade.analysis.units import micrometres_per

_BY_MAGIC = {
    rb"\x89HDF\r\n": "zygo_datx",
    rb"\x88\x1b\x03[\x6f-\x71]": "zygo_dat",
    rb"ply\r?\n": "ply",
}
_BY_ENDING = {".obj": "obj", ".stl": "open3d_meshes", ".glb": "open3d_meshes"}


def read_surface(path: Path, pitch_um: float | None = None, unit: str | None = None) -> Surface:
    """`pitch_um` and `unit` fill in what the file does not state; they never override it."""
    with blaming(path):
        return completed(import_module(f"{__name__}.{_format_of(path)}").read(path), pitch_um, unit)


def completed(surface: Surface, pitch_um: float | None, unit: str | None) -> Surface:
    """With what it lacked filled in, and if it is a mesh, welded."""
    unit_um = micrometres_per(unit) if unit else None
    if isinstance(surface, HeightMap):
        if surface.pitch_um is None and pitch_um is not None:
            return replace(surface, pitch_um=(pitch_um, pitch_um))
        return surface
    from surfgrade.analysis.topology import welded

    if surface.unit_mm is None and unit_um:
        surface = replace(surface, unit_mm=unit_um / 1e3)
    return welded(surface)


def _format_of(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError("is a folder with no files" if path.is_dir() else "is not a file")
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise UnfinishedFile("the file is empty")
    if not any(head):
        raise UnfinishedFile("unfinished: the file starts with nothing but zeros")
    for magic, module in _BY_MAGIC.items():
        if re.match(magic, head):
            return module
    if len(head) < 8:
        raise UnfinishedFile(f"truncated: the file ends after {len(head)} bytes")
    if path.suffix.lower() in _BY_ENDING:
        return _BY_ENDING[path.suffix.lower()]
    raise UnknownFormat(
        "unknown format: not a Zygo .datx or .dat height map, nor a PLY, OBJ, STL or GLB mesh"
    )
