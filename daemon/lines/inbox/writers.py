"""Which files a program on this machine has open for writing."""

import contextlib
import os
import stat
from pathlib import Path


def files_being_written(folder: Path) -> set[str]:
    """Return the names of those within a folder. Other users' programs are hidden from us.

    It reads only links in /proc, and never follows them, so no other share can make it hang.
    """
    prefix = f"{folder.resolve()}/"
    names = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError), os.scandir(process / "fd") as descriptors:
            for descriptor in descriptors:
                with contextlib.suppress(OSError):  # closed a moment ago
                    target = os.readlink(descriptor)  # noqa: PTH115 (pathlib is slow)
                    if target.startswith(prefix) and _allows_writing(descriptor):
                        names.add(target.removeprefix(prefix))
    return names


def _allows_writing(descriptor: os.DirEntry[str]) -> bool:
    """The permissions of the link show how the file was opened."""
    return bool(descriptor.stat(follow_symlinks=False).st_mode & stat.S_IWUSR)
