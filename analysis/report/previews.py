"""A photo at the size of a screen, decoded no further than that needs."""

import io
from pathlib import Path

import rawpy
from PIL import Image

from surfgrade.analysis.errors import library_errors, naming_file
from surfgrade.analysis.photos.photo_sets import RAW_ENDINGS
from surfgrade.analysis.report.picture import Picture, jpeg_url

_SIDE_PX = 900


def preview(path: Path) -> Picture:
    """Return the photo in that file, reduced to the size of a screen."""
    with naming_file(path), path.open("rb") as file, library_errors("photo"):
        if path.suffix.lower() in RAW_ENDINGS:
            image = _of_raw(path)
        else:
            image = Image.open(file, formats=["JPEG", "PNG", "TIFF"])
        image.thumbnail((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, reducing_gap=1)
        return Picture(path.name, "", jpeg_url(image, 72))


def _of_raw(path: Path) -> Image.Image:
    """Use the JPEG that a camera stores within a raw file. Without one, develop the raw data."""
    with path.open("rb") as file, rawpy.imread(file) as raw:
        try:
            thumbnail = raw.extract_thumb()
            if thumbnail.format == rawpy.ThumbFormat.JPEG:
                return Image.open(io.BytesIO(thumbnail.data), formats=["JPEG"])
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            pass
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True).squeeze())
