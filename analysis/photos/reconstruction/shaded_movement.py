"""Whether the heap stayed as it was, judged by how the photos differ from their renderings.

What the fit gets wrong changes little from one view to the next. A slump or a hand changes the
light at once, and over a whole region. That shows even on powder that has no grain.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.photos.reconstruction.checks import Rejections
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.movement import (
    LOWEST_MM,
    WELL_SEEN_WEIGHT,
    of_nearby_pairs,
    unchanged_views,
)
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats

_CELL_MM = 0.8
_PATCH_CELLS = 3
_LARGEST_CHANGE = 8  # of a cell, times the median. The edges of lumps would count for too much.
# A change is judged between these two blurs. Broader ones come from the lens and the lamps.
_FINE_BLUR_MM = 3.0
_BROAD_BLUR_MM = 12.0
_REGION_BLUR_MM = 4.0
_MOST_RATIO = 20  # of a region's squared change between two views to that between nearby pairs
_LEAST_USUAL_CHANGE = 0.001  # of the light. In very steady photos, any flaw would stand out.
_MOST_UNSTEADINESS = 3  # of a whole pair. With more, the whole heap has changed.
_LEAST_CHANGED_PATCHES = 3
_LEAST_SHARE_OF_WORST = 0.25


def steady_views(comparison: Comparison, heights_mm: Singles, rejections: Rejections) -> list[int]:
    """The indices of the views that are not obstructed. Raises CaptureError if the heap slumped.

    The comparison must be of these heights, and must still have its trends.
    """
    changes = _Changes(comparison, heights_mm)
    return unchanged_views(comparison.views, changes.shares, rejections)


class _Changes:
    """The differences of one comparison, in cells that are grouped into patches."""

    def __init__(self, comparison: Comparison, heights_mm: Singles) -> None:
        side = max(1, round(_CELL_MM / comparison.grid.pitch_mm))
        is_raised = heights_mm > LOWEST_MM
        self._patch_mm = _PATCH_CELLS * side * comparison.grid.pitch_mm
        self._azimuths = comparison.lamp_azimuths
        self._values = [_averaged(each, side) for each in comparison.differences.values]
        self._is_seen = [
            _averaged(((each > WELL_SEEN_WEIGHT) & is_raised) * np.uint8(255), side) == 255
            for each in comparison.differences.weights
        ]

    def shares(self, kept: list[int]) -> Floats:
        """For each kept view and the next, the share of the patches that changed."""
        log_ratios = self._log_ratios(kept)
        changed = np.count_nonzero(log_ratios > math.log(_MOST_RATIO), axis=(1, 2))
        changed[changed < _LEAST_CHANGED_PATCHES] = 0
        shares = changed / np.maximum(np.count_nonzero(np.isfinite(log_ratios), axis=(1, 2)), 1)
        # Two views of another heap differ a little, since they do not lie on the fitted surface.
        return np.where(shares > _LEAST_SHARE_OF_WORST * shares.max(), shares, 0)

    def _log_ratios(self, kept: list[int]) -> Floats:
        """[pair, row, column]: of each patch's change to that of nearby pairs. NaN if unknown."""
        following = kept[1:] + kept[:1]
        squares = np.array([self._squares(*pair) for pair in zip(kept, following, strict=True)])
        if np.isnan(squares).all():
            return squares
        # Where photos are missing, the light changes more from one view to the next.
        turns = (self._azimuths[following] - self._azimuths[kept]) % DIRECTIONS
        turns = np.minimum(turns, DIRECTIONS - turns)
        squares /= np.maximum(turns / np.median(turns), 1)[:, None, None] ** 2
        usual = max(np.nanmedian(squares), _LEAST_USUAL_CHANGE**2)
        # A photo that is shaken more than its neighbour differs from it everywhere.
        for pair in squares:
            if np.isfinite(pair).any():
                pair /= np.clip(np.nanmedian(pair) / usual, 1, _MOST_UNSTEADINESS)
        logarithms = np.log(squares + usual)
        nearby = np.ma.masked_invalid(of_nearby_pairs(logarithms)).mean(axis=0)
        return np.asarray(logarithms - nearby.filled(np.nan))

    def _squares(self, view: int, following: int) -> Floats:
        """The mean square of the change around each patch. NaN unless both views see the patch."""
        is_shared = self._is_seen[view] & self._is_seen[following]
        cover = _averaged(is_shared.astype(np.float32), _PATCH_CELLS)
        if not is_shared.any():
            return np.full_like(cover, np.nan)
        change = self._values[view] - self._values[following]
        change -= np.median(change[is_shared])
        largest = _LARGEST_CHANGE * np.median(np.abs(change[is_shared]))
        change = _averaged(np.clip(change, -largest, largest) * is_shared, _PATCH_CELLS)
        change /= cover + f4(1e-6)

        def around(values: Floats, sigma_mm: float, least_cover: float) -> Floats:
            """A weighted mean, which shrinks where less than `least_cover` is seen."""
            sigma = sigma_mm / self._patch_mm
            return blurred(values * cover, sigma) / np.maximum(blurred(cover, sigma), least_cover)

        change -= around(change, _BROAD_BLUR_MM, least_cover=1e-3)
        change = around(change, _FINE_BLUR_MM, least_cover=0.7)
        return np.where(cover > 0, around(change**2, _REGION_BLUR_MM, least_cover=0.5), np.nan)


def _averaged(values: NDArray[Any], side: int) -> NDArray[Any]:
    """Over squares of that many points. Rows and columns that are left over are dropped."""
    rows = len(values) // side
    columns = values.shape[1] // side
    whole = values[: rows * side, : columns * side]
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA))
