"""The printed turntable mat, whose markers give a reconstruction its scale and frame."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json

Point = tuple[float, float]


class Marker(Struct, frozen=True):
    id: Annotated[int, Meta(ge=0)]
    corners_mm: tuple[Point, Point, Point, Point]  # OpenCV's order; x right, y up, from above

    @property
    def centre_mm(self) -> Point:
        return sum(x for x, _ in self.corners_mm) / 4, sum(y for _, y in self.corners_mm) / 4


class Mat(Struct, frozen=True):
    dictionary: str  # an OpenCV name, such as DICT_APRILTAG_36h11
    markers: Annotated[list[Marker], Meta(min_length=3)]


def load_mat(path: Path) -> Mat:
    return load_json(path, Mat)
