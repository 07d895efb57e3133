"""The table of surface formats, and the choice of a format for a file.

To add a format, write one module and add one entry to FORMATS. The module needs a function
`read(path: Path, defaults: Defaults)`. If the format can be written, it also needs
`write(path: Path, surface) -> None`. A module is imported only when a file needs it, because some
of them use libraries that are slow to load.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import SurfaceOrProfile

_HEAD_BYTES = 4096
_MIN_FILE_BYTES = 8
_OPTIONAL_UTF8_MARK = rb"(\xef\xbb\xbf)?"
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True, slots=True, kw_only=True)
class Format:
    """One file format: how it is recognised, and which module reads and writes it."""

    module: str  # the reader, within this package
    # True if a file states its size or has an end mark, so that the reader raises UnfinishedFile
    # for a cut file. If False, a cut file can read without error as a smaller surface.
    states_length: bool
    signature: bytes | None = None  # a regular expression for the first bytes of a file
    endings: str = ""  # without dots, divided by spaces; used if no signature matches
    is_mesh: bool = False
    written_as: str | None = None  # the ending that asks for this format in an output's name
    writer_module: str | None = None  # if it is not the reader's module

    def read(self, path: Path, defaults: Defaults) -> SurfaceOrProfile:
        """Read a file of this format."""
        module = import_module(f"{__package__}.{self.module}")
        surface: SurfaceOrProfile = module.read(path, defaults)
        return surface

    def write(self, path: Path, surface: SurfaceOrProfile) -> None:
        """Write a surface in this format."""
        import_module(f"{__package__}.{self.writer_module or self.module}").write(path, surface)


_X3P = Format(module="x3p", states_length=True, endings="x3p", written_as="x3p")
_TEXT = Format(module="text", states_length=False, endings="txt csv tsv xyz asc dat hfm")
PROFILE_WRITER = Format(module="text", states_length=False, writer_module="profile_csv")

FORMATS = (
    _X3P,
    _TEXT,
    Format(
        module="sdf",
        states_length=True,
        signature=_OPTIONAL_UTF8_MARK + rb"[abAB](ISO|BCR)-",
        written_as="sdf",
    ),
    Format(
        module="datx",
        states_length=True,
        signature=rb"\x89HDF\r\n",
        written_as="datx",
        writer_module="zygo_datx",
    ),
    Format(module="zygo_dat", states_length=True, signature=rb"\x88\x1b\x03[\x6f-\x71]"),
    Format(
        module="zygo_text",
        states_length=True,
        signature=_OPTIONAL_UTF8_MARK + rb"Zygo \w+ Data File",
    ),
    Format(
        module="wyko_text",
        states_length=False,
        signature=_OPTIONAL_UTF8_MARK + rb"Wyko ASCII Data File",
    ),
    Format(module="npy", states_length=True, signature=rb"\x93NUMPY"),
    Format(module="sur", states_length=True, signature=rb"DIGITAL SURF|DSCOMPRESSED"),
    Format(module="gwy", states_length=True, signature=rb"GWYP"),
    Format(module="tmd", states_length=True, signature=rb"Binary TrueMap Data File v2"),
    Format(module="mitutoyo", states_length=True, endings="xlsx"),
    Format(module="nms", states_length=True, endings="nms"),
    Format(
        module="vendors",
        states_length=True,
        endings="001 002 003 004 005 al3d apx bcr bcrf cur ezd frt ibw jpk lext mdt mi mnt nc nid "
        "oir opd opdx os3d plu plux poir qep spm stp tom top vk3 vk4 vk6 vk7 zmg zon",
    ),
    Format(
        module="ply", states_length=True, signature=rb"ply\r?\n", is_mesh=True, written_as="ply"
    ),
    Format(module="obj", states_length=False, endings="obj", is_mesh=True),
    Format(module="open3d_meshes", states_length=True, endings="stl glb", is_mesh=True),
)


def format_of(path: Path) -> Format:
    """Recognise a file by its first bytes or, failing that, by its ending.

    The content comes first, because many programs use the same endings.
    """
    head = _head_of(path)
    for candidate in FORMATS:
        if candidate.signature and re.match(candidate.signature, head):
            return candidate
    if len(head) < _MIN_FILE_BYTES:
        raise UnfinishedFile(f"truncated: the file ends after {len(head)} bytes")
    ending = _ending_of(path)
    found = next((each for each in FORMATS if ending in each.endings.split()), None)
    if found is None and head.startswith(_ZIP_SIGNATURE):
        return _X3P
    is_binary = b"\0" in head and not head.startswith(_UTF16_MARKS) and any(head[1:16:2])
    if found is None or (found is _TEXT and is_binary):
        raise UnknownFormat(
            "unknown format: not a height map, mesh or profile of a kind that we read "
            "(photos are read as a set, from a folder of their own)"
        )
    return found


def writer_for(path: Path, is_mesh: bool) -> Format:
    """Return the format that an output's ending asks for, or refuse the ending."""
    writers = {each.written_as: each for each in FORMATS if each.is_mesh == is_mesh}
    if _ending_of(path) not in writers:
        kind = "mesh" if is_mesh else "height map"
        endings = ", ".join(f".{ending}" for ending in writers if ending)
        raise InputError(f"{path}: a {kind} can be written as {endings}")
    return writers[_ending_of(path)]


def _ending_of(path: Path) -> str:
    return path.suffix[1:].lower()


def _head_of(path: Path) -> bytes:
    if path.is_dir():
        if not any(entry.is_file() for entry in path.iterdir()):
            raise InputError("is a folder with no files")
        raise InputError(
            "is a folder, not a surface file. If it is a folder of photos, "
            "`surfgrade reconstruct` makes a surface of it"
        )
    if path.exists() and not path.is_file():
        raise InputError("is not a file")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise UnfinishedFile("the file is empty")
    if not any(head):
        raise UnfinishedFile("unfinished: the file starts with nothing but zeros")
    return head
