"""The printed turntable mat, whose markers give a reconstruction its scale and frame."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.surfaces import Mask

Coordinate = Annotated[float, Meta(ge=-1e4, le=1e4)]
Point = tuple[Coordinate, Coordinate]

RING_MM, MARKER_MM = 88.0, 14.0
_MARKERS = 24
_FIRST_ID = 400  # most other boards count from 0, and so are not taken for this one


class Marker(Struct, frozen=True):
    id: Annotated[int, Meta(ge=0)]
    corners_mm: tuple[Point, Point, Point, Point]  # OpenCV's order; x right, y up, from above

    @property
    def centre_mm(self) -> Point:
        return sum(x for x, _ in self.corners_mm) / 4, sum(y for _, y in self.corners_mm) / 4


class Mat(Struct, frozen=True):
    dictionary: str  # an OpenCV name, such as DICT_APRILTAG_36h11
    markers: Annotated[list[Marker], Meta(min_length=3)]

    @property
    def corners_mm(self) -> NDArray[np.float64]:
        """[marker, corner, xy]"""
        return np.array([marker.corners_mm for marker in self.markers], np.float64)

    def codes(self) -> Any:
        """OpenCV's dictionary."""
        from cv2 import aruco

        known = {name.upper(): name for name in dir(aruco) if name.startswith("DICT_")}
        if self.dictionary.upper() not in known:
            raise InputError(
                f"dictionary {self.dictionary!r} is none of OpenCV's, such as DICT_APRILTAG_36h11"
            )
        return aruco.getPredefinedDictionary(getattr(aruco, known[self.dictionary.upper()]))

    def patterns(self) -> Mask:
        """[marker, row, column], border included; true where the paper stays white."""
        codes = self.codes()
        if beyond := [m.id for m in self.markers if m.id >= len(codes.bytesList)]:
            raise InputError(f"{self.dictionary} has no marker {beyond[0]}")
        side = codes.markerSize + 2
        return np.array([codes.generateImageMarker(m.id, side) > 0 for m in self.markers])


def standard_mat() -> Mat:
    """The ring that `surfgrade mat` prints. Prints are in use, so it must never change."""
    markers, half = [], MARKER_MM / 2
    for number in range(_MARKERS):
        turn = np.exp(-2j * math.pi * number / _MARKERS)
        corners = (1j * RING_MM + half * np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j])) * turn
        a, b, c, d = ((round(z.real, 3), round(z.imag, 3)) for z in corners.tolist())
        markers.append(Marker(_FIRST_ID + number, (a, b, c, d)))
    return Mat("DICT_APRILTAG_36h11", markers)


def load_mat(path: Path) -> Mat:
    mat = load_json(path, Mat)
    with blaming(path):
        mat.patterns()
        ids = [marker.id for marker in mat.markers]
        if len(set(ids)) < len(ids):
            raise InputError(f"lists marker {max(ids, key=ids.count)} more than once")
    return mat
