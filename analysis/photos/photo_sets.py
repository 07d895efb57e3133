"""Which files are photos, and which folders hold a set of them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from surfgrade.analysis.errors import InputError

ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".nef", ".dng")
"""Of files that share a name, the one with the earliest ending is used."""
LEAST_VIEWS, MOST_VIEWS = 12, 120
_SIDECARS = (".json", ".xmp", ".pdf", ".md")


def is_photo(file: Path) -> bool:
    return file.suffix.lower() in ENDINGS


def is_photo_set(files: Sequence[Path]) -> bool:
    """Whether nearly all of a folder's own files are photos, and not scans with screenshots."""
    photos = sum(map(is_photo, files))
    others = sum(not is_photo(file) and file.suffix.lower() not in _SIDECARS for file in files)
    return photos >= 3 and photos > 3 * others


def holds_photos(path: Path) -> bool:
    return path.is_dir() and any(map(is_photo, path.iterdir()))


def one_per_view(files: Iterable[Path]) -> list[Path]:
    photos = sorted(filter(is_photo, files), key=lambda file: -ENDINGS.index(file.suffix.lower()))
    return sorted({file.stem: file for file in photos}.values())


def mat_file_in(folder: Path) -> Path | None:
    return next((file for file in folder.iterdir() if file.name.lower() == "mat.json"), None)


def photos_in(folder: Path) -> list[Path]:
    photos = one_per_view(file for file in folder.iterdir() if not file.name.startswith((".", "~")))
    if not photos:
        raise InputError("holds no photos: NEF, DNG, JPEG, PNG or TIFF")
    if len(photos) > MOST_VIEWS:
        raise InputError(
            f"holds {len(photos)} photos, above the limit of {MOST_VIEWS} for one heap"
        )
    return photos
