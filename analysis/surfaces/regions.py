"""Connected regions of a mask."""

import numpy as np
from scipy import ndimage

from surfgrade.analysis.surfaces import Mask


def largest_region(mask: Mask) -> Mask:
    """The largest connected part of a mask, with its holes filled."""
    labels, count = ndimage.label(mask)
    if not count:
        return mask
    sizes = np.bincount(labels.ravel())[1:]
    region = labels == 1 + sizes.argmax()
    # The padding joins everything outside the region into the first label.
    gaps, _ = ndimage.label(np.pad(~region, 1, constant_values=True))
    return np.asarray(gaps[1:-1, 1:-1] != 1)
