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


@dataclass(frozen=True, slots=True, eq=False)
class _Fit:
    offset: Floats
    certainty: Floats
    has_settled: bool  # within two pixels of where it began
    residual: float  # RMS in µm, as are the next two
    signal: float
    noise: float


def match(first: Tile, second: Tile, expected: Floats) -> Match | None:
    """Looks within a third of the overlap's width around the expected offset."""
    offset = np.round(expected).astype(np.intp)
    here, there = shared(first.heights.shape, second.heights.shape, offset)
    if (search := min(min(first.heights[here].shape) // 3, _MOST_SEARCH_PX)) < 2:
        return None
    if peak := _correlation_peak(first.heights[here], second.heights[there], search):
        fit = _refined(first, second, offset + peak[0], 0.8)
        if fit and fit.has_settled:
            return Match(fit.offset, fit.certainty, peak[1])
    # Fine texture can be lost in noise while long waves are not. Those have no sharp peak, but lead
    # downhill from the stage's position; and they match only if nothing but noise is left.
    for _ in range(search):
        fit = _refined(first, second, offset, 2.0)
        if not fit or np.abs(fit.offset - expected).max() > search:
            break
        if fit.has_settled:
            is_match = fit.residual < min(2 * fit.noise, 0.2 * fit.signal)
            return Match(fit.offset, fit.certainty, _LEAST_CORRELATION) if is_match else None
        offset = np.round(fit.offset).astype(np.intp)
    return None


def _correlation_peak(
    first: Floats, second: Floats, search: int
) -> tuple[np.ndarray, float] | None:
    template = _texture(second)[search:-search, search:-search]
    if not template.any():
        return None
    scores = cv2.matchTemplate(_texture(first), template, cv2.TM_CCOEFF_NORMED)
    # Of equal peaks, as on a grating, the one nearest to where the stage says.
    distance = np.linspace(-1, 1, len(scores)) ** 2
    best = np.argmax(scores - 0.002 * (distance + distance[:, None]))
    peak, correlation = np.array(np.unravel_index(best, scores.shape)) - search, scores.flat[best]
    if correlation < _LEAST_CORRELATION or np.abs(peak).max() == search:
        return None
    return peak, float(correlation)


def _texture(heights: Floats) -> Floats:
    """Without tilt and long waves, which match anywhere, and without the finest noise."""
    fine = cv2.GaussianBlur(heights, (0, 0), 1.0)
    curved = fine - cv2.blur(fine, (13, 13))
    margin = min(6, min(heights.shape) // 6)  # where the blur sees the edge, a slope looks bent
    inner = np.s_[margin : len(curved) - margin, margin : curved.shape[1] - margin]
    return np.pad(curved[inner], margin)


def _refined(first: Tile, second: Tile, offset: np.ndarray, blur_px: float) -> _Fit | None:
    """Gauss-Newton on the heights' difference, with a plane between the fields left free."""
    here, there = shared(first.heights.shape, second.heights.shape, offset)
    size = 2 * round(2 * blur_px) + 1
    if min(first.heights[here].shape) < 6:
        return None
    fixed, moving = (
        cv2.GaussianBlur(z, (size, size), blur_px)
        for z in (first.heights[here], second.heights[there])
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
        if np.abs(shift).max() >= 2 or np.abs(step).max() < 1e-3:
            break
    residual, signal = (
        float(np.std(values - plane @ (plane.T @ values)))
        for values in (difference, moving[rows, columns])
    )
    # White noise: a second difference has six times its variance, and the blur takes most away.
    rough = np.diff(first.heights[here] - second.heights[there], 2)[rows, columns - 1]
    noise = float(np.std(rough) / np.sqrt(6) * np.sum(cv2.getGaussianKernel(size, blur_px) ** 2))
    return _Fit(offset + shift, normal / largest, np.abs(shift).max() < 2, residual, signal, noise)
