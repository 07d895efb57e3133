"""Has a station grade its archived samples again, with a cluster's help if there is one."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.api.cluster import Cluster
from surfgrade.api.files import Name
from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.config.station import Config, load_config
from surfgrade.daemon.jobs.worker import Worker
from surfgrade.progress import tracked
from surfgrade.protocols.events import RegradeEvent

_POLL_S = 0.5
_ANSWER_S = 60


def regrade(
    config: Name,
    line: str,
    *,
    sample_id: str | None = None,
    lot: str | None = None,
    product: str | None = None,
    reason: str | None = None,
    by: str | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> int:
    """Queue a line's samples again at a running station, and return how many there are.

    A pass or a fail is changed only if a `reason` is given.
    With `scheduler`, this process then works for the station until they are done, and a Dask
    cluster measures them. The station still grades and stores, so an interruption loses nothing.
    """
    station = load_config(Path(config))
    if station.remote and scheduler is not None:
        raise InputError(
            f"{config}: no remote key may both give orders and work: "
            "regrade with a scheduler on the station's machine"
        )
    with Client(station, timeout_s=_ANSWER_S, by=by) as client:
        queue_samples = partial(client.regrade, line, sample_id, lot, product, reason=reason)
        if scheduler is None:
            return queue_samples()
        # The cluster closes first, which ends the threads that wait on it.
        with ExitStack() as threads, Cluster(scheduler) as cluster:
            status = client.status()
            count = queue_samples()
            if count == 0:
                return 0
            workers = _ClusterWorkers(station, cluster, min(count, cluster.workers))
            threads.enter_context(workers.pool)
            cursor = Cursor(status.log_id, status.last_seq)
            events = _regrade_events(client, cursor, line, workers.raise_any_error)
            try:
                for _ in tracked(range(count), count, "Regrading", progress):
                    next(events)
                workers.finish()
            finally:
                workers.abandon()
    return count


class _ClusterWorkers:
    """Ordinary workers of the station, in threads of this process, that measure on a cluster."""

    def __init__(self, station: Config, cluster: Cluster, count: int) -> None:
        self._is_finishing = threading.Event()
        self._is_abandoned = threading.Event()
        self.pool = ThreadPoolExecutor(count)
        # A cluster cannot run RealityCapture, so its photos are left to other workers.
        config = structs.replace(station, realitycapture=None)
        self._running: list[Future[None]] = []
        for _ in range(count):
            worker = Worker(config, measure=cluster.measure_sample)
            self._running.append(self.pool.submit(worker.work_until, self._may_stop))

    def raise_any_error(self) -> None:
        for worker in self._running:
            if worker.done():
                worker.result()

    def finish(self) -> None:
        """Wait until each worker has found the queue empty."""
        self._is_finishing.set()
        for worker in self._running:
            worker.result()

    def abandon(self) -> None:
        """Let each worker stop after the job that it has."""
        self._is_abandoned.set()

    def _may_stop(self, result: object) -> bool:
        is_idle = result is None
        return self._is_abandoned.is_set() or (self._is_finishing.is_set() and is_idle)


def _regrade_events(
    client: Client, cursor: Cursor, line: str, while_waiting: Callable[[], None]
) -> Iterator[RegradeEvent]:
    while True:
        for event in client.events(cursor, timeout_s=_POLL_S):
            cursor = structs.replace(cursor, seq=event.seq)
            if isinstance(event, RegradeEvent) and event.line == line:
                yield event
        while_waiting()
