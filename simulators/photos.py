"""Small pictures of a heap on its mat, from the paper's viewpoint: 31 cm away and 28 cm up.

They are too coarse to reconstruct from. Each carries the truth about its scene in a JPEG comment,
which only the RealityCapture simulator reads.
"""

import struct

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators.heaps import AXIS_MM, PITCH_MM, Heap, simulated_mat

WIDTH_PX, HEIGHT_PX = 480, 320
_FOCAL_PX = WIDTH_PX * 60 / 36
_EYE_MM = np.array([310.0, 0, 280])
_MAT_HALF_MM, _MAT_PX_PER_MM = 100, 3


class Scene(Struct, frozen=True, tag=SIMULATED_MARK):
    heap: Heap
    angle_deg: float


def projection(angle_deg: float) -> NDArray[np.float64]:
    """3 × 4, from the mat's frame in mm to pixels, with the table turned by that angle."""
    forward = -_EYE_MM / np.linalg.norm(_EYE_MM)
    looking = np.array([[0, 1, 0], np.cross(forward, [0, 1, 0]), forward])
    lens = np.array([[_FOCAL_PX, 0, WIDTH_PX / 2], [0, _FOCAL_PX, HEIGHT_PX / 2], [0, 0, 1]])
    return np.asarray(lens @ looking @ np.column_stack([_turn(angle_deg), -_EYE_MM]))


def scene_of(jpeg: bytes) -> Scene | None:
    if jpeg[:4] != b"\xff\xd8\xff\xfe" or jpeg[-2:] != b"\xff\xd9":
        return None
    try:
        return msgspec.json.decode(jpeg[6 : 4 + int.from_bytes(jpeg[4:6])], type=Scene)
    except msgspec.DecodeError:
        return None


class Studio:
    """One heap under fixed lights."""

    def __init__(self, heap: Heap) -> None:
        self._heap, self._mat = heap, _printed_mat()
        heights = heap.heights_mm()
        along_y, along_x = np.array(np.gradient(heights, PITCH_MM))
        rows, columns = np.nonzero(heights > 0)
        order = np.argsort(heights[rows, columns])  # along any ray, the higher point is the nearer
        rows, columns = rows[order], columns[order]
        ones = np.ones(len(rows))
        self._points = np.stack([AXIS_MM[columns], AXIS_MM[rows], heights[rows, columns], ones])
        normals = np.stack([-along_x[rows, columns], -along_y[rows, columns], ones])
        self._normals = normals / np.linalg.norm(normals, axis=0)

    def photo(self, angle_deg: float) -> bytes:
        import cv2

        camera, step = projection(angle_deg), 1 / _MAT_PX_PER_MM
        from_mat = camera[:, [0, 1, 3]] @ [
            [step, 0, -_MAT_HALF_MM],
            [0, -step, _MAT_HALF_MM],
            [0, 0, 1],
        ]
        picture = cv2.warpPerspective(self._mat, from_mat, (WIDTH_PX, HEIGHT_PX))
        u, v, w = camera @ self._points
        light = np.array([0.5, 0.6, 0.62]) @ _turn(angle_deg) @ self._normals
        picture[(v / w).astype(int), (u / w).astype(int)] = 110 + 135 * np.clip(light, 0, 1)
        jpeg: bytes = cv2.imencode(".jpg", picture)[1].tobytes()
        comment = msgspec.json.encode(Scene(self._heap, angle_deg))
        return jpeg[:2] + b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment + jpeg[2:]


def _turn(angle_deg: float) -> NDArray[np.float64]:
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _printed_mat() -> NDArray[np.uint8]:
    import cv2

    mat = simulated_mat()
    dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, mat.dictionary))
    sheet = np.full((2 * _MAT_HALF_MM * _MAT_PX_PER_MM,) * 2, 200, np.uint8)
    for marker in mat.markers:
        (left, top), (right, _) = marker.corners_mm[:2]
        row, column, side = (
            round(mm * _MAT_PX_PER_MM)
            for mm in (_MAT_HALF_MM - top, _MAT_HALF_MM + left, right - left)
        )
        tag = cv2.aruco.generateImageMarker(dictionary, marker.id, side)
        sheet[row : row + side, column : column + side] = np.minimum(tag, 200)
    return sheet
