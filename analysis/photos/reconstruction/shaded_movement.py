"""Whether the heap stayed as it was, judged by how the photos differ from their renderings.

What the fit gets wrong changes little from one view to the next. A slump or a hand changes it at
once, and over a whole region.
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
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats

_CELL_MM = 0.8  # The differences are averaged over cells, which takes out most of the noise.
_PATCH_CELLS = 3
_LEAST_SHARED = 0.4  # of a patch, for two views to be compared on it
_REGION_BLUR_MM = 3.0
_LEAST_REGION_COVER = 0.6
# These two are added to every change, so that very small ones do not count.
_SHARE_OF_TYPICAL_CHANGE = 0.2
_HARMLESS_SHIFT_MM = 0.12  # It makes room for the edges of lumps and shadows.
_TEXTURE_VIEWS = 10
_MOST_RATIO = 3.2  # of a region's change between two views to that between nearby pairs
_LEAST_SHARE_OF_WORST = 0.25


def steady_views(comparison: Comparison, heights_mm: Singles, rejections: Rejections) -> list[int]:
    """The indices of the views that are not obstructed. Raises CaptureError if the heap slumped.

    The comparison must be of these heights, and have its trends removed.
    """
    patches = _Patches(comparison, heights_mm)
    return unchanged_views(comparison.views, patches.changed_shares, rejections)


class _Patches:
    """The differences of one comparison, in cells that are grouped into patches."""

    def __init__(self, comparison: Comparison, heights_mm: Singles) -> None:
        values, weights, by_height, _ = comparison.differences
        side = max(1, round(_CELL_MM / comparison.grid.pitch_mm))
        is_raised = heights_mm > LOWEST_MM
        self._patch_mm = _PATCH_CELLS * side * comparison.grid.pitch_mm
        self._values = [_averaged(each, side) for each in values]
        self._is_seen = [
            _averaged(((each > WELL_SEEN_WEIGHT) & is_raised) * np.uint8(255), side) == 255
            for each in weights
        ]
        some = np.s_[:: max(1, len(values) // _TEXTURE_VIEWS)]
        squares = np.einsum("vyx,vyx->yx", by_height[some], by_height[some])
        squares /= np.maximum(np.count_nonzero(weights[some], axis=0), 1)
        self._harmless = f4(_HARMLESS_SHIFT_MM**2) * _averaged(squares, side * _PATCH_CELLS)

    def changed_shares(self, kept: list[int]) -> Floats:
        """For each kept view and the next, the share that changed, or 0 if no region did."""
        excess = self._log_ratios(kept)
        is_judged = np.isfinite(excess)
        sigma = _REGION_BLUR_MM / self._patch_mm
        shares = np.zeros(len(kept))
        for pair, judged in enumerate(is_judged):
            cover = np.maximum(blurred(judged.astype(np.float32), sigma), _LEAST_REGION_COVER)
            regional = blurred(np.nan_to_num(excess[pair]), sigma) / cover
            if regional.max() > math.log(_MOST_RATIO):
                shares[pair] = np.mean(excess[pair, judged] > math.log(_MOST_RATIO))
        # Two views of another heap differ a little, since they do not lie on the fitted surface.
        return np.where(shares > _LEAST_SHARE_OF_WORST * shares.max(), shares, 0)

    def _log_ratios(self, kept: list[int]) -> Singles:
        """[pair, row, column]: of each patch's change to that of nearby pairs. NaN if unknown."""
        pairs = zip(kept, kept[1:] + kept[:1], strict=True)
        changes = np.array([self._change(*pair) for pair in pairs])
        if np.isnan(changes).all():
            return changes
        floor = _SHARE_OF_TYPICAL_CHANGE * np.nanmedian(changes) + self._harmless + f4(1e-9)
        logarithms = np.log(changes + floor)
        nearby = np.ma.masked_invalid(of_nearby_pairs(logarithms)).mean(axis=0)
        return np.asarray(logarithms - nearby.filled(np.nan), np.float32)

    def _change(self, view: int, following: int) -> Singles:
        """The mean square on each patch. NaN where the two views share too little of it."""
        is_shared = self._is_seen[view] & self._is_seen[following]
        shared = _averaged(is_shared.astype(np.float32), _PATCH_CELLS)
        squares = (self._values[view] - self._values[following]) ** 2 * is_shared
        return _averaged(squares, _PATCH_CELLS) / np.where(shared > _LEAST_SHARED, shared, np.nan)


def _averaged(values: NDArray[Any], side: int) -> NDArray[Any]:
    """Over squares of that many points. Rows and columns that are left over are dropped."""
    rows = len(values) // side
    columns = values.shape[1] // side
    whole = values[: rows * side, : columns * side]
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA))
