"""Files that hold secrets, and that no other user may read or change."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import fcntl
else:
    fcntl = lazy_module("fcntl")  # a worker on Windows imports this module, and has no fcntl


def check_closed(path: Path) -> None:
    """Refuse a file that other users can read. On Windows its mode does not tell that."""
    with naming_file(path):
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise InputError("holds a secret, and is open to other users: chmod 600 it")


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Lock a private folder, which is made if need be. It is on disk when the block ends."""
    with naming_file(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        _hand_over(folder)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        os.fsync(descriptor)  # a power cut must not bring back what was revoked
    finally:
        os.close(descriptor)


def save_privately(path: Path, document: object) -> None:
    """Replace a JSON file with one that only its owner can read."""
    with replacing(path) as draft:
        draft.chmod(0o600)
        _hand_over(draft)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1))


def _hand_over(path: Path) -> None:
    """What is written under sudo must stay readable to the user who runs the station."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
