"""Measurements stored by the content of their files, so that retraining measures only new files."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from surfgrade.analysis.documents import digest, load_json, save_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.fingerprint import fingerprint
from surfgrade.analysis.measurement import Measurement

FOLDER = ".surfgrade-cache"


def cached(
    folder: Path, files: Sequence[Path], settings: object, measure: Callable[[], list[Measurement]]
) -> list[Measurement]:
    """Return what is stored in `folder` for these files and settings, or measure and store it.

    One file may be renamed without being measured again. The names of several files matter,
    because they give the order of photos.
    """
    names = [file.name if len(files) > 1 else file.suffix for file in files]
    contents = [content_digest(file) for file in files]
    entry = folder / f"{digest([fingerprint(), settings, names, contents])}.json"
    with suppress(InputError):
        return load_json(entry, list[Measurement])
    measurements = measure()
    with suppress(InputError, OSError):  # training data may be read-only
        folder.mkdir(exist_ok=True)
        save_json(entry, measurements)
    return measurements


def content_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
