"""What can be done with each photo before the others have arrived."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.reconstruction.markers import FoundMarkers, MarkerFinder
from surfgrade.analysis.photos.reconstruction.photos import Photo, read_photo

NOT_A_PHOTO = "not_a_photo"
_LEAST_PURE_SHARE_OF_MASK = 0.98


@dataclass(frozen=True, slots=True, eq=False)
class PreparedPhoto:
    """A decoded photo, and the markers that were found in it."""

    name: str
    photo: Photo
    markers: FoundMarkers


@dataclass(frozen=True, slots=True)
class RejectedPhoto:
    """A photo that cannot be used, and why."""

    name: str
    fault: str  # a key of checks.FAULTS, or NOT_A_PHOTO
    detail: str = ""


def prepare(path: Path, finder: MarkerFinder) -> PreparedPhoto | RejectedPhoto:
    """Decodes one photo and searches it for markers. Any thread may call this."""
    name = path.name.encode(errors="replace").decode()
    try:
        photo = read_photo(path)
    except InputError as error:
        return RejectedPhoto(name, "unreadable", error.cause)
    if _is_mask(photo):
        return RejectedPhoto(name, NOT_A_PHOTO, "it is a mask, of only black and white")
    return PreparedPhoto(name, photo, finder.find(photo))


def _is_mask(photo: Photo) -> bool:
    """A camera's noise never leaves a picture in pure black and pure white alone."""
    grey = photo.grey[::8, ::8]
    black_share = np.mean(grey == 0)
    white_share = np.mean(grey == 255)
    has_both = black_share > 0 and white_share > 0
    return bool(has_both and black_share + white_share > _LEAST_PURE_SHARE_OF_MASK)
