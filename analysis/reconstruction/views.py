"""The photos with their cameras, and the texture that they show at any one scale."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.reconstruction.cameras import Cameras
from surfgrade.analysis.reconstruction.sampling import UNIT, Grid, Pictures, look_up, weigh
from surfgrade.analysis.reconstruction.shots import Shot
from surfgrade.analysis.surfaces import Floats

T = TypeVar("T")
_BAND = (
    0.5,
    1.2,
)  # standard deviations of the two blurs whose difference is the texture, in pitches
_EVEN_OVER = 2.5  # pitches to either side, within which contrast is made even
_DEPTH_PIXEL, _DEPTH_SLACK = 1.5, 4.0  # in pitches


def blurred(values: NDArray[Any], sigma: float) -> Grid:
    side = 2 * math.ceil(2.5 * sigma) + 1
    return np.asarray(
        cv2.GaussianBlur(values, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)
    )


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

    def textures(self, around_mm: Floats, pitch_mm: float, is_coarse: bool = False) -> Pictures:
        """The detail that a grid of that pitch can hold, with shading gone and contrast made even.

        At a coarse pitch there is little grain, and what stands still in all photos would pass for
        texture: the outline of a cone, and its shading. So that is taken out as well.
        """
        pitch_px = pitch_mm / self.cameras.pixel_mm(_few(around_mm).mean(axis=0))
        step = max(1, int(pitch_px / 1.3))
        corners, size = self.windows(around_mm, step, 6 * pitch_px)
        if is_coarse:
            corners, size = 0 * corners, self.size_px // step
        pitch_px /= step

        def detail(view: int) -> Grid:
            (left, top), (width, height) = corners[view], size * step
            grey = (
                self.shots[view]
                .photo.grey[top : top + height, left : left + width]
                .astype(np.float32)
            )
            grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if step > 1 else grey
            return blurred(grey, _BAND[0] * pitch_px) - blurred(grey, _BAND[1] * pitch_px)

        still = np.median(details := np.array(self.each(detail)), axis=0) if is_coarse else None
        pixels = np.empty((len(self), *size[::-1]), np.int8)

        def even_out(view: int) -> None:
            band = detail(view) if still is None else details[view] - still
            power = cv2.boxFilter(band * band, -1, (2 * round(_EVEN_OVER * pitch_px) + 1,) * 2)
            band /= cv2.sqrt(power + np.float32(1e-4))
            pixels[view] = cv2.multiply(band, UNIT, dtype=cv2.CV_8S)

        self.each(even_out)
        return self.pictures(pixels, step, corners)

    def weights(self, points: Grid, normals: Grid, pitch_mm: float) -> NDArray[np.uint8]:
        """[view, point]: how well each view sees each of the points, which lie that far apart."""
        step = _DEPTH_PIXEL * pitch_mm / self.cameras.pixel_mm(_few(points).mean(axis=0))
        corners, size = self.windows(points, step, 30 * step)
        nearest = np.full((len(self), *size[::-1]), np.inf, np.float32)
        depths, weights = (
            self.pictures(nearest, step, corners),
            np.zeros((len(self), len(points)), np.uint8),
        )
        self.each(
            lambda view: weigh(
                depths, view, points, normals, _DEPTH_SLACK * pitch_mm, weights[view]
            )
        )
        return weights

    def seen(self, pictures: Pictures, points: Grid) -> Grid:
        """[view, …]: what each picture shows at points […, xyz], and 0 beyond it."""
        flat = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
        values = np.zeros((len(self), len(flat)), np.float32)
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


def _few(points_mm: Floats) -> Floats:
    return points_mm[:: len(points_mm) // 3000 + 1].astype(np.float64)
