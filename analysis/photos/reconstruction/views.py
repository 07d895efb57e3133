"""The photos with their cameras, and the texture that they show at any one scale."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.sampling import (
    UNIT,
    Grid,
    Pictures,
    f4,
    look_up,
    weigh,
)
from surfgrade.analysis.photos.reconstruction.shots import Shot
from surfgrade.analysis.surfaces import Floats

T = TypeVar("T")
_FINE, _BROAD = 0.52, 1.15  # the blurs that bound a texture, in its scale
_LOUD = 2.0  # times the heap's typical power; edges that are louder count ever less
_LEAST_FACING = 0.33  # cosine of the most oblique view that counts
_DEPTH_PIXEL, _DEPTH_SLACK = 1.5, 2.8  # in pitches


def blurred(values: NDArray[Any], sigma: float) -> Grid:
    side = 2 * math.ceil(2.5 * sigma) + 1
    return np.asarray(
        cv2.GaussianBlur(values, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)
    )


def local_power(band: Grid, reach: float) -> Grid:
    side = 2 * round(reach) + 1
    return np.asarray(cv2.add(cv2.boxFilter(band * band, -1, (side, side)), 1e-5))


@dataclass(frozen=True, slots=True, eq=False)
class Views:
    """In order around the heap."""

    shots: list[Shot]
    cameras: Cameras
    pool: Executor

    def __len__(self) -> int:
        return len(self.shots)

    @property
    def size_px(self) -> NDArray[np.int64]:
        return np.array(self.shots[0].photo.grey.shape[::-1])

    def each(self, work: Callable[[int], T]) -> list[T]:
        return list(self.pool.map(work, range(len(self))))

    def only(self, kept: list[int]) -> "Views":
        return Views([self.shots[view] for view in kept], self.cameras[kept], self.pool)

    def pictures(self, pixels: NDArray[Any], step: float, corners_px: NDArray[Any]) -> Pictures:
        """Whose pixels are `step` of a photo's, and start at those corners of it."""
        cameras = self.cameras
        lenses = np.tile(cameras.lens, (len(self), 1))
        lenses[:, 0] /= step
        lenses[:, 1:3] = (lenses[:, 1:3] - corners_px + 0.5) / step - 0.5
        poses = np.column_stack([cameras.poses.reshape(-1, 12), cameras.eyes_mm])
        return Pictures(pixels, poses.astype(np.float32), lenses.astype(np.float32))

    def textures(self, around_mm: Floats, scale_mm: float) -> Pictures:
        """The grain of that scale around those points, with its contrast made even.

        Two high-passes take out the shading. Outlines and shadows are louder than grain, and move
        from view to view, so they are damped.
        """
        scale_px = scale_mm / self.cameras.pixel_mm(_few(around_mm).mean(axis=0))
        step = max(1, int(scale_px / 1.3))
        corners, size = self.windows(around_mm, step, 16 * scale_px)
        pixels, scale = np.empty((len(self), *size[::-1]), np.int8), scale_px / step
        middle = tuple(slice(side // 4, 3 * side // 4, side // 60 + 1) for side in size[::-1])

        def texture(view: int) -> None:
            band = blurred(self.shrunk(view, corners[view], size, step), _FINE * scale)
            for _ in range(2):
                band -= blurred(band, _BROAD * scale)
            power = local_power(band, 1.2 * scale)
            loud = _LOUD * float(np.median(power[middle]))
            divisor = cv2.sqrt(cv2.multiply(power, cv2.add(power, loud), scale=1 / loud))
            cv2.divide(band, divisor, pixels[view], 1.3 * UNIT, cv2.CV_8S)

        self.each(texture)
        return self.pictures(pixels, step, corners)

    def shrunk(self, view: int, corner_px: NDArray[Any], size: NDArray[Any], step: int) -> Grid:
        (left, top), (width, height) = corner_px, size * step
        grey = self.shots[view].photo.grey[top : top + height, left : left + width].astype(f4)
        return np.asarray(
            cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if step > 1 else grey
        )

    def weights(
        self, points: Grid, normals: Grid, pitch_mm: float, kept: list[int]
    ) -> NDArray[np.uint8]:
        """[view, point]: how well each kept view sees points that lie so far apart."""
        step = _DEPTH_PIXEL * pitch_mm / self.cameras.pixel_mm(_few(points).mean(axis=0))
        corners, size = self.windows(points, step, 30 * step)
        nearest = np.full((len(self), *size[::-1]), np.inf, np.float32)
        depths, weights = (
            self.pictures(nearest, step, corners),
            np.zeros((len(self), len(points)), np.uint8),
        )
        given = by_axis(points), by_axis(normals), f4(_DEPTH_SLACK * pitch_mm), f4(_LEAST_FACING)
        list(self.pool.map(lambda view: weigh(depths, view, *given, weights[view]), kept))
        return weights

    def seen(self, pictures: Pictures, points: Grid) -> Grid:
        """[view, …]: what each picture shows at points […, xyz]."""
        flat = by_axis(points)
        values = np.empty((len(self), flat.shape[1]), np.float32)
        self.each(lambda view: look_up(pictures, view, flat, values[view]))
        return values.reshape(len(self), *points.shape[:-1])

    def windows(
        self, points_mm: Floats, step: float, margin_px: float
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where the points lie in each photo: a corner for each, and one size, in steps."""
        whole = self.size_px
        pixels = self.cameras.project(_few(points_mm))
        low = np.clip(pixels.min(axis=1) - margin_px, 0, whole)
        high = np.clip(pixels.max(axis=1) + margin_px, 0, whole)
        size = np.maximum((high - low).max(axis=0) // step, 4).astype(np.int64)
        return np.minimum(low, whole - size * step).astype(np.int64), size


def by_axis(points: Grid) -> Grid:
    return np.ascontiguousarray(points.reshape(-1, 3).T, np.float32)


def _few(points_mm: Floats) -> Floats:
    return points_mm[:: len(points_mm) // 1000 + 1].astype(np.float64)
