"""Reading surface files. The content decides the format, since many programs share endings.

Each format's module is imported when a file needs it, as some stand on slow-loading libraries.
"""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat, blaming
from surfgrade.analysis.photos.photo_sets import holds_photos, is_photo
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.analysis.surfaces.units import micrometres_per

_BY_MAGIC = {
    rb"\x89HDF\r\n": "hdf5_process",
    rb"\x88\x1b\x03[\x6f-\x71]": "zygo_dat",
    rb"(\xef\xbb\xbf)?Zygo \w+ Data File": "zygo_asc",
    rb"(\xef\xbb\xbf)?[abAB](ISO|BCR)-": "sdf",
    rb"\x93NUMPY": "bare",
    rb"DIGITAL SURF|DSCOMPRESSED": "vendors",
    rb"ply\r?\n": "ply",
}
_ENDINGS = {
    "x3p": "x3p",
    "obj": "obj",
    "open3d_meshes": "stl glb",
    "bare": "txt csv tsv xyz asc dat",
    "vendors": "001 002 003 004 005 al3d apx bcr bcrf cur ezd frt gwy ibw jpk lext mdt mi mnt nc "
    "nid nms oir opd opdx os3d plu plux poir qep spm stp sur tmd tom top vk3 vk4 vk6 vk7 zmg zon",
}
_BY_ENDING = {f".{end}": module for module, ends in _ENDINGS.items() for end in ends.split()}
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_WRITERS = {".x3p": "x3p", ".sdf": "sdf", ".datx": "zygo_datx", ".ply": "ply"}


def read_surface(path: Path, pitch_um: float | None = None, unit: str | None = None) -> Surface:
    """`pitch_um` and `unit` fill in what the file does not state; they never override it."""
    unit_um = micrometres_per(unit) if unit else None
    with blaming(path):
        name = format_of(path)
        read = import_module(f"{__name__}.{name}").read
        return completed(read(path, unit_um) if name == "bare" else read(path), pitch_um, unit)


def write_surface(path: Path, surface: Surface) -> None:
    """In the format that the ending names. The file appears whole or not at all."""
    module = import_module(f"{__name__}.{writer_for(path, isinstance(surface, Mesh))}")
    with replacing(path) as draft:
        module.write(draft, surface)


def writer_for(path: Path, is_mesh: bool) -> str:
    endings = [ending for ending in _WRITERS if (ending == ".ply") == is_mesh]
    if path.suffix.lower() not in endings:
        kind = "mesh" if is_mesh else "height map"
        raise InputError(f"{path}: a {kind} can be written as {', '.join(endings)}")
    return _WRITERS[path.suffix.lower()]


def completed(surface: Surface, pitch_um: float | None, unit: str | None) -> Surface:
    """With what it lacked filled in, and if it is a mesh, welded."""
    unit_um = micrometres_per(unit) if unit else None
    if isinstance(surface, HeightMap):
        if surface.pitch_um is None and pitch_um is not None:
            return replace(surface, pitch_um=(pitch_um, pitch_um))
        return surface
    from surfgrade.analysis.surfaces.topology import welded

    if surface.unit_mm is None and unit_um:
        surface = replace(surface, unit_mm=unit_um / 1e3)
    return welded(surface)


def format_of(path: Path) -> str:
    if path.exists() and not path.is_file():
        if holds_photos(path):
            raise InputError("is a folder of photos: `surfgrade reconstruct` makes a surface of it")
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
    name = _BY_ENDING.get(path.suffix.lower(), "x3p" if head.startswith(b"PK\x03\x04") else None)
    if name is None or (name == "bare" and b"\0" in head and head[:2] not in _UTF_16):
        hint = "; photos are read as a set, from a folder of their own" * is_photo(path)
        raise UnknownFormat(
            f"unknown format: not a height map or mesh of a kind that we read{hint}"
        )
    return name
