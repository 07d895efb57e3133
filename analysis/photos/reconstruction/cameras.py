"""One lens in many poses, and solving for them by bundle adjustment."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from surfgrade.analysis.surfaces import Floats

_PRINT_MM = np.array([0.05, 0.05, 0.1])  # how far a corner may lie from where mat.json has it
_OFF_CENTRE = 0.001  # how far a principal point lies from the middle, in picture widths
_LEAST_NOISE_PX = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Cameras:
    lens: Floats  # focal length, principal point x and y (all in pixels), k1, k2
    poses: Floats  # [view, 3, 4]: from the mat's frame in mm to x right, y down, z ahead

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, views: Any) -> Self:
        return replace(self, poses=self.poses[views])

    @property
    def eyes_mm(self) -> Floats:
        return np.asarray(-np.einsum("vji,vj->vi", self.poses[..., :3], self.poses[..., 3]))

    def ahead(self, points_mm: Floats) -> Floats:
        """[view, point, xyz] in each camera's own frame."""
        return np.asarray(points_mm @ self.poses[..., :3].mT + self.poses[:, None, :, 3])

    def project(self, points_mm: Floats) -> Floats:
        """[view, point, xy] in pixels."""
        ahead = self.ahead(points_mm)
        flat = ahead[..., :2] / ahead[..., 2:]
        radius2 = (flat**2).sum(axis=-1, keepdims=True)
        focal, x, y, k1, k2 = self.lens
        return np.asarray(focal * flat * (1 + radius2 * (k1 + k2 * radius2)) + [x, y])

    def pixel_mm(self, place_mm: Floats) -> float:
        return float(np.median(self.ahead(place_mm[None])[..., 2]) / self.lens[0])


def first_guess(printed_mm: Floats, seen_px: Floats, shape: tuple[int, ...]) -> Cameras:
    """With the best of a few focal lengths. `seen_px` is NaN where a point is hidden."""
    x, y = (shape[1] - 1) / 2, (shape[0] - 1) / 2

    def posed(focal: float, views_px: Floats) -> Cameras:
        matrix, poses = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]), []
        for pixels, found in zip(views_px, np.isfinite(views_px[..., 0]), strict=True):
            given = printed_mm[found], pixels[found], matrix, None
            _, turn, shift = cv2.solvePnP(*given, flags=cv2.SOLVEPNP_SQPNP)
            poses.append(np.column_stack([cv2.Rodrigues(turn)[0], shift]))
        return Cameras(np.array([focal, x, y, 0, 0]), np.array(poses))

    def miss_px(focal: float) -> float:
        few = seen_px[:: len(seen_px) // 5 + 1]
        return float(np.nanmedian(np.abs(posed(focal, few).project(printed_mm) - few)))

    return posed(min(max(shape) * np.geomspace(0.4, 10, 25), key=miss_px), seen_px)


def adjust(
    cameras: Cameras, points_mm: Floats, seen_px: Floats, shape: tuple[int, ...]
) -> tuple[Cameras, Floats, Floats]:
    """Returns the best cameras and points, and how far each sighting misses, in pixels.

    The points are corners of markers. They give scale and frame, but may yield, as paper does.

    A camera that circles a flat mat cannot tell a shift of its principal point from a longer lens,
    except through distortion. So that point is held near the middle. Heights hardly depend on it.
    """
    found, views = np.isfinite(seen_px[..., 0]), len(cameras)
    nominal_mm, size = points_mm, 5 + 6 * views
    expected = np.array([cameras.lens[0], (shape[1] - 1) / 2, (shape[0] - 1) / 2, 0, 0])
    firmness = np.array([max(shape), *[_OFF_CENTRE * max(shape)] * 2, 0.5, 1]) ** -2.0
    columns = np.column_stack(
        [np.tile(np.arange(5), (views, 1)), np.arange(5, size).reshape(-1, 6)]
    )
    for _ in range(20):
        misses = np.where(found[..., None], seen_px - cameras.project(points_mm), 0)
        distances = np.linalg.norm(misses, axis=-1)
        noise = max(np.median(distances[found]), _LEAST_NOISE_PX)
        roots = (found / np.hypot(noise, distances / 2.5))[..., None, None]  # of Cauchy's weights
        by_camera, by_point = (roots * each for each in _derivatives(cameras, points_mm))
        misses = misses[..., None] * roots
        flat = by_camera.reshape(views, -1, 11)
        normal, right = np.zeros((size, size)), np.zeros(size)
        np.add.at(normal, (columns[:, :, None], columns[:, None]), flat.mT @ flat)
        np.add.at(right, columns, (flat.mT @ misses.reshape(views, -1, 1))[..., 0])
        normal[range(5), range(5)] += firmness
        right[:5] += firmness * (expected - cameras.lens)
        strayed = points_mm - nominal_mm
        held = 1 / (_PRINT_MM * np.maximum(_PRINT_MM, np.abs(strayed) / 2))
        inverse = np.linalg.inv((by_point.mT @ by_point).sum(axis=0) + held[..., None] * np.eye(3))
        pull = (by_point.mT @ misses).sum(axis=0) - (held * strayed)[..., None]
        mixed = by_point.mT @ by_camera  # the points are eliminated: Schur's complement
        own = mixed[..., 5:].transpose(1, 2, 0, 3).reshape(-1, 3, 6 * views)
        mixed = np.concatenate([mixed[..., :5].sum(axis=0), own], axis=-1)
        passed = (inverse @ mixed).reshape(-1, size).T
        normal -= passed @ mixed.reshape(-1, size)
        step = np.linalg.solve(
            normal + 1e-9 * np.diag(normal.diagonal()), right - passed @ pull.ravel()
        )
        points_mm = points_mm + (inverse @ (pull - (mixed @ step)[..., None]))[..., 0]
        cameras = _stepped(cameras, step)
        if np.abs(step[5:].reshape(-1, 6)[:, 3:]).max() < 3e-3:
            break
    return cameras, points_mm, np.linalg.norm(seen_px - cameras.project(points_mm), axis=-1)


def _derivatives(cameras: Cameras, points_mm: Floats) -> tuple[Floats, Floats]:
    """Of each pixel: by the lens, a small turn and a shift of its camera; and by its point."""
    ahead, (focal, _, _, k1, k2) = cameras.ahead(points_mm), cameras.lens
    flat = (ahead[..., :2] / ahead[..., 2:])[..., None]
    radius2 = flat.mT @ flat
    swell, unit = 1 + radius2 * (k1 + k2 * radius2), np.eye(2) + 0 * radius2
    by_flat = focal * (swell * unit + (2 * k1 + 4 * k2 * radius2) * flat * flat.mT)
    by_ahead = by_flat @ np.concatenate([unit, -flat], axis=-1) / ahead[..., 2, None, None]
    by_lens = [flat * swell, unit, focal * flat * radius2, focal * flat * radius2**2]
    by_turn = np.cross(ahead[:, :, None], by_ahead)
    by_camera = np.concatenate([*by_lens, by_turn, by_ahead], axis=-1)
    return by_camera, by_ahead @ cameras.poses[:, None, :, :3]


def _stepped(cameras: Cameras, step: Floats) -> Cameras:
    moves = step[5:].reshape(-1, 6)
    poses = np.array([cv2.Rodrigues(move[:3])[0] for move in moves]) @ cameras.poses
    poses[..., 3] += moves[:, 3:]
    return Cameras(cameras.lens + step[:5], poses)
