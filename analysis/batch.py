"""Works through many inputs on all cores, in order. A bad file stops none of the others."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, Self, TypeVar

from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import ClusterError, InputError, naming_file
from surfgrade.analysis.photos.photo_sets import is_photo_set
from surfgrade.analysis.pipeline import Options, Recipes, Result, measure_sample
from surfgrade.analysis.sample_input import SampleInput

_LARGE_FILE_BYTES = 64 << 20
_IGNORED_NAMES = ("thumbs.db", "desktop.ini", "sha256sums", "mat.json", "mat.pdf")
T = TypeVar("T")


def files_in(folder: Path) -> list[Path]:
    """List a folder's files at any depth, in name order. A folder of photos counts as one file.

    Hidden files, and those that operating systems and this program leave there, are left out.
    """
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files = [Path(parent, name) for name in names if not _is_ignored(name)]
        if is_photo_set(files + [Path(name) for name in folders]):
            found.append(Path(parent))
            folders.clear()
        else:
            found += files
    return sorted(found)


def _is_ignored(name: str) -> bool:
    return name.startswith((".", "~")) or name.lower() in _IGNORED_NAMES


def expanded(inputs: Iterable[Path]) -> list[Path]:
    """Replace each folder by its files. An empty folder stays, so that it is reported as bad."""
    paths = []
    for path in inputs:
        files = files_in(path) if path.is_dir() else []
        paths += files or [path]
    return paths


class Executor(Protocol):
    """Where a batch's inputs are measured: on this machine's cores, or on a cluster."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def side_by_side(self, paths: Sequence[Path]) -> int:
        """Return how many of these inputs may be in progress at once."""

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        """Run the pipeline on these files, or on copies of them."""


class LocalPool:
    """This machine. The numerical work releases the GIL, so threads fill the cores."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def side_by_side(self, paths: Sequence[Path]) -> int:
        """Large inputs go one at a time, which limits the memory that is needed."""
        if any(map(_is_large, paths)):
            return 1
        return max(1, min(cores(), len(paths)))

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        return measure_sample(sample, files, recipes, options)


def _is_large(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.stat().st_size > _LARGE_FILE_BYTES)


LOCAL = LocalPool()


def for_each(
    work: Callable[[Path, int], T], paths: Sequence[Path], executor: Executor = LOCAL
) -> Iterator[T | InputError]:
    """Yield the result of `work` for each path, or its error. A cluster's failure is raised.

    `work` gets a path and the number of threads that it may use. It runs in a thread of this
    process, and passes its heavy part to `executor`, which is kept open meanwhile.
    """

    def attempt(path: Path) -> T | InputError:
        try:
            with naming_file(path):
                return work(path, max(1, cores() // side_by_side))
        except ClusterError:
            raise
        except InputError as error:
            # The frames of these exceptions would keep the file's arrays in memory.
            error.__context__ = None
            error.__cause__ = None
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
    """Yield the members of each list, and each error as it is."""
    for result in results:
        if isinstance(result, InputError):
            yield result
        else:
            yield from result


def all_or_error(results: Iterable[T | InputError]) -> list[T]:
    """Return all results, or raise one error that has a line for each bad file."""
    results = list(results)
    errors = [str(result) for result in results if isinstance(result, InputError)]
    if errors:
        raise InputError("\n".join(errors))
    return [result for result in results if not isinstance(result, InputError)]
