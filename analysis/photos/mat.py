"""The printed turntable mat, whose markers give a reconstruction its scale and its axes."""

from __future__ import annotations

import cmath
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import cv2
    import numpy as np
    from numpy.typing import NDArray
else:
    cv2 = lazy_module("cv2")
    np = lazy_module("numpy")

Coordinate = Annotated[float, Meta(ge=-1e4, le=1e4)]
Point = tuple[Coordinate, Coordinate]

RING_RADIUS_MM = 88.0
MARKER_MM = 14.0
BAR_MM = 100.0
"""The length of both bars on an exact print of the standard mat."""

_SHORTEST_BAR_MM = 80.0
_LONGEST_BAR_MM = 120.0
_DICTIONARY = "DICT_APRILTAG_36h11"
_MARKER_COUNT = 24
_FIRST_ID = 400  # Most other boards count from 0, so they are not mistaken for this one.
_ROUNDING_MM = 0.01


class MatScale(Struct, frozen=True):
    """How the true size of a sample's mat is known, and the factors that were applied to it.

    - `measured`: somebody measured the bars on a print of the standard mat.
    - `stated`: the user's own mat.json states the lengths.
    - `simulated`: the photos are simulated, so their mat is exact.
    - `unmeasured`: a print of the standard mat is assumed to be exact, but may not be.
    """

    source: Literal["measured", "stated", "simulated", "unmeasured"]
    x: float = 1.0
    y: float = 1.0

    @property
    def is_nominal(self) -> bool:
        """Whether lengths may be wrong by as much as a printer can shrink a page."""
        return self.source == "unmeasured"


class Marker(Struct, frozen=True):
    """One square marker, as it is drawn."""

    id: Annotated[int, Meta(ge=0)]
    corners_mm: tuple[Point, Point, Point, Point]  # OpenCV's order; x right, y up, from above

    @property
    def centre_mm(self) -> Point:
        """Its x and y as drawn."""
        return sum(x for x, _ in self.corners_mm) / 4, sum(y for _, y in self.corners_mm) / 4


class Mat(Struct, frozen=True, omit_defaults=True):
    """The content of a mat.json: the markers as drawn, and how large the print turned out.

    Use `corners_mm` and `centres_mm` for geometry. They include the scale of the print.
    """

    dictionary: str  # an OpenCV name, such as DICT_APRILTAG_36h11
    markers: Annotated[list[Marker], Meta(min_length=3)]
    bars_mm: tuple[float, float] | None = None  # the measured x and y bars of the standard mat

    @property
    def is_standard(self) -> bool:
        """Whether all of its markers are those of `surfgrade mat`, in their usual places."""
        if self.dictionary.upper() != _DICTIONARY.upper():
            return False
        standard = {marker.id: marker for marker in standard_mat().markers}
        return all(
            marker.id in standard and _lie_alike(marker, standard[marker.id])
            for marker in self.markers
        )

    def with_bars(self, bars_mm: tuple[float, float] | None) -> Mat:
        """This mat with the measured lengths of its x and y bars. None changes nothing."""
        if bars_mm is None:
            return self
        check_bars(bars_mm)
        if not self.is_standard:
            raise InputError(
                "bar lengths are only for the mat that `surfgrade mat` prints. This mat.json "
                "describes another mat, so it must state the true places of its markers"
            )
        return structs.replace(self, bars_mm=(float(bars_mm[0]), float(bars_mm[1])))

    def scale(self, *, simulated: bool = False) -> MatScale:
        """What to record with a sample on this mat. `simulated` is what its photos say."""
        if self.bars_mm:
            return MatScale("measured", self.bars_mm[0] / BAR_MM, self.bars_mm[1] / BAR_MM)
        if not self.is_standard:
            return MatScale("stated")
        return MatScale("simulated" if simulated else "unmeasured")

    @property
    def corners_mm(self) -> NDArray[np.float64]:
        """[marker, corner, xy] on the print."""
        scale = self.scale()
        drawn_mm = np.array([marker.corners_mm for marker in self.markers], np.float64)
        return np.asarray(drawn_mm * np.array([scale.x, scale.y]))

    @property
    def centres_mm(self) -> dict[int, tuple[float, float]]:
        """The x and y of each marker's centre on the print, by its id."""
        centres = self.corners_mm.mean(axis=1).tolist()
        return {marker.id: (x, y) for marker, (x, y) in zip(self.markers, centres, strict=True)}

    def codes(self) -> Any:
        """OpenCV's dictionary of marker codes."""
        known = {name.upper(): name for name in dir(cv2.aruco) if name.startswith("DICT_")}
        if self.dictionary.upper() not in known:
            raise InputError(
                f"dictionary {self.dictionary!r} is none of OpenCV's, such as {_DICTIONARY}"
            )
        number = getattr(cv2.aruco, known[self.dictionary.upper()])
        return cv2.aruco.getPredefinedDictionary(number)

    def patterns(self) -> NDArray[np.bool_]:
        """[marker, row, column], with the border. True where the paper stays white."""
        codes = self.codes()
        for marker in self.markers:
            if marker.id >= len(codes.bytesList):
                raise InputError(f"{self.dictionary} has no marker {marker.id}")
        side = codes.markerSize + 2
        return np.array([codes.generateImageMarker(each.id, side) > 0 for each in self.markers])


def check_bars(bars_mm: tuple[float, float]) -> None:
    """Refuses lengths that no printer gives, such as those typed in cm or as a factor."""
    if len(bars_mm) != 2:
        raise InputError("give two bar lengths in mm: first the x bar, then the y bar")
    for axis, length_mm in zip("xy", bars_mm, strict=True):
        if not _SHORTEST_BAR_MM <= length_mm <= _LONGEST_BAR_MM:
            raise InputError(
                f"the mat's {axis} bar cannot be {length_mm:g} mm long: it is drawn as "
                f"{BAR_MM:g} mm, and must measure {_SHORTEST_BAR_MM:g} to {_LONGEST_BAR_MM:g} mm. "
                "Give its length in mm, or print the mat again at 100%"
            )


def standard_mat() -> Mat:
    """The ring that `surfgrade mat` prints. Prints are in use, so it must never change."""
    # Points are complex numbers, x + iy. The first marker is at the top.
    square = (-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j)
    top_marker = [1j * RING_RADIUS_MM + MARKER_MM / 2 * corner for corner in square]
    markers = []
    for number in range(_MARKER_COUNT):
        rotation = cmath.exp(-2j * math.pi * number / _MARKER_COUNT)
        corners = [corner * rotation for corner in top_marker]
        a, b, c, d = ((round(corner.real, 3), round(corner.imag, 3)) for corner in corners)
        markers.append(Marker(_FIRST_ID + number, (a, b, c, d)))
    return Mat(_DICTIONARY, markers)


def load_mat(path: Path) -> Mat:
    """Reads and checks a mat.json."""
    mat = load_json(path, Mat)
    with naming_file(path):
        mat.patterns()  # This checks the dictionary and the ids.
        ids = [marker.id for marker in mat.markers]
        if len(set(ids)) < len(ids):
            raise InputError(f"lists marker {max(ids, key=ids.count)} more than once")
        return mat.with_bars(mat.bars_mm)


def _lie_alike(first: Marker, second: Marker) -> bool:
    pairs = zip(first.corners_mm, second.corners_mm, strict=True)
    return all(math.dist(one, other) < _ROUNDING_MM for one, other in pairs)
