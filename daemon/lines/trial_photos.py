"""How a rig hands a test photo to the dashboard: in a folder that appears once it is complete.

The folder holds the camera's files, or else a text that says why there are none. Only a line's
last test photo is kept.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surfgrade.analysis.photos.photo_sets import one_per_view
from surfgrade.drivers.devices import DeviceError

_FAULT = "fault.txt"


def folder_of(data: Path, line: str, name: str) -> Path:
    """Where the test photo with that name will be."""
    return data / ".surfgrade-cache" / "test-photos" / line / name


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Provide a folder for the camera's files. A DeviceError in the block is stored there."""
    shutil.rmtree(folder.parent, ignore_errors=True)
    draft = folder.with_name("draft")
    draft.mkdir(parents=True)
    try:
        yield draft
    except DeviceError as error:
        (draft / _FAULT).write_text(str(error), errors="replace")
    draft.rename(folder)


def photo_in(folder: Path) -> Path:
    """The photo in a complete folder. Raises the DeviceError that prevented it."""
    if (folder / _FAULT).exists():
        raise DeviceError((folder / _FAULT).read_text())
    files = sorted(folder.iterdir())
    return (one_per_view(files) or files)[0]
