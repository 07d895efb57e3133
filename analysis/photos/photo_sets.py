"""Which files are photos, and which folders hold a set of them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import Mat, load_mat, standard_mat

RAW_ENDINGS = (".nef", ".dng", ".cr3", ".cr2", ".arw")
ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", *RAW_ENDINGS)
"""Of files that share a name, the one with the earliest ending is used."""
LEAST_VIEWS = 12
MOST_VIEWS = 120

_SIDECAR_ENDINGS = (".json", ".xmp", ".pdf", ".md")
_KINDS_BY_NAME_PART = {
    "mask": "mask",
    "thumb": "thumbnail",
    "preview": "preview",
    "depth": "depth map",
    "screenshot": "screenshot",
}


def is_photo(file: Path) -> bool:
    """Whether the file's ending is that of a picture."""
    return file.suffix.lower() in ENDINGS


def is_photo_set(files: Sequence[Path]) -> bool:
    """Whether nearly all of a folder's own files are photos, and not scans with screenshots."""
    photos = [file for file in files if is_photo(file)]
    others = [file for file in files if file.suffix.lower() not in ENDINGS + _SIDECAR_ENDINGS]
    return len(photos) >= 3 and len(photos) > 3 * len(others)


def holds_photos(path: Path) -> bool:
    """Whether the path is a folder with at least one picture in it."""
    return path.is_dir() and any(map(is_photo, path.iterdir()))


def one_per_view(files: Iterable[Path]) -> list[Path]:
    """The photos in name order, with only one of a raw file and a JPEG that share a name."""
    chosen: dict[str, Path] = {}
    for file in sorted(filter(is_photo, files), key=lambda f: ENDINGS.index(f.suffix.lower())):
        chosen.setdefault(file.stem, file)
    return sorted(chosen.values())


def mat_file_in(folder: Path) -> Path | None:
    """The folder's mat.json, if it has one."""
    return next((file for file in folder.iterdir() if file.name.lower() == "mat.json"), None)


def mat_for(
    folder: Path,
    given: Mat | str | PathLike[str] | None = None,
    bars_mm: tuple[float, float] | None = None,
) -> Mat:
    """The mat of a photo set: the given one, or else the folder's own, or else the standard one.

    `bars_mm` replaces any bar lengths that it holds.
    """
    source = given or mat_file_in(folder) or standard_mat()
    mat = source if isinstance(source, Mat) else load_mat(Path(source))
    return mat.with_bars(bars_mm)


def photos_in(folder: Path) -> list[Path]:
    """One photo for each view, without the pictures that `other_pictures_in` lists."""
    others = other_pictures_in(folder)
    photos = one_per_view(file for file in _pictures_in(folder) if file.name not in others)
    if not photos:
        raise InputError("holds no photos: NEF, CR3, CR2, ARW, DNG, JPEG, PNG or TIFF")
    if len(photos) > MOST_VIEWS:
        raise InputError(
            f"holds {len(photos)} photos, above the limit of {MOST_VIEWS} for one heap"
        )
    return photos


def other_pictures_in(folder: Path) -> dict[str, str]:
    """The names of the masks, thumbnails and the like, each with why it is not a photo."""
    names = [file.name for file in _pictures_in(folder)]
    folded_names = {name.casefold() for name in names}
    # A word that is in every name says what was photographed, as in "face mask powder 01.jpg".
    usual_counts = {
        part: min((name.count(part) for name in folded_names), default=0)
        for part in _KINDS_BY_NAME_PART
    }
    others = {}
    for name in names:
        folded = name.casefold()
        kinds = [
            kind
            for part, kind in _KINDS_BY_NAME_PART.items()
            if folded.count(part) > usual_counts[part]
        ]
        # COLMAP calls the mask of v01.jpg "v01.jpg.png".
        if folded.endswith(".png") and folded.removesuffix(".png") in folded_names:
            kinds.append("mask")
        if kinds:
            others[name] = f"not a photo: it is named like a {kinds[0]}"
    return others


def _pictures_in(folder: Path) -> list[Path]:
    visible = (file for file in folder.iterdir() if not file.name.startswith((".", "~")))
    return sorted(filter(is_photo, visible))
