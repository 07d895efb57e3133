"""Opens a Zygo .datx file. `hdf5_process` runs the reader in `zygo_datx` in a child process."""

from dataclasses import replace
from pathlib import Path

from surfgrade.analysis.errors import UnfinishedFile
from surfgrade.analysis.formats import hdf5_process
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import HeightMap

_SIGNATURE = b"\x89HDF\r\n"
_OPEN_FOR_WRITING = 0b101  # the superblock's flags for a writer, and for a SWMR writer


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the surface, unless HDF5 has marked the file as open for writing.

    HDF5 clears the mark when its writer closes the file. Before that, the file can be read without
    error although some of its heights or settings are still absent.
    """
    if is_open_for_writing(path):
        raise UnfinishedFile("unfinished: the program that writes it has not closed it")
    return replace(hdf5_process.read(path), channel="Surface")


def is_hdf5(path: Path) -> bool:
    """Tell whether a file starts as HDF5 files do."""
    return _superblock(path).startswith(_SIGNATURE)


def is_open_for_writing(path: Path) -> bool:
    """Tell whether this is an HDF5 file that its writer has not closed."""
    superblock = _superblock(path)
    version = superblock[8]
    flags = superblock[20 if version < 2 else 11]
    return superblock.startswith(_SIGNATURE) and bool(flags & _OPEN_FOR_WRITING)


def _superblock(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(24).ljust(24, b"\0")
