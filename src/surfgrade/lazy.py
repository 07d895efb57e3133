"""Imports that wait until a module is first used.

NumPy, numba, OpenCV and matplotlib take up to a second each to load, and most commands need only
some of them. A module that must start fast names its heavy imports at the top, like this:

    if TYPE_CHECKING:
        from surfgrade.analysis.texture import bands
    else:
        bands = lazy_module("surfgrade.analysis.texture.bands")

The first branch is for mypy and import-linter. Annotations that use such a name must not be
evaluated: put them in quotes, or use `from __future__ import annotations`.
"""

from importlib import import_module
from typing import Any


class _LazyModule:
    """Stands for a module. Unlike importlib's LazyLoader, it is safe to use from many threads."""

    def __init__(self, name: str) -> None:
        self.__module_name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self.__module_name), attribute)

    def __reduce__(self) -> tuple[object, ...]:
        return _LazyModule, (self.__module_name,)


def lazy_module(name: str) -> Any:
    """Return an object that imports the named module when one of its attributes is read."""
    return _LazyModule(name)
