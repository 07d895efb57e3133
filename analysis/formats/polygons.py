"""Faces of any number of corners, as triangles."""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import UnfinishedFile

Integers = NDArray[np.signedinteger]


def checked(corners: Integers) -> Integers:
    if corners.min() < 3:
        raise UnfinishedFile("truncated or damaged: a face has fewer than three corners")
    return corners


def fans(indices: np.ndarray, starts: Integers, corners: Integers, step: int) -> NDArray[np.int32]:
    """A polygon becomes (0, 1, 2), (0, 2, 3) and so on. Its indices lie `step` apart."""
    second = starts + step
    if checked(corners).max() > 3:
        counts = corners - 2
        starts = np.repeat(starts, counts)
        within = np.arange(len(starts)) - np.repeat(np.cumsum(counts) - counts, counts)
        second = starts + step * (1 + within)
    triangles = np.empty((len(starts), 3), np.int32)
    for corner, places in enumerate((starts, second, second + step)):
        triangles[:, corner] = indices[places]
    return triangles
