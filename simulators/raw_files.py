"""A raw file, laid out as a NEF is: thumbnail first, then preview and mosaic.

Inside it is a DNG, since Nikon's own tags are not published. LibRaw decodes it; readers that know
only TIFF get the thumbnail, as they do from a NEF.
"""

import io
import struct
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from surfgrade.analysis.surfaces import SIMULATED_MARK

WHITE = 2**14 - 1
_XYZ_TO_SRGB = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570)
_THUMBNAIL_SIZE = (160, 120)
_TIFF_TYPES = {"B": 1, "s": 2, "H": 3, "I": 4, "ratio": 5, "signed ratio": 10}
_RGB = 2  # photometric interpretations
_COLOUR_FILTER_ARRAY = 32803
_CFA_PATTERN = 33422  # the tag of TIFF/EP, which is not Exif's tag of that name
_LENS_TAGS = {Tag.FNumber: "ratio", Tag.FocalLength: "ratio", Tag.FocalLengthIn35mmFilm: "H"}

# Where the four directories and the pictures start in the file.
_MAIN_AT = 8
_PREVIEW_AT = 800
_MOSAIC_AT = 1000
_LENS_AT = 1600
_THUMBNAIL_AT = 2048

Level = TypeVar("Level", bound=np.generic)
Tags = dict[int, tuple[str, Sequence[float] | bytes]]
"""A TIFF directory: the type and the values of each tag."""


def raw_from(jpeg: bytes) -> bytes:
    """A raw file for a picture that exists only as a JPEG, and so has the JPEG's flaws."""
    level = np.arange(256) / 255
    linear = np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    rgb = np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))
    filtered = behind_filters(np.moveaxis(rgb, -1, 0))
    return raw_file(np.round(linear * WHITE).astype(np.uint16)[filtered], jpeg)


def behind_filters(colours: Sequence[NDArray[Level]] | NDArray[Level]) -> NDArray[Level]:
    """The mosaic of red, green, green and blue that a sensor takes from three whole colours."""
    red, green, blue = colours
    mosaic = green.copy()
    mosaic[::2, ::2] = red[::2, ::2]
    mosaic[1::2, 1::2] = blue[1::2, 1::2]
    return np.asarray(mosaic)


def raw_file(levels: NDArray[np.uint16], jpeg: bytes) -> bytes:
    """A raw file of linear levels up to `WHITE`. The JPEG gives the preview and the lens data."""
    picture = Image.open(io.BytesIO(jpeg))
    exif = picture.getexif().get_ifd(ExifTags.IFD.Exif)
    lens: Tags = {
        tag: (kind, [float(exif[tag])]) for tag, kind in _LENS_TAGS.items() if tag in exif
    }
    picture.draft("RGB", _THUMBNAIL_SIZE)
    thumbnail = picture.convert("RGB").resize(_THUMBNAIL_SIZE).tobytes()
    preview = _padded(jpeg)
    mosaic = levels.astype("<u2").tobytes()
    rows, columns = levels.shape
    preview_start = _THUMBNAIL_AT + len(thumbnail)
    mosaic_start = preview_start + len(preview)
    directories = {
        _MAIN_AT: _main_tags(has_lens=bool(lens)) | _strip_tags(_THUMBNAIL_AT, thumbnail),
        _PREVIEW_AT: _preview_tags(preview_start, jpeg),
        _MOSAIC_AT: _mosaic_tags((columns, rows)) | _strip_tags(mosaic_start, mosaic),
        _LENS_AT: lens,
    }
    head = b"II*\0" + struct.pack("<I", _MAIN_AT)
    for place, tags in directories.items():
        head = head.ljust(place, b"\0") + _packed_directory(tags, place)
    return b"".join([head.ljust(_THUMBNAIL_AT, b"\0"), thumbnail, preview, mosaic])


def _main_tags(has_lens: bool) -> Tags:
    tags = _image_tags(_THUMBNAIL_SIZE, bits=[8, 8, 8], photometric=_RGB) | {
        Tag.NewSubfileType: ("I", [1]),  # a reduced picture
        Tag.Make: ("s", b"surfgrade\0"),
        Tag.Model: ("s", b"simulated D810\0"),
        Tag.Software: ("s", f"{SIMULATED_MARK}\0".encode()),
        Tag.SubIFDs: ("I", [_PREVIEW_AT, _MOSAIC_AT]),
        Tag.DNGVersion: ("B", [1, 4, 0, 0]),
        Tag.ColorMatrix1: ("signed ratio", _XYZ_TO_SRGB),
        Tag.AsShotNeutral: ("ratio", [1, 1, 1]),
        Tag.CalibrationIlluminant1: ("H", [21]),  # daylight
    }
    if has_lens:
        tags[Tag.ExifOffset] = ("I", [_LENS_AT])
    return tags


def _preview_tags(start: int, jpeg: bytes) -> Tags:
    return {
        Tag.NewSubfileType: ("I", [1]),  # a reduced picture
        Tag.Compression: ("H", [6]),  # JPEG
        Tag.JpegIFOffset: ("I", [start]),
        Tag.JpegIFByteCount: ("I", [len(jpeg)]),
    }


def _mosaic_tags(size: tuple[int, int]) -> Tags:
    return _image_tags(size, bits=[16], photometric=_COLOUR_FILTER_ARRAY) | {
        Tag.NewSubfileType: ("I", [0]),  # the full picture
        Tag.CFARepeatPatternDim: ("H", [2, 2]),
        _CFA_PATTERN: ("B", [0, 1, 1, 2]),
        Tag.WhiteLevel: ("I", [WHITE]),
    }


def _image_tags(size: tuple[int, int], bits: list[int], photometric: int) -> Tags:
    width, height = size
    return {
        Tag.ImageWidth: ("I", [width]),
        Tag.ImageLength: ("I", [height]),
        Tag.RowsPerStrip: ("I", [height]),
        Tag.BitsPerSample: ("H", bits),
        Tag.SamplesPerPixel: ("H", [len(bits)]),
        Tag.Compression: ("H", [1]),  # none
        Tag.PhotometricInterpretation: ("H", [photometric]),
    }


def _strip_tags(start: int, pixels: bytes) -> Tags:
    return {Tag.StripOffsets: ("I", [start]), Tag.StripByteCounts: ("I", [len(pixels)])}


def _packed_directory(tags: Tags, place: int) -> bytes:
    """The entries, and after them the values that are too long for an entry."""
    entries = struct.pack("<H", len(tags))
    long_values = b""
    long_values_at = place + 2 + 12 * len(tags) + 4
    for tag, (kind, numbers) in sorted(tags.items()):
        if kind.endswith("ratio"):
            data = b"".join(struct.pack("<ii", round(n * 10_000), 10_000) for n in numbers)
        else:
            data = struct.pack(f"<{len(numbers)}{kind.replace('s', 'B')}", *map(int, numbers))
        entries += struct.pack("<HHI", tag, _TIFF_TYPES[kind], len(numbers))
        if len(data) <= 4:
            entries += data.ljust(4, b"\0")
        else:
            entries += struct.pack("<I", long_values_at + len(long_values))
            long_values += _padded(data)
    no_next_directory = bytes(4)
    return entries + no_next_directory + long_values


def _padded(data: bytes) -> bytes:
    """In a TIFF, everything starts at an even offset."""
    return data + b"\0" * (len(data) % 2)
