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
from surfgrade.analysis.photos.reconstruction.kernels import (
    TEXTURE_SIGMA,
    Pictures,
    Singles,
    Weights,
    f4,
    look_up,
    weigh,
)
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto
from surfgrade.analysis.surfaces import Floats

T = TypeVar("T")

# A texture is what lies between these two blurs, in units of its scale.
_FINE_BLUR = 0.52
_BROAD_BLUR = 1.15
_STRONG_EDGE = 2.0  # times the heap's typical power; the stronger an edge, the more it is damped
_LEAST_COSINE = 0.33  # of the most oblique view that counts
_DEPTH_PIXEL_PITCHES = 1.5
_DEPTH_TOLERANCE_PITCHES = 2.8


def blurred(values: NDArray[Any], sigma: float) -> Singles:
    """A Gaussian blur along the first two axes."""
    side = 2 * math.ceil(2.5 * sigma) + 1
    return np.asarray(
        cv2.GaussianBlur(values, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)
    )


def local_power(band: Singles, radius: float) -> Singles:
    """The mean square around each pixel. It is never zero."""
    side = 2 * round(radius) + 1
    return np.asarray(cv2.add(cv2.boxFilter(band * band, -1, (side, side)), 1e-5))


def by_axis(points: Singles) -> Singles:
    """From […, xyz] to the [xyz, point] that the kernels take."""
    return np.ascontiguousarray(points.reshape(-1, 3).T, np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Views:
    """The photos in order around the heap, their cameras, and the threads that work on them."""

    photos: list[PreparedPhoto]
    cameras: Cameras
    pool: Executor

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def is_simulated(self) -> bool:
        """Whether any photo says that it was rendered."""
        return any(prepared.photo.simulated for prepared in self.photos)

    @property
    def size_px(self) -> NDArray[np.int64]:
        """The photos' width and height."""
        return np.array(self.photos[0].photo.grey.shape[::-1])

    def for_each(self, work: Callable[[int], T]) -> list[T]:
        """Calls `work` with each view's index, on all threads."""
        return list(self.pool.map(work, range(len(self))))

    def only(self, kept: list[int]) -> "Views":
        """The views with those indices."""
        return Views([self.photos[view] for view in kept], self.cameras[kept], self.pool)

    def pictures(self, pixels: NDArray[Any], step: float, corners_px: NDArray[Any]) -> Pictures:
        """Adds cameras to pixels that are `step` of a photo's wide, and start at those corners."""
        lenses = np.tile(self.cameras.lens, (len(self), 1))
        lenses[:, 0] /= step
        lenses[:, 1:3] = (lenses[:, 1:3] - corners_px + 0.5) / step - 0.5
        poses = np.column_stack([self.cameras.poses.reshape(-1, 12), self.cameras.positions_mm])
        return Pictures(pixels, poses.astype(np.float32), lenses.astype(np.float32))

    def textures(self, around_mm: Floats, scale_mm: float) -> Pictures:
        """The grain of that scale around those points, with its contrast made even.

        Two high-passes take out the shading. Outlines and shadows are stronger than the grain and
        move from view to view, so they are damped.
        """
        scale_px = scale_mm / self.pixel_mm(around_mm)
        step = max(1, int(scale_px / 1.3))
        scale = scale_px / step
        corners_px, size = self.windows(around_mm, step, margin_px=16 * scale_px)
        pixels = np.empty((len(self), *size[::-1]), np.int8)
        middle = tuple(slice(side // 4, 3 * side // 4, side // 60 + 1) for side in size[::-1])

        def make_texture(view: int) -> None:
            band = blurred(self.cut_out(view, corners_px[view], size, step), _FINE_BLUR * scale)
            for _ in range(2):
                band -= blurred(band, _BROAD_BLUR * scale)
            power = local_power(band, 1.2 * scale)
            strong = _STRONG_EDGE * float(np.median(power[middle]))
            divisor = cv2.sqrt(cv2.multiply(power, cv2.add(power, strong), scale=1 / strong))
            cv2.divide(band, divisor, pixels[view], 1.3 * TEXTURE_SIGMA, cv2.CV_8S)

        self.for_each(make_texture)
        return self.pictures(pixels, step, corners_px)

    def cut_out(self, view: int, corner_px: NDArray[Any], size: NDArray[Any], step: int) -> Singles:
        """A window of one photo, averaged over squares of `step` pixels to that final size."""
        left, top = corner_px
        width, height = size * step
        grey = self.photos[view].photo.grey[top : top + height, left : left + width].astype(f4)
        if step == 1:
            return grey
        return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))

    def weights(
        self, points: Singles, normals: Singles, pitch_mm: float, kept: list[int]
    ) -> Weights:
        """[view, point]: how well each kept view sees points that lie `pitch_mm` apart."""
        step = _DEPTH_PIXEL_PITCHES * pitch_mm / self.pixel_mm(points)
        corners_px, size = self.windows(points, step, margin_px=30 * step)
        nearest = np.full((len(self), *size[::-1]), np.inf, np.float32)
        depth_buffers = self.pictures(nearest, step, corners_px)
        weights = np.zeros((len(self), len(points)), np.uint8)
        places = by_axis(points)
        directions = by_axis(normals)
        tolerance_mm = f4(_DEPTH_TOLERANCE_PITCHES * pitch_mm)
        cosine = f4(_LEAST_COSINE)

        def weigh_view(view: int) -> None:
            weigh(depth_buffers, view, places, directions, tolerance_mm, cosine, weights[view])

        list(self.pool.map(weigh_view, kept))
        return weights

    def values_at(self, pictures: Pictures, points: Singles) -> Singles:
        """[view, …]: what each picture shows at the points […, xyz]."""
        places = by_axis(points)
        values = np.empty((len(self), places.shape[1]), np.float32)
        self.for_each(lambda view: look_up(pictures, view, places, values[view]))
        return values.reshape(len(self), *points.shape[:-1])

    def windows(
        self, points_mm: Floats, step: float, margin_px: float
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where the points lie in the photos: a corner for each photo, and one size, in steps."""
        pixels = self.cameras.project(_some_of(points_mm))
        low_px = np.clip(pixels.min(axis=1) - margin_px, 0, self.size_px)
        high_px = np.clip(pixels.max(axis=1) + margin_px, 0, self.size_px)
        size = np.maximum((high_px - low_px).max(axis=0) // step, 4).astype(np.int64)
        return np.minimum(low_px, self.size_px - size * step).astype(np.int64), size

    def pixel_mm(self, points_mm: Floats) -> float:
        """The length that one pixel covers at those points."""
        return self.cameras.pixel_mm(_some_of(points_mm).mean(axis=0))


def _some_of(points_mm: Floats) -> Floats:
    return points_mm[:: len(points_mm) // 1000 + 1].astype(np.float64)
