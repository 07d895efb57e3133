"""Decoding photos: JPEG, PNG, TIFF and raw files."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from surfgrade.analysis.errors import InputError, library_errors, naming_file
from surfgrade.analysis.photos.photo_sets import RAW_ENDINGS
from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.lazy import lazy_module
from surfgrade.photo_files import damage

if TYPE_CHECKING:
    import rawpy

    from surfgrade.analysis.photos.reconstruction import mosaics
else:
    rawpy = lazy_module("rawpy")
    mosaics = lazy_module("surfgrade.analysis.photos.reconstruction.mosaics")

Picture = NDArray[np.uint8]

MOST_PIXELS = 85_000_000
COLOUR_STEP = 4
_LEAST_SIDE_PX = 64
_MOST_WORKING_PIXELS = 13_000_000
_HEADER_BYTES = 1 << 16
_SUBFILE_TYPE_TAG = 254
_THUMBNAIL_SUBFILE = 1
_DNG_VERSION_TAG = 50706

_CODES = np.arange(256, dtype=np.float32) / 255
LINEAR = np.where(_CODES < 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4)
"""The light that each sRGB code stands for."""


@dataclass(frozen=True, slots=True, eq=False)
class Photo:
    """A decoded photo, as it lay on the sensor, whatever its EXIF data says is up."""

    grey: Picture  # halved until it has at most 13 megapixels
    colour: Picture  # [row, column, rgb], averaged over squares of COLOUR_STEP grey pixels
    simulated: bool


def read_photo(path: Path) -> Photo:
    """Raises InputError if the file is damaged, or is too small or too large."""
    with naming_file(path):
        with path.open("rb") as file:
            simulated = SIMULATED_MARK.encode() in file.read(_HEADER_BYTES)
        with library_errors("photo"):
            image = _reduced(_decoded(path, may_reduce=True))
            grey = image.convert("L")
            colour = image.reduce(COLOUR_STEP).convert("RGB")
    return Photo(np.asarray(grey), np.asarray(colour), simulated)


def decode_whole(path: Path) -> Image.Image:
    """Return all of a photo's pixels, in 8 bits. The libraries' own errors pass through."""
    return _decoded(path, may_reduce=False)


def _decoded(path: Path, *, may_reduce: bool) -> Image.Image:
    if path.suffix.lower() in RAW_ENDINGS:
        return _decoded_raw(path, may_reduce)
    with Image.open(path, formats=["JPEG", "PNG", "TIFF"]) as image:
        if _is_renamed_raw(image):
            return _decoded_raw(path, may_reduce)
        factor = _reduction(*image.size)
        if may_reduce:
            image.draft(None, (image.width // factor, image.height // factor))
        image.load()
        if image.mode.startswith("I;16"):
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _is_renamed_raw(image: Image.Image) -> bool:
    """Raw files have the layout of a TIFF, in which Pillow would see only the thumbnail."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    tags = image.tag_v2
    return tags.get(_SUBFILE_TYPE_TAG) == _THUMBNAIL_SUBFILE or _DNG_VERSION_TAG in tags


def _decoded_raw(path: Path, may_reduce: bool) -> Image.Image:
    data = path.read_bytes()
    # LibRaw does not notice that an ARW is cut short: it repeats the last row that it got.
    if fault := damage(data, is_jpeg=False):
        raise InputError(f"truncated or damaged photo: {fault}")
    with rawpy.imread(io.BytesIO(data)) as raw:
        is_halved = _reduction(raw.sizes.width, raw.sizes.height) > 1 and may_reduce
        try:
            rgb = mosaics.halved(raw) if is_halved else None
            if rgb is None:
                rgb = processed_by_libraw(raw, is_halved=is_halved)
        except rawpy.LibRawFileUnsupportedError as error:
            raise InputError(
                "its raw data has a compression that cannot be decoded, such as Nikon's High "
                "Efficiency: set the camera to lossless compression"
            ) from error
    return Image.fromarray(rgb.squeeze())


def processed_by_libraw(raw: "rawpy.RawPy", *, is_halved: bool) -> Picture:
    """[row, column, rgb] in sRGB, with the camera's white balance. It works for any sensor."""
    return np.asarray(
        raw.postprocess(
            half_size=is_halved,
            demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
            use_camera_wb=True,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            gamma=(2.4, 12.92),  # sRGB
            user_flip=0,
        )
    )


def _reduced(image: Image.Image) -> Image.Image:
    factor = _reduction(*image.size)
    return image.reduce(factor) if factor > 1 else image


def _reduction(width: int, height: int) -> int:
    """The factor by which a photo of that size is made smaller."""
    if width * height > MOST_PIXELS or min(width, height) < _LEAST_SIDE_PX:
        raise InputError(
            f"has {width} × {height} pixels; a photo needs at least {_LEAST_SIDE_PX} on each side, "
            f"and may have at most {MOST_PIXELS // 10**6} megapixels"
        )
    return next(n for n in (1, 2, 4) if width * height <= _MOST_WORKING_PIXELS * n**2)
