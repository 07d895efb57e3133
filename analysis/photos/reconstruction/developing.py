"""Photos for an outside program, which might decode or turn a camera's file in its own way."""

import contextlib
import io
import struct
from pathlib import Path

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from surfgrade.analysis.errors import library_errors, naming_file
from surfgrade.analysis.photos.reconstruction.photos import decode_whole

_CAMERA_TAGS = (Tag.Make, Tag.Model)
_LENS_TAGS = (Tag.FocalLength, Tag.FocalLengthIn35mmFilm)


def develop(photo: Path, target: Path, preview: bytes | None) -> None:
    """Write a photo as a JPEG of the best quality, at full size and as it lay on the sensor.

    It keeps the camera's name, the focal length, and the comment in `preview`, which is the
    camera's own JPEG. Raises InputError if the photo is damaged.
    """
    with naming_file(photo), library_errors("photo"):
        image = decode_whole(photo)
        comment = Image.open(io.BytesIO(preview)).info.get("comment") if preview else None
    image.save(target, quality=100, subsampling=0, exif=_lens_data(photo), comment=comment)


def _lens_data(photo: Path) -> Image.Exif:
    """Empty if Pillow cannot read the format. The program then finds the focal length itself."""
    kept = Image.Exif()
    with contextlib.suppress(OSError, struct.error), Image.open(photo) as original:
        exif = original.getexif()
        lens = exif.get_ifd(ExifTags.IFD.Exif)
        kept.update({tag: exif[tag] for tag in _CAMERA_TAGS if tag in exif})
        kept[ExifTags.IFD.Exif] = {tag: lens[tag] for tag in _LENS_TAGS if tag in lens}
    return kept
