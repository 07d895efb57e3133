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

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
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


def lazy_names(package: str, names_by_module: Mapping[str, Iterable[str]]) -> Callable[[str], Any]:
    """Return a `__getattr__` for a package that offers names from its modules, loaded on use."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return get


@contextmanager
def postponing(package: ModuleType, submodules: Iterable[str]) -> Iterator[None]:
    """In this block, reading these names of the package does not load them yet. Using them does."""
    names = vars(package)
    lazy = {name: _LazyModule(f"{package.__name__}.{name}") for name in submodules}
    for name, module in lazy.items():
        names.setdefault(name, module)
    try:
        yield
    finally:
        for name, module in lazy.items():
            if names[name] is module:
                del names[name]


@contextmanager
def as_if_not_installed(package: str) -> Iterator[None]:
    """In this block, a library cannot load an optional package that we do not need it to use."""
    hidden: Any = None  # makes an import fail
    sys.modules.setdefault(package, hidden)
    try:
        yield
    finally:
        if sys.modules[package] is hidden:
            del sys.modules[package]
