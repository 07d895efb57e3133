"""Wavefront OBJ meshes. open3d is not used here: it silently drops every face but triangles."""

import re
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.polygons import triangulate
from surfgrade.analysis.surfaces import MAX_TRIANGLES, Mesh

_VERTEX = re.compile(rb"\n[ \t]*v[ \t]([^\n#]*)")
_FACE = re.compile(rb"\n[ \t]*f[ \t]([^\n#]*)")
_MAX_BYTES_PER_TRIANGLE = 100


def read(path: Path, defaults: Defaults) -> Mesh:
    """Read the vertices and faces. Normals, textures and materials are not needed."""
    if path.stat().st_size > _MAX_BYTES_PER_TRIANGLE * MAX_TRIANGLES:
        raise InputError(f"is too large for the limit of {MAX_TRIANGLES} triangles")
    text = b"\n" + path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if text.endswith(b"\0"):
        raise UnfinishedFile("unfinished: the file ends in zeros, as a cut copy does")
    text = text.replace(b"\r\n", b"\n").replace(b"\\\n", b" ")  # a backslash continues a line
    points = _VERTEX.findall(text)
    faces = _FACE.findall(text)
    if not points:
        raise UnknownFormat("unknown format: named .obj, but it has no vertices")
    if not faces:
        raise UnfinishedFile("no faces: a truncated file, or a bare point cloud")
    try:
        vertices = np.loadtxt(points, usecols=(0, 1, 2), ndmin=2, encoding="latin-1")
        corners = np.array([len(face.split()) for face in faces])
        # A corner is "vertex/texture/normal", and only its first part is needed.
        indices = np.array(re.sub(rb"/\S*", b"", b" ".join(faces)).split(), np.int32)
        if len(vertices) != len(points) or len(indices) != corners.sum():
            raise ValueError("a vertex or an index is blank")
    except (ValueError, OverflowError) as error:
        raise UnfinishedFile(f"truncated or damaged OBJ: {error}") from error
    is_relative = indices < 0  # such an index counts back from the vertex that was read last
    if is_relative.any():
        vertices_before = np.repeat(_vertices_before_each_face(text), corners)
        indices[is_relative] += vertices_before[is_relative] + 1
    triangles = triangulate(indices - 1, np.cumsum(corners) - corners, corners, stride=1)
    mesh = Mesh(vertices, triangles)
    _refuse_cut_line(text[text.rindex(b"\n") + 1 :].strip(), mesh)
    return mesh


def _vertices_before_each_face(text: bytes) -> np.ndarray:
    vertex_positions = [found.start() for found in _VERTEX.finditer(text)]
    face_positions = [found.start() for found in _FACE.finditer(text)]
    return np.searchsorted(vertex_positions, face_positions)


def _refuse_cut_line(unended_line: bytes, mesh: Mesh) -> None:
    """OBJ has no end mark. A cut leaves half a line, and vertices that no face uses."""
    if not unended_line or unended_line.startswith(b"#"):
        return
    corner_styles = {corner.count(b"/") for corner in unended_line.split()[1:]}
    is_whole_face = unended_line.startswith(b"f") and len(corner_styles) == 1
    if not is_whole_face or len(np.unique(mesh.triangles)) < 0.995 * len(mesh.vertices):
        raise UnfinishedFile("truncated: the OBJ file ends in the middle of a line")
