"""What kind of file has arrived: a height map, a mesh, or a companion such as a report."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from surfgrade.analysis.errors import InputError, UnknownFormat
from surfgrade.analysis.formats.mitutoyo import is_surftest_workbook
from surfgrade.analysis.formats.registry import FORMATS, format_of
from surfgrade.drivers.export_folder import Stamp

_COMPANION_ENDINGS = (
    "pdf png jpg jpeg bmp gif tif tiff svg emf htm html xml json log ini doc docx rtf xls "
    "ppt pptx mtl md5 sha256 appx recx"
)
_TABLE_ENDINGS = ("txt", "csv", "tsv")
_SAME_EXPORT_NS = 120 * 10**9  # a table and its export are saved within this time
_BINARY_ENDINGS = {"dat", "datx", "gwy", "npy", "ply", "sdf", "sur", "tmd"}.union(
    *(each.endings.split() for each in FORMATS if each.states_length)
) - {"xlsx"}
_ENDINGS_WITHOUT_LENGTH = {
    ending for each in FORMATS if not each.states_length for ending in each.endings.split()
}


@dataclass(frozen=True, slots=True, kw_only=True)
class FileKind:
    """What the first bytes of a file say. `undecided` is a file that is too short or is locked."""

    surface: Literal["height map", "mesh", "unknown", "undecided"]
    states_length: bool = True


def kind_of(path: Path) -> FileKind:
    """Recognise a file, without parsing it."""
    try:
        found = format_of(path)
    except UnknownFormat:
        return FileKind(surface="unknown")
    except (InputError, OSError):
        may_be_text = _ending_of(path.name) in _ENDINGS_WITHOUT_LENGTH
        return FileKind(surface="undecided", states_length=not may_be_text)
    surface: Literal["mesh", "height map"] = "mesh" if found.is_mesh else "height map"
    return FileKind(surface=surface, states_length=found.states_length)


def is_companion(folder: Path, name: str, stamps: Mapping[str, Stamp]) -> bool:
    """Tell whether a file is a document, a picture, or a table that has an export's name."""
    ending = _ending_of(name)
    if ending == "xlsx":  # one that is still being written is looked at again when it changes
        return not is_surftest_workbook(folder / name)
    if ending not in _TABLE_ENDINGS:
        return ending in _COMPANION_ENDINGS.split()
    stem = posixpath.splitext(name)[0]
    exports = (stamps.get(f"{stem}.{other}") for other in _BINARY_ENDINGS)
    saved_ns = stamps[name].modified_ns
    return any(each and abs(each.modified_ns - saved_ns) < _SAME_EXPORT_NS for each in exports)


def readable(name: str) -> str:
    """Return a file's name as text that can be stored and shown."""
    return os.fsencode(name).decode(errors="replace")


def _ending_of(name: str) -> str:
    return posixpath.splitext(name)[1][1:].lower()
