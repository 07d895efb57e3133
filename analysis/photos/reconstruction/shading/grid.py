"""The level grid on which heights are fitted, and the differences that are taken on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from surfgrade.analysis.photos.reconstruction.kernels import Singles
from surfgrade.analysis.photos.reconstruction.locating import RoughHeap
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats, Mask

Spans = NDArray[np.int64]
"""[row, 2]: the first free column of each row, and the column after its last."""

FLANK_MM = 3.0
"""Points that lie higher are certainly on the heap."""
_ROUGH_POINTS_AROUND_HEAP = 4
_MARGIN_MM = 3.0
_BROAD_PITCH_MM = 2.0


@dataclass(frozen=True, eq=False)
class Grid:
    """Places above the mat. Heights belong to it as an array [row, column], in mm."""

    x_mm: Floats
    y_mm: Floats
    pitch_mm: float
    is_free: Mask  # The other points stay on the mat. The grid's border is never free.

    @classmethod
    def around(cls, rough: RoughHeap, pitch_mm: float) -> Self:
        """A grid that covers the heap and some of the mat."""
        is_near = ndimage.binary_dilation(rough.is_heap, iterations=_ROUGH_POINTS_AROUND_HEAP)
        low_mm = rough.points[is_near].min(axis=0)[:2] - _MARGIN_MM
        high_mm = rough.points[is_near].max(axis=0)[:2] + _MARGIN_MM
        x_mm, y_mm = (
            low + pitch_mm * np.arange(fft.next_fast_len(int(span / pitch_mm) + 1, real=True))
            for low, span in zip(low_mm, high_mm - low_mm, strict=True)
        )
        origin_mm = rough.points[0, 0]
        columns, rows = np.meshgrid(
            ((x_mm - origin_mm[0]) / rough.pitch_mm).astype(np.float32),
            ((y_mm - origin_mm[1]) / rough.pitch_mm).astype(np.float32),
        )
        is_free = cv2.remap(is_near.astype(np.uint8), columns, rows, cv2.INTER_NEAREST) > 0
        return cls(x_mm, y_mm, pitch_mm, np.pad(is_free[1:-1, 1:-1], 1))

    def refined(self) -> "Grid":
        """The same region at half the pitch. `doubled` carries heights over to it."""
        pitch_mm = self.pitch_mm / 2
        x_mm, y_mm = (
            axis[0] + pitch_mm * (np.arange(2 * len(axis)) - 0.5) for axis in (self.x_mm, self.y_mm)
        )
        return Grid(x_mm, y_mm, pitch_mm, self.is_free.repeat(2, 0).repeat(2, 1))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.y_mm), len(self.x_mm)

    @cached_property
    def spans(self) -> Spans:
        """The part of each row on which the kernels work."""
        first = self.is_free.argmax(axis=1)
        end = len(self.x_mm) - self.is_free[:, ::-1].argmax(axis=1)
        return np.where(self.is_free.any(axis=1, keepdims=True), np.column_stack([first, end]), 1)

    def points(self, heights_mm: Singles) -> Singles:
        """[row, column, xyz]"""
        return np.stack([*np.meshgrid(self.x_mm, self.y_mm), heights_mm], axis=-1, dtype=np.float32)

    def slopes(self, heights_mm: Singles) -> tuple[Singles, Singles]:
        """Along x and along y, by central differences."""
        return self.slope(heights_mm, along_x=True), self.slope(heights_mm, along_x=False)

    def slope(self, values: Singles, *, along_x: bool) -> Singles:
        """The change per mm along one axis."""
        orders = (1, 0) if along_x else (0, 1)
        scale = 0.5 / self.pitch_mm
        return np.asarray(
            cv2.Sobel(values, -1, *orders, ksize=1, scale=scale, borderType=cv2.BORDER_REPLICATE)
        )

    def broadly_blurred(self, values: Singles, sigma_mm: float) -> Singles:
        """A blur of some millimetres, which is made on fewer points for speed."""
        step = max(1, round(_BROAD_PITCH_MM / self.pitch_mm))
        rows, columns = self.shape
        small = cv2.resize(values, (columns // step, rows // step), interpolation=cv2.INTER_AREA)
        return self.enlarged(blurred(small, sigma_mm / (step * self.pitch_mm)))

    def enlarged(self, small: Singles) -> Singles:
        """Values of fewer points over the same region, interpolated to this grid."""
        return np.asarray(cv2.resize(small, self.shape[::-1]))


def doubled(heights_mm: Singles) -> Singles:
    """The heights on the grid of half the pitch."""
    return np.asarray(cv2.resize(heights_mm, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4))


def typical(values: NDArray[Any], heights_mm: Singles) -> float:
    """The median on the heap's flank."""
    step = len(values) // 150 + 1
    on_flank = heights_mm[::step, ::step] > min(FLANK_MM, heights_mm.max() / 2)
    return float(np.median(values[::step, ::step][on_flank])) if on_flank.any() else 1.0
