"""Whether an alignment is in the mat's frame, judged from its cameras and marker sightings.

The program says nothing when it has not applied the control points. So the markers are triangulated
again, and compared with the mat's.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.distance import pdist

from surfgrade.drivers.realitycapture.command_line import Markers, point_name
from surfgrade.drivers.realitycapture.errors import ReconstructionError

_LEAST_MARKERS = 3
_TOLERANCE = 0.02  # wide enough for a lens's distortion, which is not applied here
Vector = NDArray[np.float64]


def check_markers(photos: Sequence[Path], sightings: Path, markers: Markers) -> None:
    """Raise `ReconstructionError` unless the cameras have the mat's scale, origin and axes."""
    aligned = [photo for photo in photos if photo.with_suffix(".xmp").is_file()]
    try:
        places = _triangulated({photo.stem: Pose.of(photo) for photo in aligned}, sightings)
    except (ElementTree.ParseError, LookupError, OSError, ValueError) as error:
        raise ReconstructionError(
            "RealityCapture exported cameras or markers that cannot be read: "
            "export them once by hand with the default settings",
            detail=repr(error),
        ) from error
    seen = [number for number in markers if point_name(number) in places]
    if len(seen) < _LEAST_MARKERS:
        raise ReconstructionError(
            f"RealityCapture found {len(seen)} of the mat's markers, and scale needs "
            f"{_LEAST_MARKERS}: clean the mat, and check that the line's `mat` describes it"
        )
    solved_places_mm = 1e3 * np.array([places[point_name(number)] for number in seen])
    printed_places_mm = np.array([[*markers[number], 0] for number in seen])
    solved_mm = pdist(solved_places_mm)
    printed_mm = pdist(printed_places_mm)
    if not np.median(np.abs(solved_mm / printed_mm - 1)) <= _TOLERANCE:  # also true of NaN
        raise ReconstructionError(
            f"RealityCapture put the markers {np.median(solved_mm / printed_mm):.3g} times as far "
            "apart as the mat has them, so the scale is wrong: "
            "check that the line's `mat` describes the mat"
        )
    off_mm = np.median(np.linalg.norm(solved_places_mm - printed_places_mm, axis=1))
    if off_mm > _TOLERANCE * printed_mm.max() / 2:
        raise ReconstructionError(
            f"RealityCapture put the markers {off_mm:.1f} mm from their places on the mat, so its "
            "axes are not the mat's: check that the line's `mat` describes the mat"
        )


class Pose:
    """Where the camera stood for one photo, read from the XMP file that the program exported."""

    def __init__(self, xmp: str, size_px: tuple[int, int]) -> None:
        """The fields come as attributes or as elements, depending on the version."""
        texts: dict[str, str] = {}
        for element in ElementTree.fromstring(xmp).iter():
            texts |= {element.tag: element.text or "", **element.attrib}
        fields = {name.rpartition("}")[2]: text for name, text in texts.items()}

        def numbers(*names: str) -> Vector:
            return np.array([word for name in names for word in fields[name].split()], np.float64)

        self.position = numbers("Position")
        self._rotation = numbers("Rotation").reshape(3, 3)
        self._focal_px = numbers("FocalLength35mm")[0] / 36 * max(size_px)
        offset = numbers("PrincipalPointU", "PrincipalPointV")
        self._centre_px = np.divide(size_px, 2) + offset * max(size_px)

    @classmethod
    def of(cls, photo: Path) -> "Pose":
        """Read the pose from the XMP file beside a photo."""
        with Image.open(photo) as picture:
            return cls(photo.with_suffix(".xmp").read_text(encoding="utf-8-sig"), picture.size)

    def ray(self, pixel: Sequence[float]) -> Vector:
        """Return the unit direction in which the camera saw that pixel."""
        direction = np.append(pixel - self._centre_px, self._focal_px) @ self._rotation
        return np.asarray(direction / np.linalg.norm(direction))


def _triangulated(poses: dict[str, Pose], sightings: Path) -> dict[str, Vector]:
    """Place each marker where its rays pass closest. The file's rows are image, point, x, y."""
    text = sightings.read_text(errors="replace") if sightings.is_file() else ""
    rays = defaultdict[str, list[tuple[Vector, Vector]]](list)
    for row in csv.reader(text.splitlines(), skipinitialspace=True):
        if len(row) < 4:
            continue
        image, point, x, y = row[-4:]
        pose = poses.get(PureWindowsPath(image).stem)
        if pose:
            rays[point].append((pose.position, pose.ray([float(x), float(y)])))
    return {point: _closest_point(found) for point, found in rays.items() if len(found) >= 2}


def _closest_point(rays: list[tuple[Vector, Vector]]) -> Vector:
    """Return the point with the least squared distance to rays, given by origin and direction."""
    matrix = np.zeros((3, 3))
    right_side = np.zeros(3)
    for origin, direction in rays:
        across = np.eye(3) - np.outer(direction, direction)
        matrix += across
        right_side += across @ origin
    return np.asarray(np.linalg.lstsq(matrix, right_side)[0], np.float64)
