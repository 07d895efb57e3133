"""Overlaps of two arrays, and shifts by a fraction of a pixel."""

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import Floats

Window = tuple[slice, slice]

_TAPS = np.arange(-3, 5)


def overlap(
    shape: tuple[int, ...], other_shape: tuple[int, ...], offset: NDArray[np.intp]
) -> tuple[Window, Window]:
    """Return where two arrays overlap, in the indices of each, if the other starts at `offset`."""
    start = np.maximum(offset, 0)
    end = np.maximum(start, np.minimum(shape, offset + other_shape))
    return _window(start, end), _window(start - offset, end - offset)


def shifted(values: Floats, fraction: Floats) -> Floats:
    """Return the values at each point plus (y, x), both from 0 to 1.

    It uses 8-point Lagrange interpolation, which keeps fine texture better than a cubic does.
    """
    y_weights = _lagrange_weights(fraction[0])
    x_weights = _lagrange_weights(fraction[1])
    padded = np.pad(values, (3, 4), mode="reflect", reflect_type="odd")
    return np.asarray(cv2.sepFilter2D(padded, -1, x_weights, y_weights, anchor=(3, 3))[3:-4, 3:-4])


def _window(start: NDArray[np.intp], end: NDArray[np.intp]) -> Window:
    return slice(start[0], end[0]), slice(start[1], end[1])


def _lagrange_weights(fraction: float) -> Floats:
    return np.array(
        [
            np.prod([(fraction - other) / (tap - other) for other in _TAPS if other != tap])
            for tap in _TAPS
        ]
    )
