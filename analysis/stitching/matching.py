"""Finds the offset between two overlapping fields from their texture, to a fraction of a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from surfgrade.analysis.stitching.tile import Tile
from surfgrade.analysis.stitching.windows import overlap, shifted
from surfgrade.analysis.surfaces import Floats

_MIN_CORRELATION = 0.6
_MAX_SEARCH_PX = 96
_MAX_REFINEMENT_PX = 2
_MIN_FIT_POINTS = 30


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """Where a second field lies against a first."""

    offset: Floats  # of the second field's first point, in the first field's pixels
    certainty: Floats  # 2 × 2, largest eigenvalue 1; low along grooves, which fix no position
    correlation: float


@dataclass(frozen=True, slots=True, eq=False)
class _Fit:
    offset: Floats
    certainty: Floats
    has_converged: bool
    residual_um: float  # RMS, as are the next two
    signal_um: float
    noise_um: float


def match(first: Tile, second: Tile, expected: Floats) -> Match | None:
    """Search within a third of the overlap's width around the expected offset."""
    offset = np.round(expected).astype(np.intp)
    in_first, in_second = overlap(first.heights.shape, second.heights.shape, offset)
    search_px = min(min(first.heights[in_first].shape) // 3, _MAX_SEARCH_PX)
    if search_px < 2:
        return None
    peak = _correlation_peak(first.heights[in_first], second.heights[in_second], search_px)
    if peak:
        correction, correlation = peak
        fit = _refine(first, second, offset + correction, blur_px=0.8)
        if fit and fit.has_converged:
            return Match(fit.offset, fit.certainty, correlation)
    return _match_long_waves(first, second, expected, search_px)


def _match_long_waves(first: Tile, second: Tile, expected: Floats, search_px: int) -> Match | None:
    """Match fields whose fine texture is lost in noise.

    Long waves give no sharp peak, but repeated fits lead from the stage's position to the true one.
    The result counts only if the fields then differ by nothing but noise.
    """
    offset = np.round(expected).astype(np.intp)
    for _ in range(search_px):
        fit = _refine(first, second, offset, blur_px=2.0)
        if not fit or np.abs(fit.offset - expected).max() > search_px:
            break
        if fit.has_converged:
            is_match = fit.residual_um < min(2 * fit.noise_um, 0.2 * fit.signal_um)
            return Match(fit.offset, fit.certainty, _MIN_CORRELATION) if is_match else None
        offset = np.round(fit.offset).astype(np.intp)
    return None


def _correlation_peak(
    first: Floats, second: Floats, search_px: int
) -> tuple[np.ndarray, float] | None:
    """Return the shift in whole pixels at which two overlaps agree best, and their correlation."""
    template = _fine_texture(second)[search_px:-search_px, search_px:-search_px]
    if not template.any():
        return None
    scores = cv2.matchTemplate(_fine_texture(first), template, cv2.TM_CCOEFF_NORMED)
    # Of equal peaks, as on a grating, prefer the one nearest to the stage's position.
    squared_distance = np.linspace(-1, 1, len(scores)) ** 2
    best = np.argmax(scores - 0.002 * (squared_distance + squared_distance[:, None]))
    shift = np.array(np.unravel_index(best, scores.shape)) - search_px
    correlation = float(scores.flat[best])
    if correlation < _MIN_CORRELATION or np.abs(shift).max() == search_px:
        return None
    return shift, correlation


def _fine_texture(heights: Floats) -> Floats:
    """Remove the finest noise, and also tilt and long waves, which would match anywhere."""
    smooth = cv2.GaussianBlur(heights, (0, 0), 1.0)
    texture = smooth - cv2.blur(smooth, (13, 13))
    margin = min(6, min(heights.shape) // 6)  # where the blur meets the edge, a slope looks bent
    rows, columns = texture.shape
    return np.pad(texture[margin : rows - margin, margin : columns - margin], margin)


def _refine(first: Tile, second: Tile, offset: np.ndarray, blur_px: float) -> _Fit | None:
    """Minimise the difference of the heights by Gauss-Newton. A plane between them stays free."""
    in_first, in_second = overlap(first.heights.shape, second.heights.shape, offset)
    first_heights = first.heights[in_first]
    second_heights = second.heights[in_second]
    if min(first_heights.shape) < 6:
        return None
    size = 2 * round(2 * blur_px) + 1
    fixed = cv2.GaussianBlur(first_heights, (size, size), blur_px)
    moving = cv2.GaussianBlur(second_heights, (size, size), blur_px)

    # The fit uses every second usable point, away from the edges.
    margin = min(6, min(fixed.shape) // 3)
    usable = (first.usable[in_first] & second.usable[in_second]).view(np.uint8)
    rows, columns = np.nonzero(usable[margin:-margin:2, margin:-margin:2])
    if len(rows) < _MIN_FIT_POINTS:
        return None
    rows = 2 * rows + margin
    columns = 2 * columns + margin
    plane_basis = np.linalg.qr(np.column_stack([np.ones(len(rows)), rows, columns]))[0]

    def without_plane(values: Floats) -> Floats:
        return np.asarray(values - plane_basis @ (plane_basis.T @ values))

    y_rise = fixed[rows + 1, columns] - fixed[rows - 1, columns]
    x_rise = fixed[rows, columns + 1] - fixed[rows, columns - 1]
    slopes = without_plane(np.column_stack([y_rise, x_rise]) / np.float64(2))
    normal_matrix = slopes.T @ slopes
    largest = np.linalg.eigvalsh(normal_matrix)[-1]
    if not largest > 0:
        return None
    damped = normal_matrix + 1e-3 * largest * np.eye(2)
    shift = np.zeros(2)
    for _ in range(10):
        whole = np.floor(shift).astype(int)
        moved = shifted(fixed, shift - whole)[rows + whole[0], columns + whole[1]]
        difference = moving[rows, columns] - moved
        step = np.linalg.solve(damped, slopes.T @ difference)
        shift += step
        if np.abs(shift).max() >= _MAX_REFINEMENT_PX or np.abs(step).max() < 1e-3:
            break

    # A second difference has six times the variance of white noise. The blur removes most noise.
    second_differences = np.diff(first_heights - second_heights, 2)[rows, columns - 1]
    blur_gain = np.sum(cv2.getGaussianKernel(size, blur_px) ** 2)
    return _Fit(
        offset=offset + shift,
        certainty=normal_matrix / largest,
        has_converged=np.abs(shift).max() < _MAX_REFINEMENT_PX,
        residual_um=float(np.std(without_plane(difference))),
        signal_um=float(np.std(without_plane(moving[rows, columns]))),
        noise_um=float(np.std(second_differences) / np.sqrt(6) * blur_gain),
    )
