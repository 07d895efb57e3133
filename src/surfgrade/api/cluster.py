"""A Dask cluster as the executor of a batch.

No disk is shared, and no worker ever opens a path of ours: an input goes to one worker in chunks,
and is measured there from a scratch copy. A worker has one input at a time. That bounds the memory
at both ends, and shows which input it was when a worker dies.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

from surfgrade.analysis.batch import LOCAL, Executor
from surfgrade.analysis.errors import ClusterError, InputError, blaming, is_out_of_space
from surfgrade.analysis.fingerprint import fingerprint
from surfgrade.analysis.pipeline import Options, Recipes, Result, measure_sample
from surfgrade.analysis.sample_input import SampleInput

_CHUNK_BYTES = 8 << 20
_ATTEMPTS = 3
_LEAST_LANES = 16  # leaves room for workers that join later
_POLL_S, _GLANCE_S = 0.25, 0.005
T = TypeVar("T")


class WorkerLost(InputError):
    code = "worker_lost"


def executor_at(scheduler: str | None) -> Executor:
    return LOCAL if scheduler is None else Cluster(scheduler)


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._busy: set[str] = set()
        self._choosing, self._freed = threading.Lock(), threading.Event()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        try:
            dask, distributed = map(import_module, ("dask", "distributed"))
        except ImportError as error:
            raise self._error("needs Dask: pip install 'surfgrade[dask]'") from error
        wait = dask.config.get("distributed.comm.timeouts.connect")
        self._patience_s = dask.utils.parse_timedelta(wait)
        if not self._address.strip():  # for which Dask would start a cluster of its own
            raise ClusterError("the scheduler's address is empty")
        try:
            self._client = distributed.Client(self._address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise self._error(f"no Dask scheduler answers: {error}") from error
        try:
            self.workers = len(self._await_workers())
            for worker, found in self._client.run(_doorman(), on_error="ignore").items():
                self._check_release(worker, found[0])
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Other threads give up first, as a call into a client that is closing may never return."""
        self._closing.set()
        deadline = time.monotonic() + self._patience_s
        while (self._busy or self._choosing.locked()) and time.monotonic() < deadline:
            time.sleep(_GLANCE_S)
        self._client.close()

    def side_by_side(self, paths: Sequence[Path]) -> int:
        return max(_LEAST_LANES, 2 * self.workers)

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        paths = list(files)
        work = partial(_measure_copies, sample, [path.name for path in paths], recipes, options)
        return self.run(work, paths[0].parent, options.threads, lambda _: paths)

    def run(
        self,
        work: Callable[[Path, int], T],
        path: Path,
        threads: int,
        parts: Callable[[Path], Sequence[Path]],
    ) -> T:
        from distributed import KilledWorker

        files = parts(path)
        for _ in range(_ATTEMPTS):
            with self._free_worker() as (worker, its_threads):
                try:
                    found, answer = self._attempt(work, path, files, worker, its_threads)
                except (CancelledError, KilledWorker, _NotSent):
                    time.sleep(_POLL_S)  # for the scheduler to strike that worker off
                    continue
            self._check_release(worker, found)
            if isinstance(answer, ClusterError):
                raise self._error(f"worker {worker} {answer.cause}")
            if isinstance(answer, InputError):
                raise answer
            result: T = answer
            return result
        self._await_workers()  # it is not the input's fault if the whole cluster has gone
        raise WorkerLost(f"set aside after {_ATTEMPTS} Dask workers died on it: is memory short?")

    def _attempt(
        self,
        work: Callable[[Path, int], object],
        path: Path,
        files: Sequence[Path],
        worker: str,
        threads: int,
    ) -> tuple[str, Any]:
        from distributed.protocol import pickle

        chunks, counts = [], {}
        for file in files:
            with file.open("rb") as source:
                blocks = iter(partial(source.read, _CHUNK_BYTES), b"")
                sent = [self._send(block, worker) for block in blocks]
            chunks += sent
            counts[file.name] = len(sent)
        errand = partial(_on_a_copy, work, str(path), path.is_dir(), counts, threads)
        task = pickle.dumps(errand)  # type: ignore[no-untyped-call]
        placing = {"workers": [worker], "allow_other_workers": True, "pure": False}
        with _sending():
            future = self._client.submit(_doorman(), fingerprint(), task, *chunks, **placing)
        while not future.done():
            if self._closing.wait(_GLANCE_S):
                raise CancelledError
        answer: tuple[str, Any] = future.result()
        return answer

    def _send(self, block: bytes, worker: str) -> object:
        if self._closing.is_set():
            raise CancelledError
        with _sending():
            return self._client.scatter(block, workers=[worker], hash=False)

    @contextmanager
    def _free_worker(self) -> Iterator[tuple[str, int]]:
        """Its address and threads."""
        with self._choosing:
            while True:
                self._freed.clear()
                if free := [w for w in self._await_workers().items() if w[0] not in self._busy]:
                    break
                self._freed.wait(_POLL_S)
            self._busy.add(free[0][0])
        try:
            yield free[0]
        finally:
            self._busy.discard(free[0][0])
            self._freed.set()

    def _await_workers(self) -> dict[str, int]:
        """Those that there are now, with their threads."""
        deadline = time.monotonic() + self._patience_s
        while self._client.status == "running" and not self._closing.is_set():
            try:
                with _sending():
                    if workers := self._client.nthreads():
                        return dict(workers)
            except _NotSent:
                break
            if time.monotonic() > deadline:
                raise self._error(f"the scheduler has had no worker for {self._patience_s:g} s")
            time.sleep(_POLL_S)
        raise self._error("lost the Dask scheduler")

    def _check_release(self, worker: str, found: str) -> None:
        if found != fingerprint():
            raise self._error(
                f"worker {worker} has {found}, and this is {fingerprint()}: "
                "install the same on every worker, and restart them"
            )

    def _error(self, cause: str) -> ClusterError:
        error = ClusterError(cause)
        error.file = self._address
        return error


def _measure_copies(
    sample: SampleInput,
    names: list[str],
    recipes: Recipes,
    options: Options,
    folder: Path,
    threads: int,
) -> Result:
    files = [folder / name for name in names]
    return measure_sample(sample, files, recipes, replace(options, threads=threads))


class _NotSent(Exception):
    pass


@contextmanager
def _sending() -> Iterator[None]:
    """Dask reports a peer that has gone through many types of exception."""
    try:
        yield
    except Exception as error:
        raise _NotSent from error


def _doorman() -> Callable[..., tuple[str, Any]]:
    """A nested function travels as code, so it also runs where surfgrade is absent or differs.

    For the same reason the task stays packed until the release is known to be ours.
    """

    def measure(wanted: str = "", task: bytes = b"", *chunks: bytes) -> tuple[str, Any]:
        from distributed.protocol import pickle

        try:
            from surfgrade.analysis.fingerprint import fingerprint as its_fingerprint

            found = its_fingerprint()
        except ImportError:
            found = "no surfgrade, or an old one"
        if found != wanted:
            return found, None
        return found, pickle.loads(task)(chunks)  # type: ignore[no-untyped-call]

    return measure


def _on_a_copy(
    work: Callable[[Path, int], T],
    original: str,
    is_folder: bool,
    counts: dict[str, int],
    threads: int,
    chunks: Sequence[bytes],
) -> T | InputError:
    """Runs on a worker. `counts` says how many of the chunks make each file."""
    from distributed import get_worker

    waiting = list(chunks)
    # Dask itself clears that folder up after a worker that died.
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        folder = Path(scratch, "files")
        copy = folder if is_folder else folder / next(iter(counts))
        try:
            with blaming(copy):
                folder.mkdir()
                for name, count in counts.items():
                    with (folder / name).open("wb") as file:
                        file.writelines(waiting[:count])
                    del waiting[:count]
                return work(copy, threads)
        except InputError as error:
            if is_out_of_space(error):
                return ClusterError(f"has no room for a copy of {original}")
            error.file = (error.file or "").replace(str(copy), original)
            error.cause = error.cause.replace(str(copy), original)
            return error
