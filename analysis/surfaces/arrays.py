"""Names for the array types that the analysis passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

_ON_THE_EDGE = 1e-6  # of a step, so that rounding does not decide about a point on an edge


def missing_as_nan(heights: Floats) -> Floats:
    """Return the heights with NaN for masked and infinite values. The array is not changed."""
    if type(heights) is not np.ndarray:
        heights = np.asarray(np.ma.filled(heights, np.nan))
    is_infinite = np.isinf(heights)
    if is_infinite.any():
        return np.where(is_infinite, np.nan, heights)
    return heights


def indices_between(ends_um: tuple[float, float] | None, step_um: float, count: int) -> slice:
    """The points of an axis that lie between two positions, both included. None means all."""
    if ends_um is None:
        return slice(0, count)
    first = int(np.clip(np.ceil(ends_um[0] / step_um - _ON_THE_EDGE), 0, count))
    after_last = int(np.clip(np.floor(ends_um[1] / step_um + _ON_THE_EDGE) + 1, first, count))
    return slice(first, after_last)
