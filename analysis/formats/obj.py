"""Wavefront OBJ meshes. open3d is not used here: it silently drops every face but triangles."""

import re
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.polygons import fans
from surfgrade.analysis.surfaces import MAX_TRIANGLES, Mesh

_VERTEX, _FACE = (re.compile(rb"\n[ \t]*%b[ \t]([^\n#]*)" % key) for key in (b"v", b"f"))


def read(path: Path) -> Mesh:
    if path.stat().st_size > 100 * MAX_TRIANGLES:
        raise InputError(f"is too large for the limit of {MAX_TRIANGLES} triangles")
    text = b"\n" + path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if text.endswith(b"\0"):
        raise UnfinishedFile("unfinished: the file ends in zeros, as a cut copy does")
    text = text.replace(b"\r\n", b"\n").replace(b"\\\n", b" ")
    points, faces = _VERTEX.findall(text), _FACE.findall(text)
    if not points:
        raise UnknownFormat("unknown format: named .obj, but it has no vertices")
    if not faces:
        raise UnfinishedFile("no faces: a truncated file, or a bare point cloud")
    try:
        vertices = np.loadtxt(points, usecols=(0, 1, 2), ndmin=2, encoding="latin-1")
        corners = np.array([len(face.split()) for face in faces])
        indices = np.array(re.sub(rb"/\S*", b"", b" ".join(faces)).split(), np.int32)
        if len(vertices) != len(points) or len(indices) != corners.sum():
            raise ValueError("a vertex or an index is blank")
    except (ValueError, OverflowError) as error:
        raise UnfinishedFile(f"truncated or damaged OBJ: {error}") from error
    if (indices < 0).any():  # these count back from the vertex read last
        v, f = ([found.start() for found in kind.finditer(text)] for kind in (_VERTEX, _FACE))
        indices += (indices < 0) * np.repeat(np.searchsorted(v, f) + 1, corners)
    triangles = fans(indices - 1, np.cumsum(corners) - corners, corners, 1)
    # OBJ has no end mark. A cut leaves half a line, and vertices whose faces never came.
    last_line = text[text.rindex(b"\n") + 1 :].strip()
    if last_line and not last_line.startswith(b"#"):
        styles = {corner.count(b"/") for corner in last_line.split()[1:]}
        is_face = last_line.startswith(b"f") and len(styles) == 1
        if not is_face or len(np.unique(triangles)) < 0.995 * len(vertices):
            raise UnfinishedFile("truncated: the OBJ file ends in the middle of a line")
    return Mesh(vertices, triangles)
