"""Tells whether one of a config's folders lies within another, even while a share hangs."""

import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path

PATIENCE_S = 2.0


class Folders:
    """Follows the links in some absolute paths. One that does not answer is taken as written."""

    def __init__(self, paths: Iterable[Path | str | None]) -> None:
        self._real: dict[Path, Path] = {}
        threads = [
            threading.Thread(target=self._follow_links, args=[Path(path)], daemon=True)
            for path in paths
            if path
        ]
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + PATIENCE_S
        for thread in threads:
            thread.join(deadline - time.monotonic())

    def lies_within(self, path: Path | str, folder: Path | str) -> bool:
        """Whether the path is that folder, or lies below it."""
        pair = [Path(path), Path(folder)]
        if all(each in self._real for each in pair):
            inner, outer = (self._real[each] for each in pair)
        else:
            inner, outer = (Path(os.path.normpath(each)) for each in pair)
        return inner.is_relative_to(outer)

    def _follow_links(self, path: Path) -> None:
        self._real[path] = Path(os.path.realpath(path))
