"""Takes out the errors that every fit by shading has. Their sizes were found on rendered heaps."""

import numpy as np

from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.optimising import laplacian
from surfgrade.analysis.photos.reconstruction.shading.schedule import ShadedFit
from surfgrade.analysis.photos.reconstruction.views import blurred

_FINE_WAVELENGTH_MM = 1.5
_FINEST_PITCH_MM = 0.2  # A coarser grid loses more of the relief than it exaggerates.
_MOST_CONTRAST_WITHOUT_EXCESS = 0.37  # of that wave; the excess is what it keeps beyond this
_CREASE_BLUR = 0.3  # as a variance in squared pitches, like that excess
_CREASE_BEND_PITCHES = 0.4  # the second difference of a place that counts as half creased
_UNSEEN_LOSS = 0.035  # the share of the relief of lumps, between these two blurs
_LUMP_BLURS_MM = (0.5, 2.0)
_CREASED_SHARE_AMONG_LUMPS = 0.04


def corrected(fit: ShadedFit, heights_mm: Singles) -> Singles:
    """A grid renders fine slopes too faintly, so in sharp light a gentle relief comes out too high.

    A crease or a lump's shoulder is narrower than a cell, and comes out too round instead. Few
    photos see into the creases beside a lump, so it also stands out a little too low.
    """
    pitch_mm = fit.grid.pitch_mm
    contrast = fit.lighting.contrast_kept(_FINE_WAVELENGTH_MM)
    excess = max(contrast - _MOST_CONTRAST_WITHOUT_EXCESS, 0) * (_FINEST_PITCH_MM / pitch_mm) ** 2
    bends = blurred(laplacian(blurred(heights_mm, 1)) ** 2, 1.5)
    creased = bends / (bends + f4(_CREASE_BEND_PITCHES * pitch_mm) ** 2)
    variance = f4(excess) * (1 - creased) - f4(_CREASE_BLUR) * creased

    fine_blur_mm, broad_blur_mm = _LUMP_BLURS_MM
    nearby = fit.grid.broadly_blurred(creased, broad_blur_mm)
    lumps_mm = blurred(heights_mm, fine_blur_mm / pitch_mm)
    lumps_mm -= blurred(heights_mm, broad_blur_mm / pitch_mm)
    lumps_mm *= nearby / (nearby + f4(_CREASED_SHARE_AMONG_LUMPS))
    return np.asarray(heights_mm + variance / 2 * laplacian(heights_mm) + _UNSEEN_LOSS * lumps_mm)
