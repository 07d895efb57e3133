"""A worker: claims a job, fetches its files, measures them and reports. It keeps nothing."""

import contextlib
import os
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import ClusterError, InputError, is_out_of_space
from surfgrade.analysis.measurement import cores
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.measuring import Outcome, measure_bridged, measure_job
from surfgrade.daemon.jobs.realitycapture import bridged
from surfgrade.daemon.process.children import as_child, yield_the_cores
from surfgrade.daemon.process.link import Link, NoAnswer, StationError
from surfgrade.daemon.process.watchdog import notify
from surfgrade.daemon.store.archive import safe_name, sha256_of
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused

_IDLE_S = 0.1
_ANSWER_S = 10.0  # with RENEW_S, this and the next bound the time between two signs of health
_AFTER_FAULT_S = 10.0
_FAREWELL_S = 1.0
_answers: msgspec.msgpack.Decoder[jobs.WorkerAnswer] = msgspec.msgpack.Decoder(jobs.WorkerAnswer)
log = structlog.get_logger()

Measure = Callable[[jobs.Job, Iterable[Path], Path, int], Outcome]
Result = jobs.Measured | jobs.Failed | jobs.Faltered


class _Withdrawn(Exception):
    """The capture has failed, or other work goes first."""


class Worker:
    def __init__(
        self, config: Config, name: str | None = None, measure: Measure = measure_job
    ) -> None:
        self._name = name or f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._address, self._measure = config.endpoints.jobs, measure
        self._lease_lost = threading.Event()
        self._program, self._progress = config.realitycapture, ""
        self._is_service = False

    def run(self) -> None:
        """As a service of its own, until interrupted. It keeps systemd informed."""
        self._is_service = True
        log.info("worker started", worker=self._name, station=str(self._address))
        notify("READY=1")
        try:
            self.work_until(lambda result: False)
        finally:
            notify("STOPPING=1")

    def work_until(self, is_done: Callable[[Result | None], bool]) -> None:
        """`is_done` hears each result, and None when there is no work. A station is waited for."""
        # Files from the inbox are parsed under limits that only POSIX systems can set.
        claim = jobs.Claim(self._name, self._program is not None, photos_only=os.name != "posix")
        is_waiting = False
        with Link(self._address) as self._link:
            while True:
                result = None
                try:
                    job, is_waiting = self._ask(claim), False
                    if isinstance(job, jobs.Job):
                        self._ask(result := self._work_on(job))
                except _Withdrawn:
                    continue
                except StationError as error:
                    if not is_waiting:
                        log.warning("worker waits", worker=self._name, reason=str(error))
                    is_waiting = True
                if is_done(result):
                    return
                if isinstance(result, jobs.Faltered):  # lets another worker have the job
                    self._show_health()
                    time.sleep(_AFTER_FAULT_S)
                elif not result or is_waiting:
                    time.sleep(_IDLE_S)

    def _work_on(self, job: jobs.Job) -> Result:
        with contextlib.ExitStack() as stack:
            try:
                # On Windows, a program that was killed may hold its files for a moment longer.
                place = tempfile.TemporaryDirectory(prefix="surfgrade-", ignore_cleanup_errors=True)
                (folder := Path(stack.enter_context(place), "files")).mkdir()
                stack.enter_context(self._renewing(job))
                return self._deliver(job, self._outcome(job, folder))
            except (NoAnswer, _Withdrawn):
                raise
            except (SystemExit, KeyboardInterrupt, ClusterError):
                with contextlib.suppress(StationError):  # or the job would wait out its lease
                    _ask(self._link, jobs.Faltered(job.lease, "an order to stop"), _FAREWELL_S)
                raise
            except Exception as error:
                return self._failure(job, error)

    def _failure(self, job: jobs.Job, error: Exception) -> jobs.Failed | jobs.Faltered:
        """While the scratch files are still there."""
        if is_out_of_space(error):
            log.error("no room for scratch files", worker=self._name, reason=str(error))
            return jobs.Faltered(job.lease, f"a full disk: {error}", is_out_of_space=True)
        if isinstance(error, InputError):
            return jobs.Failed(job.lease, error.code, error.cause)
        if isinstance(error, DeviceError):
            return jobs.Failed(job.lease, error.code, str(error))
        log.exception("job failed", worker=self._name)
        return jobs.Faltered(job.lease, f"{type(error).__name__}: {error}")

    def _outcome(self, job: jobs.Job, folder: Path) -> Outcome:
        if not job.engine:
            files = [self._download(job, file, folder) for file in job.files]
            return self._measure(job, files, folder, cores())
        photos = self._photos(job, folder)
        if job.engine == "builtin":
            return self._measure(job, photos, folder, cores())
        assert self._program, "the station lends these photos only to workers that have it"
        list(photos)
        bridge = partial(bridged, self._program, tick=self._tick, on_progress=self._note)
        return measure_bridged(job, folder, bridge)

    def _deliver(self, job: jobs.Job, outcome: Outcome) -> jobs.Measured:
        for at in range(0, len(outcome.upload), jobs.CHUNK_BYTES):
            self._ask(jobs.Upload(job.lease, at, outcome.upload[at : at + jobs.CHUNK_BYTES]))
        return outcome.result

    def _photos(self, job: jobs.Job, folder: Path) -> Iterator[Path]:
        """Each as soon as it is taken."""
        fetched = 0
        while True:
            now = self._ask(jobs.Look(job.lease))
            if not isinstance(now, jobs.Photos) or now.state == "withdrawn":
                raise _Withdrawn
            yield from (self._download(job, file, folder) for file in now.files[fetched:])
            if now.state == "whole":
                return
            fetched = len(now.files)
            time.sleep(_IDLE_S)

    def _download(self, job: jobs.Job, file: jobs.StoredFile, folder: Path) -> Path:
        path = folder / safe_name(file.name)
        with path.open("wb") as copy:
            while copy.tell() < file.size:
                chunk = self._ask(jobs.Fetch(job.lease, file.name, copy.tell()))
                if not isinstance(chunk, jobs.Chunk) or not copy.write(chunk.data):
                    break
        if sha256_of(path) != file.sha256:
            raise InputError(f"the archived {file.name} no longer matches its checksum")
        return path

    @contextlib.contextmanager
    def _renewing(self, job: jobs.Job) -> Iterator[None]:
        done, self._progress = threading.Event(), ""
        self._lease_lost = lost = threading.Event()

        def renew() -> None:
            if done.wait(jobs.RENEW_S):  # most jobs are over by then, and need no second link
                return
            with Link(self._address) as link:
                while not done.is_set():
                    try:
                        with contextlib.suppress(NoAnswer):
                            _ask(link, jobs.Renew(job.lease, self._progress))
                    except StationError:
                        lost.set()  # nothing shows health from now until this job is left
                        return
                    self._show_health()
                    done.wait(jobs.RENEW_S)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _ask(self, request: jobs.WorkerRequest) -> jobs.WorkerAnswer:
        self._show_health()
        return _ask(self._link, request)

    def _show_health(self) -> None:
        if self._is_service:  # a child of the station must not vouch for the station
            notify("WATCHDOG=1")

    def _note(self, progress: str) -> None:
        self._progress = progress

    def _tick(self) -> None:
        if self._lease_lost.is_set():
            raise NoAnswer("the station has taken the job back")


def _ask(
    link: Link, request: jobs.WorkerRequest, timeout_s: float = _ANSWER_S
) -> jobs.WorkerAnswer:
    answer = _answers.decode(link.ask(msgspec.msgpack.encode(request), timeout_s))
    if isinstance(answer, Refused):
        raise StationError(answer.reason)
    return answer


if __name__ == "__main__":
    yield_the_cores()
    # The station replaces it after a fault of its own, which a new process may not have.
    Worker(*as_child()).work_until(
        lambda result: isinstance(result, jobs.Faltered) and not result.is_out_of_space
    )
