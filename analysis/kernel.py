"""The decorators with which numerical loops are compiled by numba."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL.

    Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning, as it
    marks missing points.
    """
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz"})
    return cast(F, compiler(function))


def exact_kernel(function: F) -> F:
    """Like `kernel`, but in strict IEEE order, for results that are compared with zero."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """Compile a small helper into its callers, which saves counting references to its arrays."""
    return cast(F, numba.njit(inline="always")(function))
