"""The cone beneath a heap's lumps, and the form that is subtracted from its flank."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.cones import straight_cone

_MOST_POINTS = 20_000
_LEAST_FLANK_POINTS = 50
# Shares of the heap's height. The toe beneath and the rounded top above are not conical.
_FLANK_BOTTOM = 0.1
_FLANK_TOP = 0.85
_ROWS_AT_ONCE = 16  # which keeps the terms of the form in the cache


@dataclass(frozen=True, slots=True, eq=False)
class Cone:
    """The overall shape of a heap, on the heap's own grid."""

    slope: float  # of the straight cone beneath the lumps
    form_mm: Floats  # a cone that may lean, bulge and be oval, as real heaps do
    radius_mm: Floats  # each point's distance from the axis


def fit_cone(heights_mm: Floats, inside: Mask, pitch_mm: float) -> Cone:
    """Fits the straight cone first, and then the form around that cone's axis."""
    flank = _flank_indices(heights_mm, inside)
    rows, columns = np.unravel_index(flank, inside.shape)
    z = heights_mm.flat[flank]
    slope, axis, reach_mm = straight_cone(np.column_stack([columns, rows]) * pitch_mm, z)

    dx = (np.arange(inside.shape[1]) * pitch_mm - axis[0]) / reach_mm
    dy = (np.arange(inside.shape[0]) * pitch_mm - axis[1]) / reach_mm
    radius = np.sqrt(dx**2 + dy[:, None] ** 2) + 1e-9
    design = np.column_stack(_form_terms(dx[columns], dy[rows], radius.flat[flank]))
    coefficients = np.linalg.lstsq(design, z)[0]
    form_mm = np.zeros_like(radius)
    for start in range(0, len(dy), _ROWS_AT_ONCE):
        strip = slice(start, start + _ROWS_AT_ONCE)
        terms = _form_terms(dx, dy[strip, None], radius[strip])
        for coefficient, term in zip(coefficients, terms, strict=True):
            form_mm[strip] += coefficient * term
    return Cone(slope, form_mm, radius * reach_mm)


def _form_terms(dx: Floats, dy: Floats, radius: Floats) -> list[Floats]:
    profile_terms = [np.ones_like(radius), radius, radius**2]
    lean_terms = [dx, dy, dx / radius, dy / radius]
    oval_terms = [dx * dy / radius, (dx**2 - dy**2) / radius]
    return profile_terms + lean_terms + oval_terms


def _flank_indices(heights_mm: Floats, inside: Mask) -> NDArray[np.intp]:
    shares = heights_mm / heights_mm[inside].max()
    indices = np.flatnonzero(inside & (shares > _FLANK_BOTTOM) & (shares < _FLANK_TOP))
    if len(indices) <= _LEAST_FLANK_POINTS:
        indices = np.flatnonzero(inside)
    return indices[:: len(indices) // _MOST_POINTS + 1]
