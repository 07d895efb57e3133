"""The decorators with which numerical loops are compiled by numba.

Compiled code is kept on disk: in `NUMBA_CACHE_DIR` if that is set, else beside the package or, if
that folder is not writable, in the user's cache folder.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., object])

COMPILING_NOTE = "Compiling numerical code. This happens once after an installation..."


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL.

    Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning, as it
    marks missing points.
    """
    return _cached(function, fastmath={"reassoc", "nsz"})


def exact_kernel(function: F) -> F:
    """Like `kernel`, but in strict IEEE order, for results that are compared with zero."""
    return _cached(function, fastmath=False)


def inlined(function: F) -> F:
    """Compile a small helper into its callers, which saves counting references to its arrays."""
    return cast(F, numba.njit(inline="always")(function))


def _cached(function: F, fastmath: bool | set[str]) -> F:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled._cache = _QuickCache(function)  # as `cache=True` does with numba's own class
    return cast(F, compiled)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, which here loads compiled code without first loading the whole compiler.

    That would add a quarter of a second to every command. numba still loads it before it compiles.
    """

    def load_overload(self, sig: object, target_context: object) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _CompilingNote(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal, once, why the work takes longer."""

    def __init__(self) -> None:
        self._is_shown = False

    def on_start(self, event: object) -> None:
        if not self._is_shown and sys.stderr and sys.stderr.isatty():
            print(COMPILING_NOTE, file=sys.stderr, flush=True)
        self._is_shown = True

    def on_end(self, event: object) -> None:
        pass


event.register("numba:compile", _CompilingNote())
