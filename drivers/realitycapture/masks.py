"""Masks for the background, which stands still and would tell the aligner that nothing moved.

A white heap hardly changes as it turns, but the markers around it do. So the mask keeps the convex
hull of everything that changes over the set.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from surfgrade.drivers.devices import Tick

_SMALL = (384, 256)
_LEAST_CHANGE = 40  # grey levels; flicker and noise stay below it
_MARGIN = 6  # in pixels of the small picture


def write_masks(photos: Sequence[Path], tick: Tick) -> bool:
    """Write a mask beside each photo, white where it is to be used. Return False if none fits."""
    smalls = []
    sizes = set()
    for photo in photos:
        tick()
        with Image.open(photo) as picture:
            sizes.add(picture.size)
            picture.draft("L", _SMALL)
            smalls.append(np.asarray(picture.convert("L").resize(_SMALL, Image.Resampling.BOX)))
    if len(sizes) != 1:
        return False
    (size,) = sizes
    if min(size) < min(_SMALL):
        return False
    changing = ndimage.binary_opening(np.ptp(smalls, axis=0) > _LEAST_CHANGE)
    if not changing.any():
        return False
    points = np.argwhere(ndimage.binary_dilation(changing, iterations=_MARGIN))[:, ::-1]
    corners = points[ConvexHull(points).vertices] * np.divide(size, np.subtract(_SMALL, 1))
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=255)
    first, *others = (photo.with_name(f"{photo.name}.mask.png") for photo in photos)
    mask.save(first)
    for other in others:
        shutil.copyfile(first, other)
    return True
