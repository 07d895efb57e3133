"""The offset between two overlapping fields, from their texture, to a small part of a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from surfgrade.analysis.stitching.tile import Tile, shared, shifted
from surfgrade.analysis.surfaces import Floats

_LEAST_CORRELATION = 0.6
_MOST_SEARCH_PX = 96


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    offset: Floats  # of the second field's first point, in the first field's pixels
    certainty: Floats  # 2 × 2, largest eigenvalue 1: low along grooves, which fix no position
    correlation: float


def match(first: Tile, second: Tile, expected: Floats) -> Match | None:
    """Searches a third of the overlap's width around the expected offset."""
    offset = np.round(expected).astype(np.intp)
    here, there = shared(first.heights.shape, second.heights.shape, offset)
    if (search := min(min(first.heights[here].shape) // 3, _MOST_SEARCH_PX)) < 2:
        return None
    template = _texture(second.heights[there])[search:-search, search:-search]
    if not template.any():
        return None
    scores = cv2.matchTemplate(_texture(first.heights[here]), template, cv2.TM_CCOEFF_NORMED)
    # Of equal peaks, as on a grating, the one nearest to where the stage says.
    distance = np.linspace(-1, 1, len(scores)) ** 2
    peak = np.array(
        np.unravel_index(np.argmax(scores - 0.02 * (distance + distance[:, None])), scores.shape)
    )
    correlation = float(scores[*peak])
    if correlation < _LEAST_CORRELATION or np.abs(peak - search).max() == search:
        return None
    return _refined(first, second, offset + peak - search, correlation)


def _texture(heights: Floats) -> Floats:
    """Without tilt and long waves, which match anywhere, and without the finest noise."""
    fine = cv2.GaussianBlur(heights, (0, 0), 1.0)
    curved = fine - cv2.blur(fine, (13, 13))
    margin = min(6, min(heights.shape) // 6)  # where the blur sees the edge, a slope looks bent
    inner = np.s_[margin : len(curved) - margin, margin : curved.shape[1] - margin]
    return np.pad(curved[inner], margin)


def _refined(first: Tile, second: Tile, offset: np.ndarray, correlation: float) -> Match | None:
    """Gauss-Newton on the heights' difference, with a plane between the fields left free."""
    here, there = shared(first.heights.shape, second.heights.shape, offset)
    fixed, moving = (
        cv2.GaussianBlur(z, (5, 5), 0.8) for z in (first.heights[here], second.heights[there])
    )
    margin = min(6, min(fixed.shape) // 3)
    sound = (first.sound[here] & second.sound[there]).view(np.uint8)
    rows, columns = np.nonzero(sound[margin:-margin:2, margin:-margin:2])
    if len(rows) < 30:
        return None
    rows, columns = 2 * rows + margin, 2 * columns + margin
    plane = np.linalg.qr(np.column_stack([np.ones(len(rows)), rows, columns]))[0]
    slopes = np.column_stack(
        [
            fixed[rows + 1, columns] - fixed[rows - 1, columns],
            fixed[rows, columns + 1] - fixed[rows, columns - 1],
        ]
    ) / np.float64(2)
    slopes -= plane @ (plane.T @ slopes)
    normal = slopes.T @ slopes
    if not (largest := np.linalg.eigvalsh(normal)[-1]) > 0:
        return None
    shift, damped = np.zeros(2), normal + 1e-3 * largest * np.eye(2)
    for _ in range(10):
        y, x = whole = np.floor(shift).astype(int)
        difference = moving[rows, columns] - shifted(fixed, shift - whole)[rows + y, columns + x]
        shift += (step := np.linalg.solve(damped, slopes.T @ difference))
        if np.abs(shift).max() >= 2:
            return None
        if np.abs(step).max() < 1e-3:
            break
    return Match(offset + shift, normal / largest, correlation)
