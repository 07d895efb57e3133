"""Copying a file out of the inbox, and comparing it with an earlier copy."""

import hashlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.lines.inbox.completeness import MAX_FILE_BYTES
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.archive import BLOCK_BYTES
from surfgrade.drivers.export_folder import ExportFolder

_ZERO_TAIL_BYTES = 4096


class Copier:
    """Makes copies that are known to equal their file. Only the line's thread calls it."""

    def __init__(self, folder: ExportFolder, context: LineContext, patience_s: float) -> None:
        self._folder = folder
        self._disk = context.disk
        self._tick = context.control.tick
        self._patience_s = patience_s

    def copy(self, name: str, draft: Path) -> str | None:
        """Return the copy's checksum, or None if it is too early.

        Raises InputError if the file cannot be copied, and waiting has not helped.
        """
        size = self._folder.stamps[name].size
        if size > MAX_FILE_BYTES:
            raise InputError(f"above the limit of {MAX_FILE_BYTES >> 30} GiB")
        if not self._disk.has_room(size):
            return None
        has_waited = self._folder.still_for_s(name) >= self._patience_s
        try:
            with naming_file(name):
                if not has_waited and _ends_in_zeros(self._folder.path / name):
                    return None
            return self._copy_and_compare(name, draft)
        except InputError as error:
            # A Windows writer can deny readers until it has finished, and a share can drop out.
            if has_waited and os.path.lexists(self._folder.path / name):
                raise InputError(f"cannot be read: {error.cause}") from error
            return None

    def _copy_and_compare(self, name: str, draft: Path) -> str | None:
        """A share can report an old size and time, so the file is read a second time."""
        first = hashlib.sha256()
        with draft.open("wb") as target:
            for block in self._blocks(name):
                target.write(block)
                first.update(block)
        second = hashlib.sha256()
        for block in self._blocks(name):
            second.update(block)
        with naming_file(name):
            is_true = first.digest() == second.digest() and self._folder.is_unchanged(name)
        return first.hexdigest() if is_true else None

    def _blocks(self, name: str) -> Iterator[bytes]:
        """A failure to read is the file's fault, an InputError. One to write is the station's."""
        with naming_file(name):
            source = (self._folder.path / name).open("rb")
        with source:
            while True:
                self._tick()
                with naming_file(name):
                    block = source.read(BLOCK_BYTES)
                if not block:
                    return
                yield block


def continues(whole: Path, start: Path) -> bool:
    """Tell whether one file begins with all of another.

    Zeros at the end of `start` do not count, because a writer may reserve its length first.
    """
    with whole.open("rb") as longer, start.open("rb") as shorter:
        blocks = iter(partial(shorter.read, BLOCK_BYTES), b"")
        for block in blocks:
            other = longer.read(len(block))
            if block != other:
                only_zeros_follow = not any(rest.strip(b"\0") for rest in blocks)
                return only_zeros_follow and other.startswith(block.rstrip(b"\0"))
    return True


def _ends_in_zeros(path: Path) -> bool:
    """A file does so if its writer has reserved its length. Most formats read that as heights."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _ZERO_TAIL_BYTES))
        return file.read() == bytes(_ZERO_TAIL_BYTES)
