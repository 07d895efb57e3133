"""Many inputs, on all cores, in order, with one bad file stopping none of the others."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, Self, TypeVar

from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import ClusterError, InputError, blaming
from surfgrade.analysis.photos.photo_sets import is_photo_set
from surfgrade.analysis.pipeline import Options, Recipes, Result, measure_sample
from surfgrade.analysis.sample_input import SampleInput

_LARGE_FILE_BYTES = 64 << 20
_LITTER = ("thumbs.db", "desktop.ini", "sha256sums", "mat.json", "mat.pdf")
T = TypeVar("T")


def files_in(folder: Path) -> list[Path]:
    """At any depth, in name order, without hidden files and the litter that systems leave.

    A folder of photos counts as one file.
    """
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        wanted = (n for n in names if not n.startswith((".", "~")) and n.lower() not in _LITTER)
        files = [Path(parent, name) for name in wanted]
        if is_photo_set(files + [Path(name) for name in folders]):
            files, folders[:] = [Path(parent)], []
        found += files
    return sorted(found)


def expanded(inputs: Iterable[Path]) -> list[Path]:
    """Folders are replaced by their files. An empty one stays, to be reported in its turn."""
    return [file for path in inputs for file in (path.is_dir() and files_in(path)) or [path]]


class Executor(Protocol):
    """Where a batch's inputs are measured: on this machine's cores, or on a cluster."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def side_by_side(self, paths: Sequence[Path]) -> int:
        """How many of these may be under way at once."""

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        """Run the pipeline on these files, or on copies of them."""


class LocalPool:
    """The numerical work releases the GIL, so threads fill the cores without copying anything."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def side_by_side(self, paths: Sequence[Path]) -> int:
        """Large inputs go one at a time, which bounds the memory."""
        has_large = any(
            path.is_dir() or (path.is_file() and path.stat().st_size > _LARGE_FILE_BYTES)
            for path in paths
        )
        return 1 if has_large else max(1, min(cores(), len(paths)))

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        return measure_sample(sample, files, recipes, options)


LOCAL = LocalPool()


def for_each(
    work: Callable[[Path, int], T], paths: Sequence[Path], executor: Executor = LOCAL
) -> Iterator[T | InputError]:
    """`work` gets a file and the number of threads that it may use.

    It is called here, and passes its heavy part to `executor`, which is open meanwhile.
    """

    def attempt(path: Path) -> T | InputError:
        try:
            with blaming(path):
                return work(path, max(1, cores() // side_by_side))
        except ClusterError:
            raise
        except InputError as error:
            error.__context__ = error.__cause__ = None  # their frames hold the file's arrays
            return error.with_traceback(None)

    # The executor closes first, which ends the threads that wait on it.
    with ExitStack() as threads, executor:
        side_by_side = executor.side_by_side(paths)
        pool = threads.enter_context(ThreadPoolExecutor(side_by_side))
        try:
            yield from pool.map(attempt, paths)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def flattened(results: Iterable[list[T] | InputError]) -> Iterator[T | InputError]:
    for result in results:
        yield from [result] if isinstance(result, InputError) else result


def all_or_error(results: Iterable[T | InputError]) -> list[T]:
    """For work that needs every file. The error has a line for each bad one."""
    results = list(results)
    if errors := [str(result) for result in results if isinstance(result, InputError)]:
        raise InputError("\n".join(errors))
    return [result for result in results if not isinstance(result, InputError)]
