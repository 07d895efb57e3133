"""STL and GLB meshes, read by open3d. It does not report a cut file, so that is checked first."""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.checks import check_length
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import MAX_TRIANGLES, Mesh
from surfgrade.lazy import lazy_module

open3d = lazy_module("open3d")

_GLB_HEADER_BYTES = 20
_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50


def read(path: Path, defaults: Defaults) -> Mesh:
    """Read the triangles of a whole file."""
    kind = path.suffix[1:].upper()
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(4096)
        file.seek(max(0, size - 4096))
        tail = file.read()
    if kind == "GLB":
        _check_glb(head, size)
    else:
        _check_stl(head, tail, size)
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)  # it logs to stdout
    try:
        loaded = open3d.io.read_triangle_mesh(str(path))
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"damaged {kind}: open3d cannot load it") from error
    mesh = Mesh(np.array(loaded.vertices), np.array(loaded.triangles))
    if not len(mesh.triangles):
        raise UnfinishedFile(f"no triangles: a point cloud, or a damaged {kind} file")
    return mesh


def _check_glb(head: bytes, size: int) -> None:
    if not head.startswith(b"glTF"):
        raise UnknownFormat("unknown format: named .glb, but not binary glTF")
    check_length(size, max(_GLB_HEADER_BYTES, int.from_bytes(head[8:12], "little")))


def _check_stl(head: bytes, tail: bytes, size: int) -> None:
    if b"\0" not in head:
        if not head.lstrip().lower().startswith(b"solid"):
            raise UnknownFormat("unknown format: named .stl, but not STL")
        if b"endsolid" not in tail.lower():
            raise UnfinishedFile("truncated: the text STL has no endsolid line")
        return
    (count,) = struct.unpack_from("<I", head.ljust(_STL_HEADER_BYTES, b"\0"), 80)
    if count > MAX_TRIANGLES:
        raise InputError(
            f"not STL, or above the limit of {MAX_TRIANGLES} triangles: claims {count}"
        )
    check_length(size, _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * count)
    if not any(tail[-_STL_TRIANGLE_BYTES:]):
        raise UnfinishedFile("unfinished: the file ends in zeros, as a cut copy does")
