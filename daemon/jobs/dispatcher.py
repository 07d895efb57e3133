"""Lends queued samples to workers, and acts on what they report.

What happens to a sample depends on the class of the fault. A bad sample fails. If a resource is
missing, the sample waits under an alarm. After a crash or a bug, it gets a few more tries.
"""

import secrets
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import DiskFull, UnfinishedFile
from surfgrade.analysis.sample_input import SurfaceFile
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.engines import ENGINES
from surfgrade.daemon.jobs.results import BadResult, Results, mesh_line
from surfgrade.daemon.jobs.setbacks import Setbacks
from surfgrade.daemon.jobs.transfers import FileLost, read_chunk, write_chunk
from surfgrade.daemon.jobs.worker_monitor import WorkerMonitor
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.process.threads import TaskRunner
from surfgrade.daemon.products.grader import Grader
from surfgrade.daemon.store.archive import Archive
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import Samples
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused

Answer = jobs.WorkerAnswer | Future[jobs.WorkerAnswer]

_MOST_FINISHING = 64  # if grading is stuck, no more results are made than this
_LEASE_ENDED = Refused("the lease has ended")
_SLOW_READ_S = 5.0
_LONGEST_TEXT = 500  # of a worker's words in an alarm
log = structlog.get_logger()


@dataclass(slots=True)
class _Lease:
    key: str
    worker: str
    sample: Sample
    upload: Path  # where the worker's reconstruction arrives
    started: float
    progress: str = ""
    read_error: Exception | None = None  # set by the thread that reads moved files


@dataclass(frozen=True, slots=True, kw_only=True)
class Threads:
    """Where the dispatcher has work done that the main loop must not wait on."""

    grading: TaskRunner
    moved_files: TaskRunner  # they may be on a network share


class Dispatcher:
    """Holds the leases. Only the main loop calls it."""

    def __init__(
        self,
        config: Config,
        *,
        samples: Samples,
        archive: Archive,
        grader: Grader,
        alarms: Alarms,
        threads: Threads,
        clock: Clock,
    ) -> None:
        self._config = config
        self._samples = samples
        self._archive = archive
        self._grader = grader
        self._threads = threads
        self._clock = clock
        self.results = Results(config, samples, archive, grader)
        self.workers = WorkerMonitor(samples, alarms, clock, own_workers=config.workers)
        self._setbacks = Setbacks(samples, alarms, clock)
        self._leases: dict[str, _Lease] = {}
        self._finishing: list[tuple[_Lease, Future[None]]] = []

    def describe_jobs(self) -> dict[str, str]:
        """Each job's worker and step, by sample id."""
        return {
            lease.sample.sample_id: f"{lease.worker}: {lease.progress or 'measuring'}"
            for lease in self._leases.values()
        }

    def steps(self) -> dict[int, str]:
        """Each job's step, by acquisition."""
        leases = self._leases.values()
        return {lease.sample.acquisition: lease.progress or "measuring" for lease in leases}

    def answer(self, request: jobs.WorkerRequest) -> Answer:
        """Act on a worker's request."""
        self._collect()
        if isinstance(request, jobs.Claim):
            return self._lend(request)
        lease = self._leases.get(request.lease)
        if lease is None:
            return _LEASE_ENDED
        self.workers.hear(lease.worker)
        try:
            if lease.sample.state == "capturing":
                lease.sample = self._samples.get(lease.sample.acquisition)
            return self._act(lease, request)
        except Exception as error:
            self._release(lease)
            self._handle_error(lease, error)
            return _LEASE_ENDED

    def poll(self) -> list[str]:
        """Take jobs back from workers that are silent or too slow. Returns those workers."""
        self._collect()
        lost = dict.fromkeys(self.workers.silent(), "fell silent")
        limit_s = self._config.job_timeout_s
        for lease in self._leases.values():
            if self._clock.monotonic() - lease.started > limit_s:
                lost[lease.worker] = f"took more than job_timeout_s, {limit_s:g} s"
        for worker, how in lost.items():
            self.lose(worker, how)
        return list(lost)

    def update_alarms(self) -> None:
        self.workers.update_alarms()
        self._setbacks.poll()

    def lose(self, worker: str, how: str, *, has_crashed: bool = False) -> None:
        """Take back the job of a worker that has gone. `how` completes "The worker ..."."""
        leases = [lease for lease in self._leases.values() if lease.worker == worker]
        self.workers.forget(worker)
        if leases or has_crashed:
            self.workers.note_crash(how)
        for lease in leases:
            self._release(lease)
            self._setbacks.count_lost_worker(lease.sample, worker, how)

    def _act(self, lease: _Lease, request: jobs.WorkerRequest) -> Answer:
        sample = lease.sample
        match request:
            case jobs.Renew():
                lease.progress = request.progress
            case jobs.Look():
                return self._look(lease)
            case jobs.Fetch():
                return self._fetch(lease, request)
            case jobs.Upload():
                write_chunk(lease.upload, request)
            case jobs.Measured():
                return self._finish(lease, request)
            case jobs.Failed():
                reason = f"{sample.source.name}: {request.cause}"
                if request.code == UnfinishedFile.code and isinstance(sample.input, SurfaceFile):
                    self._samples.hold(sample, reason)
                else:
                    self._samples.fail(sample, request.code, reason, detail=request.detail)
                self._release(lease)
                self._setbacks.note_progress(sample)
            case jobs.Postponed():
                self._release(lease)
                cause = f"Worker {lease.worker} reports: {request.cause[:_LONGEST_TEXT]}"
                self._setbacks.postpone(sample, request.code, cause, detail=request.detail)
                if sample.engine and request.code != DiskFull.code:
                    self._setbacks.pause_engine(lease.worker, sample.engine)
            case jobs.Errored():
                self.lose(lease.worker, f"met {request.detail[:_LONGEST_TEXT]}")
            case jobs.GivenBack():
                self._release(lease)
                self.workers.forget(lease.worker)
        return jobs.Ok()

    def _lend(self, claim: jobs.Claim) -> jobs.WorkerAnswer:
        if refusal := self.workers.admit(claim):
            return Refused(refusal)
        for lease in self._leases.values():
            if lease.worker == claim.worker:  # it never got that job, or has dropped it
                return self._job(lease)
        if len(self._finishing) >= _MOST_FINISHING:
            return jobs.Ok()
        engines = self._setbacks.usable_engines(claim.worker, claim.engines)
        sample = self._next_queued(engines, with_files=not claim.photos_only)
        sample = sample or self._next_being_photographed(engines)
        if sample is None or self._fail_if_unusable(sample):
            return jobs.Ok()
        key = secrets.token_hex(16)
        upload = self._archive.new_draft()
        self._leases[key] = _Lease(key, claim.worker, sample, upload, self._clock.monotonic())
        return self._job(self._leases[key])

    def _fail_if_unusable(self, sample: Sample) -> bool:
        if problem := self._config.unknown_line(sample.line):
            self._samples.fail(sample, "unknown_line", problem)
        elif not sample.is_input_complete:
            problem = "its files were out of reach when the station started: mount them and restart"
            self._samples.fail(sample, "station_error", problem)
        return problem is not None

    def _job(self, lease: _Lease) -> jobs.Job:
        sample = lease.sample
        recipe = heap_recipe = self._grader.recipe_for(sample.line, sample.product)
        if (line := mesh_line(self._config, sample)) != sample.line:
            heap_recipe = self._grader.recipe_for(line, self._samples.current(line).product)
        return jobs.Job(
            lease=lease.key,
            files=sample.files,
            input=msgspec.json.encode(sample.input),
            height_map_recipe=msgspec.json.encode(recipe),
            heap_recipe=msgspec.json.encode(heap_recipe),
            expected_files=self._expected_files(sample),
        )

    def _expected_files(self, sample: Sample) -> int:
        if sample.state == "capturing":
            return self._config.lines[sample.line].files_per_capture
        return len(sample.files)

    def _unavailable(self) -> set[int]:
        leases = [*self._leases.values(), *(lease for lease, _ in self._finishing)]
        return {lease.sample.acquisition for lease in leases} | self._setbacks.resting()

    def _next_queued(self, engines: Collection[str], *, with_files: bool) -> Sample | None:
        unavailable = self._unavailable()
        count = len(unavailable) + 1
        queue = self._samples.next_jobs(count, engines=engines, with_files=with_files)
        return next((each for each in queue if each.acquisition not in unavailable), None)

    def _next_being_photographed(self, engines: Collection[str]) -> Sample | None:
        early = [name for name in engines if name in ENGINES and ENGINES[name].starts_early]
        unavailable = self._unavailable()
        for sample in self._samples.in_state("capturing"):
            if sample.files and sample.engine in early and sample.acquisition not in unavailable:
                return sample
        return None

    def _look(self, lease: _Lease) -> jobs.Photos:
        sample = lease.sample
        if sample.state == "queued":
            return jobs.Photos(sample.files, "whole")
        if sample.state == "capturing" and not self._is_needed_elsewhere(lease.worker):
            return jobs.Photos(sample.files, "growing")
        self._release(lease)
        return jobs.Photos([], "withdrawn")

    def _is_needed_elsewhere(self, worker: str) -> bool:
        """The last free worker does not wait on a turntable while other work is ready."""
        waiting = [lease for lease in self._leases.values() if lease.sample.state == "capturing"]
        if self.workers.count() > len(waiting):
            return False
        engines = self._setbacks.usable_engines(worker, self.workers.engines_of(worker))
        return self._next_queued(engines, with_files=True) is not None

    def _fetch(self, lease: _Lease, request: jobs.Fetch) -> Answer:
        read = partial(read_chunk, self._archive.root, lease.sample, request)
        if not lease.sample.is_moved:
            return read()
        if self._threads.moved_files.busy_for_s > _SLOW_READ_S:
            raise TimeoutError("the volume that storage.move_to names does not answer")

        def read_elsewhere() -> jobs.WorkerAnswer:
            try:
                return read()
            except Exception as error:
                lease.read_error = error
                return _LEASE_ENDED

        return self._threads.moved_files.submit(read_elsewhere)

    def _finish(self, lease: _Lease, report: jobs.Measured) -> Future[jobs.WorkerAnswer]:
        """The worker is answered afterwards, so that its next job does not delay this result."""
        del self._leases[lease.key]
        finish = partial(self.results.finish, lease.sample, report, lease.upload)
        task = self._threads.grading.submit(finish)
        self._finishing.append((lease, task))
        answer: Future[jobs.WorkerAnswer] = Future()
        task.add_done_callback(lambda _: answer.set_result(jobs.Ok()))
        return answer

    def _collect(self) -> None:
        """Act on what the other threads have finished, or failed to do."""
        for lease, task in list(self._finishing):
            if not task.done():
                continue
            self._finishing.remove((lease, task))
            if error := task.exception():
                self._handle_error(lease, error)
            else:
                self.workers.note_success()
                self._setbacks.note_progress(lease.sample)
        for lease in list(self._leases.values()):
            if lease.read_error:
                self._release(lease)
                self._handle_error(lease, lease.read_error)

    def _handle_error(self, lease: _Lease, error: BaseException) -> None:
        """The station could not act on a worker's request, and the lease has ended."""
        sample = lease.sample
        if isinstance(error, BadResult):
            self.workers.note_crash(str(error))
            self._setbacks.count_lost_worker(sample, lease.worker, str(error))
        elif isinstance(error, FileLost):
            self._samples.fail(sample, "station_error", str(error))
        elif code := storage_fault_code(error):
            self._setbacks.postpone(sample, code, detail=error)
        else:
            log.error("cannot finish a sample", sample_id=sample.sample_id, exc_info=error)
            self._setbacks.count_bug(sample, error)

    def _release(self, lease: _Lease) -> None:
        self._leases.pop(lease.key, None)
        lease.upload.unlink(missing_ok=True)
