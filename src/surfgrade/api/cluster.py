"""A Dask cluster as the place where the pipeline runs.

No disk is shared, and no worker ever opens one of our paths: a sample's files go to one worker in
chunks, and are measured there from a scratch copy (see `cluster_task`).

This module chooses the worker, and sends the files again if that worker dies. Dask cannot do either
for us: it does not keep what was sent to a worker, and it would give a worker several samples at
once, so that a sample which kills the worker could not be told from the others.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from surfgrade.analysis.batch import LOCAL, Executor
from surfgrade.analysis.errors import ClusterError, InputError
from surfgrade.analysis.fingerprint import fingerprint
from surfgrade.analysis.pipeline import MeasureSample, Options, Recipes, Result, measure_sample
from surfgrade.analysis.sample_input import SampleInput
from surfgrade.api.cluster_task import SentFile, Task, entry_point
from surfgrade.lazy import lazy_module

dask = lazy_module("dask")
distributed = lazy_module("distributed")
dask_pickle = lazy_module("distributed.protocol.pickle")

_CHUNK_BYTES = 8 << 20
_ATTEMPTS = 3
_LEAST_IN_PROGRESS = 16  # leaves room for workers that join later
_POLL_S = 0.25
_QUICK_POLL_S = 0.005


class WorkerLost(InputError):
    """Every Dask worker that was given this sample died."""

    code = "worker_lost"


class _PeerGone(Exception):
    """A worker or the scheduler went away during a call."""


def executor_at(scheduler: str | None) -> Executor:
    """Return the cluster at this address, or this machine if there is no address."""
    return LOCAL if scheduler is None else Cluster(scheduler)


class Cluster:
    """An `Executor` on a Dask cluster. Within its `with` block, many threads may use it."""

    def __init__(self, address: str, measure: MeasureSample = measure_sample) -> None:
        """`measure` is the function that the workers run."""
        self._address = address
        self._measure = measure
        self._busy: set[str] = set()
        self._choosing = threading.Lock()
        self._worker_freed = threading.Event()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        self._client = self._connect()
        try:
            self.workers = len(self._wait_for_workers())
            for worker, answer in self._client.run(entry_point(), on_error="ignore").items():
                self._check_release(worker, answer[0])
        except BaseException:
            _close(self._client)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Let other threads give up first: a call into a closing client may never return."""
        self._closing.set()
        deadline = time.monotonic() + self._timeout_s
        while (self._busy or self._choosing.locked()) and time.monotonic() < deadline:
            time.sleep(_QUICK_POLL_S)
        _close(self._client)

    def side_by_side(self, paths: Sequence[Path]) -> int:
        return max(_LEAST_IN_PROGRESS, 2 * self.workers)

    def measure_sample(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result:
        """Run the pipeline on a free worker, with all of that worker's threads."""
        paths = list(files)
        for _ in range(_ATTEMPTS):
            with self._free_worker() as (worker, threads):
                task = Task(self._measure, sample, recipes, replace(options, threads=threads))
                try:
                    release, answer = self._run_on(worker, task, paths)
                except (CancelledError, distributed.KilledWorker, _PeerGone):
                    time.sleep(_POLL_S)  # gives the scheduler time to remove that worker
                    continue
            self._check_release(worker, release)
            if isinstance(answer, ClusterError):
                raise self._error(f"worker {worker} {answer.cause}")
            if isinstance(answer, InputError):
                raise answer
            return answer
        self._wait_for_workers()  # raises if the whole cluster has gone: no fault of the sample
        raise WorkerLost(
            f"was given up after {_ATTEMPTS} Dask workers died while they measured it: "
            "check that they have enough memory"
        )

    def _connect(self) -> Any:
        try:
            client_class = distributed.Client
        except ImportError as error:
            raise self._error("needs Dask: pip install 'surfgrade[dask]'") from error
        timeout = dask.config.get("distributed.comm.timeouts.connect")
        self._timeout_s: float = dask.utils.parse_timedelta(timeout)
        if not self._address.strip():  # Dask would start a cluster of its own
            raise ClusterError("the scheduler's address is empty")
        # The constructor starts a thread and then connects. If it raises, we still need the object.
        client = client_class.__new__(client_class)
        try:
            client.__init__(self._address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            _close(client)
            raise self._error(f"no Dask scheduler answers: {error}") from error
        return client

    def _run_on(
        self, worker: str, task: Task, paths: Sequence[Path]
    ) -> tuple[str, Result | InputError]:
        """Return the worker's release and its answer."""
        chunks = []
        files = []
        for path in paths:
            sent = self._send_file(path, worker)
            chunks += sent
            files.append(SentFile(str(path), path.name, len(sent)))
        packed = dask_pickle.dumps(replace(task, files=files))
        with _peer_errors():
            future = self._client.submit(
                entry_point(),
                fingerprint(),
                packed,
                *chunks,
                workers=[worker],
                allow_other_workers=True,
                pure=False,
            )
        while not future.done():
            if self._closing.wait(_QUICK_POLL_S):
                raise CancelledError
        answer: tuple[str, Result | InputError] = future.result()
        return answer

    def _send_file(self, path: Path, worker: str) -> list[object]:
        """Return Dask's handle for each chunk."""
        chunks = []
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                if self._closing.is_set():
                    raise CancelledError
                with _peer_errors():
                    chunks.append(self._client.scatter(chunk, workers=[worker], hash=False))
        return chunks

    @contextmanager
    def _free_worker(self) -> Iterator[tuple[str, int]]:
        """Wait for a worker that has no sample, and reserve it. Yields its address and threads."""
        with self._choosing:
            while True:
                self._worker_freed.clear()
                threads = self._wait_for_workers()
                worker = next((each for each in threads if each not in self._busy), None)
                if worker:
                    break
                self._worker_freed.wait(_POLL_S)
            self._busy.add(worker)
        try:
            yield worker, threads[worker]
        finally:
            self._busy.discard(worker)
            self._worker_freed.set()

    def _wait_for_workers(self) -> dict[str, int]:
        """Return the number of threads of each worker, as soon as there is a worker."""
        deadline = time.monotonic() + self._timeout_s
        while self._client.status == "running" and not self._closing.is_set():
            try:
                with _peer_errors():
                    threads = dict(self._client.nthreads())
            except _PeerGone:
                break
            if threads:
                return threads
            if time.monotonic() > deadline:
                raise self._error(f"the scheduler has had no worker for {self._timeout_s:g} s")
            time.sleep(_POLL_S)
        raise self._error("lost the Dask scheduler")

    def _check_release(self, worker: str, release: str) -> None:
        if release != fingerprint():
            raise self._error(
                f"worker {worker} has {release}, and this is {fingerprint()}: "
                "install the same release on every worker, and restart them"
            )

    def _error(self, cause: str) -> ClusterError:
        error = ClusterError(cause)
        error.file = self._address
        return error


def _close(client: Any) -> None:
    """Close a Dask client and end its thread, whether or not it is connected.

    A client that is left open closes itself when it is collected. That takes a lock which every
    starting client holds, so it can make another client fail. A client that gave up connecting
    counts as closed, and Dask then never ends its thread.
    """
    if hasattr(client, "_loop_runner"):  # if not, the constructor failed before it made a thread
        client.close()
        client._loop_runner.stop()


@contextmanager
def _peer_errors() -> Iterator[None]:
    """Dask reports a peer that has gone through many types of exception."""
    try:
        yield
    except Exception as error:
        raise _PeerGone from error
