"""STL and GLB meshes through open3d, which says nothing of a cut file: so we look first."""

import struct
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.surfaces import MAX_TRIANGLES, Mesh


def read(path: Path) -> Mesh:
    kind, size = path.suffix[1:].upper(), path.stat().st_size
    with path.open("rb") as file:
        head = file.read(4096)
        file.seek(max(0, size - 4096))
        tail = file.read()
    if kind == "GLB":
        _check_glb(head, size)
    else:
        _check_stl(head, tail, size)
    import open3d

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
    if size < (expected := max(20, int.from_bytes(head[8:12], "little"))):
        raise UnfinishedFile(f"truncated: {size} of {expected} bytes are there")


def _check_stl(head: bytes, tail: bytes, size: int) -> None:
    if b"\0" not in head:
        if not head.lstrip().lower().startswith(b"solid"):
            raise UnknownFormat("unknown format: named .stl, but not STL")
        if b"endsolid" not in tail.lower():
            raise UnfinishedFile("truncated: the text STL has no endsolid line")
        return
    (count,) = struct.unpack_from("<I", head.ljust(84, b"\0"), 80)
    if count > MAX_TRIANGLES:
        raise InputError(
            f"not STL, or above the limit of {MAX_TRIANGLES} triangles: claims {count}"
        )
    if size < 84 + 50 * count:
        raise UnfinishedFile(f"truncated: {size} of {84 + 50 * count} bytes are there")
    if not any(tail[-50:]):
        raise UnfinishedFile("unfinished: the file ends in zeros, as a cut copy does")
