"""Regrading a station's archive, with a cluster's help if there is one."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.api.cluster import Cluster
from surfgrade.api.files import Name
from surfgrade.progress import tracked
from surfgrade.protocols.events import Line, RegradeEvent

if TYPE_CHECKING:
    from surfgrade.daemon.client.client import Client, Cursor

_LOOK_S = 0.5


def regrade(
    config: Name,
    line: Line,
    *,
    sample_id: str | None = None,
    lot: str | None = None,
    product: str | None = None,
    by: str | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> int:
    """Queues those samples at the station, and returns how many they are.

    With `scheduler`, this process then works for the station until they are done, and has a Dask
    cluster measure. The station still grades and stores, so an interruption loses nothing.
    """
    from surfgrade.daemon.client.client import Client, Cursor
    from surfgrade.daemon.config.station import load_config
    from surfgrade.daemon.jobs.worker import Worker

    loaded = load_config(Path(config))
    if loaded.remote and scheduler is not None:
        raise InputError(
            f"{config}: no remote key may both give orders and work: "
            "regrade with a scheduler on the station's machine"
        )
    with Client(loaded, timeout_s=60, by=by) as client, ExitStack() as stack:
        if scheduler is None:
            return client.regrade(line, sample_id, lot, product)
        threads = stack.enter_context(ExitStack())  # they are waited for once the cluster is closed
        cluster, status = stack.enter_context(Cluster(scheduler)), client.status()
        if not (count := client.regrade(line, sample_id, lot, product)):
            return 0
        is_done, is_abandoned = threading.Event(), threading.Event()
        stack.callback(is_abandoned.set)

        def may_stop(result: object) -> bool:
            return is_abandoned.is_set() or (is_done.is_set() and result is None)

        # RealityCapture is not for a cluster to run, so its photos are left to other workers.
        plain = structs.replace(loaded, realitycapture=None)
        workers = [
            Worker(plain, measure=cluster.measure_sample)
            for _ in range(min(count, cluster.workers))
        ]
        pool = threads.enter_context(ThreadPoolExecutor(len(workers)))
        working = [pool.submit(worker.work_until, may_stop) for worker in workers]
        events = _regraded(client, Cursor(status.log_id, status.last_seq), line, working)
        for _ in tracked(range(count), count, "Regrading", progress):
            next(events)
        is_done.set()
        for each in working:
            each.result()
    return count


def _regraded(
    client: "Client", cursor: "Cursor", line: Line, working: list[Future[None]]
) -> Iterator[RegradeEvent]:
    """As they come, until a worker meets an error."""
    while True:
        for event in client.events(cursor, timeout_s=_LOOK_S):
            cursor = structs.replace(cursor, seq=event.seq)
            if isinstance(event, RegradeEvent) and event.line == line:
                yield event
        for each in filter(Future.done, working):
            each.result()
