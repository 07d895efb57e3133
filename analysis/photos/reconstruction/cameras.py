"""One lens in many poses, and a first guess at them from the markers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from surfgrade.analysis.surfaces import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Cameras:
    """The lens that all photos share, and where it stood for each. Indexing picks views."""

    lens: Floats  # focal length, principal point x and y (all in pixels), then OpenCV's k1 and k2
    poses: Floats  # [view, 3, 4]: from the mat's frame in mm to x right, y down, z ahead

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, views: Any) -> Self:
        return replace(self, poses=self.poses[views])

    @property
    def positions_mm(self) -> Floats:
        """[view, xyz]: where each camera stood, in the mat's frame."""
        return np.asarray(-np.einsum("vji,vj->vi", self.poses[..., :3], self.poses[..., 3]))

    def directions_from(self, place_mm: Floats) -> Floats:
        """[view, xyz]: the unit vector from that place to each camera."""
        offsets_mm = self.positions_mm - place_mm
        return np.asarray(offsets_mm / np.linalg.norm(offsets_mm, axis=1, keepdims=True))

    def in_camera_frames(self, points_mm: Floats) -> Floats:
        """[view, point, xyz] in each camera's own frame."""
        return np.asarray(points_mm @ self.poses[..., :3].mT + self.poses[:, None, :, 3])

    def project(self, points_mm: Floats) -> Floats:
        """[view, point, xy] in pixels."""
        local_mm = self.in_camera_frames(points_mm)
        normalised = local_mm[..., :2] / local_mm[..., 2:]
        radius2 = (normalised**2).sum(axis=-1, keepdims=True)
        focal, x, y, k1, k2 = self.lens
        return np.asarray(focal * normalised * (1 + radius2 * (k1 + k2 * radius2)) + [x, y])

    def pixel_mm(self, place_mm: Floats) -> float:
        """The length that one pixel covers at that place, as a median over the views."""
        return float(np.median(self.in_camera_frames(place_mm[None])[..., 2]) / self.lens[0])


def first_guess(printed_mm: Floats, seen_px: Floats, shape: tuple[int, ...]) -> Cameras:
    """Cameras with the best of a few focal lengths, and no distortion.

    `seen_px` is [view, point, xy], and NaN where a point is hidden. `shape` is the photos'.
    """
    few_views_px = seen_px[:: len(seen_px) // 5 + 1]

    def error_px(focal_px: float) -> float:
        cameras = _posed(focal_px, printed_mm, few_views_px, shape)
        return float(np.nanmedian(np.abs(cameras.project(printed_mm) - few_views_px)))

    focal_px = min(max(shape) * np.geomspace(0.4, 10, 25), key=error_px)
    return _posed(focal_px, printed_mm, seen_px, shape)


def _posed(focal_px: float, printed_mm: Floats, seen_px: Floats, shape: tuple[int, ...]) -> Cameras:
    x = (shape[1] - 1) / 2
    y = (shape[0] - 1) / 2
    matrix = np.array([[focal_px, 0, x], [0, focal_px, y], [0, 0, 1]])
    poses = []
    for pixels in seen_px:
        is_found = np.isfinite(pixels[:, 0])
        _, rotation, shift = cv2.solvePnP(
            printed_mm[is_found], pixels[is_found], matrix, None, flags=cv2.SOLVEPNP_SQPNP
        )
        poses.append(np.column_stack([cv2.Rodrigues(rotation)[0], shift]))
    return Cameras(np.array([focal_px, x, y, 0, 0]), np.array(poses))
