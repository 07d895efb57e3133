"""Decoding photos."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, blaming, library_errors
from surfgrade.analysis.surfaces import SIMULATED_MARK

if TYPE_CHECKING:
    from PIL.Image import Image

Picture = NDArray[np.uint8]

MOST_PIXELS = 85_000_000
COLOUR_STEP = 4
_WORKING_PIXELS = 13_000_000
_SUBFILE_TYPE, _REDUCED, _DNG_VERSION = 254, 1, 50706
_CODES = np.arange(256, dtype=np.float32) / 255
LINEAR = np.where(_CODES < 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4)
"""The light that each sRGB code stands for."""


@dataclass(frozen=True, slots=True, eq=False)
class Photo:
    grey: Picture  # halved until it has at most 13 MP; as on the sensor, whatever EXIF says is up
    colour: Picture  # [row, column, rgb], in blocks of COLOUR_STEP pixels
    simulated: bool


def read_photo(path: Path) -> Photo:
    with blaming(path):
        with path.open("rb") as file:
            simulated = SIMULATED_MARK.encode() in file.read(1 << 16)
        with library_errors("photo"):
            image = _decoded(path)
            grey = image.convert("L")
            colour = image.reduce(COLOUR_STEP).convert("RGB")
    return Photo(np.asarray(grey), np.asarray(colour), simulated)


def _decoded(path: Path) -> "Image":
    from PIL import Image, TiffImagePlugin

    if path.suffix.lower() in (".nef", ".dng"):
        return _developed(path)
    with Image.open(path, formats=["JPEG", "PNG", "TIFF"]) as image:
        if isinstance(image, TiffImagePlugin.TiffImageFile) and (
            image.tag_v2.get(_SUBFILE_TYPE) == _REDUCED or _DNG_VERSION in image.tag_v2
        ):
            return _developed(path)  # a renamed raw file, of which Pillow sees only the thumbnail
        step = _step(*image.size)
        image.draft(None, (image.width // step, image.height // step))
        image.load()
        if image.mode.startswith("I;16"):
            return _reduced(Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)))
        return _reduced(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _developed(path: Path) -> "Image":
    import rawpy
    from PIL import Image

    with path.open("rb") as file, rawpy.imread(file) as raw:
        rgb = raw.postprocess(
            half_size=_step(raw.sizes.width, raw.sizes.height) > 1,
            demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
            use_camera_wb=True,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            gamma=(2.4, 12.92),
            user_flip=0,
        )
    return _reduced(Image.fromarray(rgb.squeeze()))


def _reduced(image: "Image") -> "Image":
    step = _step(*image.size)
    return image.reduce(step) if step > 1 else image


def _step(width: int, height: int) -> int:
    if width * height > MOST_PIXELS or min(width, height) < 64:
        raise InputError(
            f"has {width} × {height} pixels; a photo needs 64 a side, "
            f"and may have {MOST_PIXELS // 10**6} MP"
        )
    return next(step for step in (1, 2, 4) if width * height <= _WORKING_PIXELS * step**2)
