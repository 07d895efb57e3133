"""Sets the size of the relief by parallax alone.

Shading cannot tell a low relief in hard light from a high relief in soft light. Parallax can. It
is too faint to show one point's height, but summed over the heap it gives the factor by which a
whole band of wavelengths is too low or too high.
"""

import numpy as np

from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.comparison import BY_HEIGHT, Comparison
from surfgrade.analysis.photos.reconstruction.shading.grid import FLANK_MM, Grid
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting
from surfgrade.analysis.photos.reconstruction.views import blurred

_TRIAL_LIFT_PITCHES = 0.2
_BAND_LIMITS_PITCHES = (0.75, 2.25, 6.5)  # as blurs
_LUMP_BLUR_PITCHES = 3.0
_LUMPY_POWER = 10  # times that of the gentlest quarter of the flank
_RIDGE = 0.02
_LARGEST_CORRECTION = 0.6  # of a band
_UNSEEN_LOSS = np.array([0, 0, 0.03, 0.06])
"""The share of each part that is lost in the creases beside lumps, where few photos show parallax.

It was found on rendered heaps.
"""


def correction_mm(comparison: Comparison, heights_mm: Singles, lighting: Lighting) -> Singles:
    """What must be added to the heights, for each band to have the size that parallax shows.

    The whole heap is lifted and lowered a little, which changes no shading. Noise adds nothing to
    the curvature of the misfit that is found in this way.
    """
    lift_mm = f4(_TRIAL_LIFT_PITCHES * comparison.grid.pitch_mm)

    def gradient_at(trial_mm: Singles) -> Singles:
        comparison.compare(trial_mm, lighting)
        return np.asarray(
            comparison.equations(heights_mm, comparison.misfit(heights_mm))[BY_HEIGHT]
        )

    above = gradient_at(heights_mm + lift_mm)
    below = gradient_at(heights_mm - lift_mm)
    curvature = np.maximum(blurred((above - below) / (2 * lift_mm), 1.5), 0)
    bands_mm = _bands(comparison.grid, heights_mm).reshape(-1, heights_mm.size)
    matrix = (bands_mm * curvature.ravel()) @ bands_mm.T
    matrix += np.diag(_RIDGE * matrix.diagonal() + 1e-6)
    factors = -np.linalg.solve(matrix, bands_mm @ (above + below).ravel() / 2)
    factors = np.clip(factors, -_LARGEST_CORRECTION, _LARGEST_CORRECTION) + _UNSEEN_LOSS
    return np.asarray(factors.astype(np.float32) @ bands_mm).reshape(heights_mm.shape)


def _bands(grid: Grid, heights_mm: Singles) -> Singles:
    """[part, row, column]: two bands of the relief, each apart for gentle and for lumpy places."""
    fine, middle, broad = (blurred(heights_mm, sigma) for sigma in _BAND_LIMITS_PITCHES)
    relief_mm = heights_mm - blurred(heights_mm, _LUMP_BLUR_PITCHES)
    power = blurred(relief_mm**2, _LUMP_BLUR_PITCHES) + f4(1e-12)
    is_flank = heights_mm >= min(FLANK_MM, heights_mm.max())
    lumpiness = power / (power + _LUMPY_POWER * np.percentile(power[is_flank], 25))
    on_flank = np.clip(2 * heights_mm / FLANK_MM - 1, 0, 1) * grid.is_free
    places = (1 - lumpiness) * on_flank, lumpiness * on_flank
    return np.array([band * place for place in places for band in (fine - middle, middle - broad)])
