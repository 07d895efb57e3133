"""Divides faces with any number of corners into triangles."""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import UnfinishedFile

Integers = NDArray[np.signedinteger]


def check_corners(corners: Integers) -> None:
    """Refuse faces with fewer than three corners."""
    if corners.min() < 3:
        raise UnfinishedFile("truncated or damaged: a face has fewer than three corners")


def triangulate(
    indices: np.ndarray, starts: Integers, corners: Integers, *, stride: int
) -> NDArray[np.int32]:
    """Turn each face into the triangles (0, 1, 2), (0, 2, 3) and so on.

    Face i has corners[i] vertex indices, which begin at indices[starts[i]] and lie `stride` apart.
    """
    check_corners(corners)
    second = starts + stride
    if corners.max() > 3:
        counts = corners - 2
        starts = np.repeat(starts, counts)
        number_in_face = np.arange(len(starts)) - np.repeat(np.cumsum(counts) - counts, counts)
        second = starts + stride * (1 + number_in_face)
    triangles = np.empty((len(starts), 3), np.int32)
    for corner, places in enumerate((starts, second, second + stride)):
        triangles[:, corner] = indices[places]
    return triangles
