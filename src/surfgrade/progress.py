"""Progress bars. They go to stderr, and only when that is a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from rich import console, progress
else:
    console = lazy_module("rich.console")
    progress = lazy_module("rich.progress")

T = TypeVar("T")


def tracked(items: Iterable[T], total: int, description: str, wanted: bool = True) -> Iterator[T]:
    """Yield the items, and show how many of `total` are done."""
    if not wanted or not sys.stderr.isatty():
        yield from items
        return
    bar = progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        transient=True,
        # Results on a terminal are printed above the bar. Results in a pipe must stay in the pipe.
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        yield from bar.track(items, total, description=description)
