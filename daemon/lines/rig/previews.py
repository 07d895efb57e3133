"""A quick, small picture of a photo, for the checks that are made while the table turns."""

import io
import struct
from pathlib import Path

import numpy as np
from PIL import Image

from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, Photo
from surfgrade.photo_files import jpeg_in

_ENOUGH_PX = (1200, 800)


def preview_of(photo: Path) -> Photo | None:
    """Read a JPEG, or the preview within a raw file. Returns None if there is neither."""
    try:
        jpeg = io.BytesIO(jpeg_in(photo.read_bytes()) or b"")
        with Image.open(jpeg, formats=["JPEG"]) as picture:
            picture.draft("L", _ENOUGH_PX)
            grey = picture.convert("L")
            colour = grey.reduce(COLOUR_STEP).convert("RGB")
            return Photo(np.asarray(grey), np.asarray(colour), False)
    except (OSError, struct.error):
        return None
