"""A worker: it claims a job, fetches its files, measures them and reports. It keeps nothing."""

import contextlib
import hashlib
import os
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import (
    ClusterError,
    DiskFull,
    InputError,
    MissingResource,
    is_out_of_space,
)
from surfgrade.analysis.pipeline import MeasureSample, Options, Recipes, Result, measure_sample
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import PhotoSet, SampleInput
from surfgrade.daemon.config.child import as_child
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.engines import available_engines, create_engine
from surfgrade.daemon.process.children import yield_the_cores
from surfgrade.daemon.process.link import Link, NoAnswer, StationError
from surfgrade.daemon.process.watchdog import notify
from surfgrade.daemon.store.archive import safe_name, sha256_of
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused

_IDLE_S = 0.1
_LAST_PHOTO_IDLE_S = 0.02  # the result waits for that photo
_ANSWER_S = 10.0  # with RENEW_S, this and the next bound the time between two signs of health
_AFTER_ERROR_S = 10.0
_FAREWELL_S = 1.0
_answers: msgspec.msgpack.Decoder[jobs.WorkerAnswer] = msgspec.msgpack.Decoder(jobs.WorkerAnswer)
_inputs: msgspec.json.Decoder[SampleInput] = msgspec.json.Decoder(SampleInput)
log = structlog.get_logger()


class _Withdrawn(Exception):
    """The job is no longer this worker's: its capture has failed, or other work goes first."""


@dataclass(frozen=True, slots=True)
class _ComingPhotos:
    """Photos that arrive one by one. Their number tells the engine when it can begin its fit."""

    photos: Iterator[Path]
    expected_count: int

    def __iter__(self) -> Iterator[Path]:
        return self.photos

    def __length_hint__(self) -> int:
        return self.expected_count


class Worker:
    """Works for one station, on one job at a time. `measure` can send the work elsewhere."""

    def __init__(
        self, config: Config, name: str | None = None, measure: MeasureSample = measure_sample
    ) -> None:
        self._config = config
        self._name = name or f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._address = config.endpoints.jobs
        self._measure = measure
        self._lease_lost = threading.Event()
        self._progress = ""
        self._is_service = False

    def run(self) -> None:
        """Work as a service of its own, until interrupted, and keep systemd informed."""
        self._is_service = True
        log.info("worker started", worker=self._name, station=str(self._address))
        notify("READY=1")
        try:
            self.work_until(lambda report: False)
        finally:
            notify("STOPPING=1")

    def work_until(self, is_done: Callable[[jobs.Report | None], bool]) -> None:
        """`is_done` is given each report, or None when there is no work.

        If the station does not answer, the worker waits for it.
        """
        claim = jobs.Claim(
            self._name,
            release=version("surfgrade"),
            engines=available_engines(self._config),
            # Files from the inbox are parsed under limits that only POSIX systems can set.
            photos_only=os.name != "posix",
        )
        is_waiting = False
        with Link(self._address) as self._link:
            while True:
                report = None
                try:
                    job = self._ask(claim)
                    is_waiting = False
                    if isinstance(job, jobs.Job):
                        report = self._work_on(job)
                        self._ask(report)
                except _Withdrawn:
                    continue
                except StationError as error:
                    if not is_waiting:
                        log.warning("worker waits", worker=self._name, reason=str(error))
                    is_waiting = True
                if is_done(report):
                    return
                if isinstance(report, jobs.Errored):  # lets another worker have the job
                    self._show_health()
                    time.sleep(_AFTER_ERROR_S)
                elif not report or is_waiting:
                    time.sleep(_IDLE_S)

    def _work_on(self, job: jobs.Job) -> jobs.Report:
        with contextlib.ExitStack() as stack:
            try:
                # On Windows, a program that was killed may hold its files for a moment longer.
                place = tempfile.TemporaryDirectory(prefix="surfgrade-", ignore_cleanup_errors=True)
                folder = Path(stack.enter_context(place), "files")
                folder.mkdir()
                stack.enter_context(self._renewing(job))
                return self._deliver(job, self._measure_job(job, folder))
            except (StationError, _Withdrawn):
                raise
            except (SystemExit, KeyboardInterrupt, ClusterError):
                with contextlib.suppress(StationError):  # or the job would wait out its lease
                    _ask(self._link, jobs.GivenBack(job.lease), _FAREWELL_S)
                raise
            except Exception as error:
                return self._classify(job, error)

    def _classify(self, job: jobs.Job, error: Exception) -> jobs.Report:
        """Call this while the scratch files are still there, since they may fill the disk."""
        if is_out_of_space(error):
            log.error("no room for scratch files", worker=self._name, reason=str(error))
            return jobs.Postponed(job.lease, DiskFull.code, "no room for scratch files", str(error))
        if isinstance(error, MissingResource):
            log.error("job postponed", worker=self._name, code=error.code, reason=str(error))
            return jobs.Postponed(job.lease, error.code, str(error), error.detail)
        if isinstance(error, InputError):
            return jobs.Failed(job.lease, error.code, error.cause, error.detail)
        log.exception("job failed", worker=self._name)
        return jobs.Errored(job.lease, f"{type(error).__name__}: {error}")

    def _measure_job(self, job: jobs.Job, folder: Path) -> Result:
        sample = _inputs.decode(job.input)
        files: Iterable[Path]
        if isinstance(sample, PhotoSet):
            files = _ComingPhotos(self._photos(job, folder), job.expected_files)
            engine = create_engine(
                sample.engine, self._config, tick=self._tick, on_progress=self._note_progress
            )
        else:
            files = [self._download(job, file, folder) for file in job.files]
            engine = None
        recipe = msgspec.json.decode(job.height_map_recipe, type=Recipe)
        recipes = Recipes(
            height_map=recipe,
            profile=recipe if recipe.measures_profiles else None,
            heap=msgspec.json.decode(job.heap_recipe, type=Recipe),
        )
        return self._measure(sample, files, recipes, Options(engine=engine, keep_surface=True))

    def _deliver(self, job: jobs.Job, result: Result) -> jobs.Measured:
        upload = result.made_surface.content if result.made_surface else b""
        for offset in range(0, len(upload), jobs.CHUNK_BYTES):
            self._ask(jobs.Upload(job.lease, offset, upload[offset : offset + jobs.CHUNK_BYTES]))
        return jobs.Measured(
            lease=job.lease,
            measurement=msgspec.json.encode(result.measurement),
            is_heap=result.is_heap,
            upload_sha256=hashlib.sha256(upload).hexdigest() if upload else None,
            dropped_photos=result.dropped_photos,
            fields=msgspec.json.encode(result.stitch_fields),
        )

    def _photos(self, job: jobs.Job, folder: Path) -> Iterator[Path]:
        """Yield each photo as soon as it has been taken."""
        fetched = 0
        while True:
            now = self._ask(jobs.Look(job.lease))
            if not isinstance(now, jobs.Photos) or now.state == "withdrawn":
                raise _Withdrawn
            yield from (self._download(job, file, folder) for file in now.files[fetched:])
            if now.state == "whole":
                return
            fetched = len(now.files)
            is_last_due = fetched >= job.expected_files - 1
            time.sleep(_LAST_PHOTO_IDLE_S if is_last_due else _IDLE_S)

    def _download(self, job: jobs.Job, file: jobs.StoredFile, folder: Path) -> Path:
        path = folder / safe_name(file.name)
        with path.open("wb") as copy:
            while copy.tell() < file.size:
                chunk = self._ask(jobs.Fetch(job.lease, file.name, copy.tell()))
                if not isinstance(chunk, jobs.Chunk) or not chunk.data:
                    break
                copy.write(chunk.data)
        if sha256_of(path) != file.sha256:
            raise InputError(f"the archived {file.name} no longer matches its checksum")
        return path

    @contextlib.contextmanager
    def _renewing(self, job: jobs.Job) -> Iterator[None]:
        done = threading.Event()
        lost = threading.Event()
        self._lease_lost = lost
        self._progress = ""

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

    def _note_progress(self, progress: str) -> None:
        self._progress = progress

    def _tick(self) -> None:
        if self._lease_lost.is_set():
            raise _Withdrawn


def _ask(
    link: Link, request: jobs.WorkerRequest, timeout_s: float = _ANSWER_S
) -> jobs.WorkerAnswer:
    answer = _answers.decode(link.ask(msgspec.msgpack.encode(request), timeout_s))
    if isinstance(answer, Refused):
        raise StationError(answer.reason)
    return answer


if __name__ == "__main__":
    yield_the_cores()
    # After an error the station starts a new process, which may not have the same trouble.
    Worker(*as_child()).work_until(lambda report: isinstance(report, jobs.Errored))
