"""A worker: claims a job, fetches its files, measures them and reports. It keeps nothing."""

import contextlib
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats import read_surface, write_surface
from surfgrade.analysis.mat import Mat
from surfgrade.analysis.measurement import measure_surface
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import Mesh, Surface
from surfgrade.daemon.archive import safe_name, sha256_of
from surfgrade.daemon.config import Config
from surfgrade.daemon.link import Link, NoAnswer, StationError
from surfgrade.daemon.logs import start_logging
from surfgrade.drivers.devices import DeviceError, Reconstructor
from surfgrade.drivers.processes import when_parent_ends
from surfgrade.drivers.realitycapture import RealityCapture, ReconstructionError
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused
from surfgrade.protocols.events import Line

_IDLE_S = 0.1
_ANSWER_S = 10.0
_AFTER_FAULT_S = 10.0
_answers: msgspec.msgpack.Decoder[jobs.WorkerAnswer] = msgspec.msgpack.Decoder(jobs.WorkerAnswer)
log = structlog.get_logger()


class Worker:
    def __init__(self, config: Config, name: str | None = None) -> None:
        self._name = name or f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._address = config.endpoints.jobs
        self._lease_lost = threading.Event()
        self._engine: Reconstructor | None = None
        if engine := config.realitycapture:
            self._engine = RealityCapture(
                engine.command, engine.triangles, engine.timeout_s, self._tick
            )

    def run(self, is_replaced_on_fault: bool = False) -> None:
        """Until interrupted. A station that is away is waited for."""
        log.info("worker started", worker=self._name, station=self._address)
        claim, is_waiting = jobs.Claim(self._name, self._engine is not None), False
        with Link(self._address) as self._link:
            while True:
                pause_s = _IDLE_S
                try:
                    job, is_waiting = _ask(self._link, claim), False
                    if isinstance(job, jobs.Job):
                        _ask(self._link, result := self._work_on(job))
                        is_at_fault = isinstance(result, jobs.Faltered)
                        if is_at_fault and is_replaced_on_fault:
                            return
                        pause_s = _AFTER_FAULT_S * is_at_fault  # lets another worker have the job
                except StationError as error:
                    if not is_waiting:
                        log.warning("worker waits", worker=self._name, reason=str(error))
                    is_waiting = True
                time.sleep(pause_s)

    def _work_on(self, job: jobs.Job) -> jobs.Measured | jobs.Failed | jobs.Faltered:
        try:
            with self._renewing(job), tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
                return self._measure(job, Path(scratch))
        except NoAnswer:
            raise
        except InputError as error:
            return jobs.Failed(job.lease, error.code, error.cause)
        except DeviceError as error:
            return jobs.Failed(job.lease, error.code, str(error))
        except Exception as error:
            log.exception("job failed", worker=self._name)
            return jobs.Faltered(job.lease, f"{type(error).__name__}: {error}")

    def _measure(self, job: jobs.Job, scratch: Path) -> jobs.Measured:
        (folder := scratch / "files").mkdir()
        paths = [self._download(job, file, folder) for file in job.files]
        surface: Surface
        if job.photos:
            surface, mesh_sha256 = self._reconstruct(job, folder)
        else:
            surface, mesh_sha256 = read_surface(paths[0], job.pitch_um, job.unit), None
        line: Line = "powder" if isinstance(surface, Mesh) else "coating"
        measurement = measure_surface(surface, msgspec.json.decode(job.recipes[line], type=Recipe))
        if job.photos and not job.mat:
            reason = "the mesh has no scale: describe the mat's markers in powder.mat"
            measurement = msgspec.structs.replace(measurement, reason=reason)
        return jobs.Measured(job.lease, line, msgspec.json.encode(measurement), mesh_sha256)

    def _reconstruct(self, job: jobs.Job, photos: Path) -> tuple[Mesh, str]:
        assert self._engine, "the station lends photos only to workers that reconstruct"
        markers = msgspec.json.decode(job.mat, type=Mat).markers if job.mat else []
        made = self._engine.reconstruct(photos, {each.id: each.centre_mm for each in markers})
        try:
            mesh = read_surface(made)
        except InputError as error:
            raise ReconstructionError(
                f"the reconstructed mesh is unusable: {error.cause}"
            ) from error
        assert isinstance(mesh, Mesh)
        write_surface(made, replace(mesh, unit_mm=1e3 if markers else None))
        with made.open("rb") as file:
            while chunk := file.read(jobs.CHUNK_BYTES):
                _ask(self._link, jobs.Upload(job.lease, file.tell() - len(chunk), chunk))
        # Measuring what is archived lets `surfgrade measure` reproduce the event exactly.
        archived = read_surface(made)
        assert isinstance(archived, Mesh)
        return archived, sha256_of(made)

    def _download(self, job: jobs.Job, file: jobs.StoredFile, folder: Path) -> Path:
        path = folder / safe_name(file.name)
        with path.open("wb") as copy:
            while copy.tell() < file.size:
                chunk = _ask(self._link, jobs.Fetch(job.lease, file.name, copy.tell()))
                if not isinstance(chunk, jobs.Chunk) or not copy.write(chunk.data):
                    break
        if sha256_of(path) != file.sha256:
            raise InputError(f"the archived {file.name} no longer matches its checksum")
        return path

    @contextlib.contextmanager
    def _renewing(self, job: jobs.Job) -> Iterator[None]:
        done = threading.Event()
        self._lease_lost = lost = threading.Event()

        def renew() -> None:
            while not done.wait(jobs.RENEW_S):
                try:
                    with Link(self._address) as link:
                        _ask(link, jobs.Renew(job.lease))
                except NoAnswer:
                    continue
                except StationError:
                    lost.set()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _tick(self) -> None:
        if self._lease_lost.is_set():
            raise NoAnswer("the station has taken the job back")


def _ask(link: Link, request: jobs.WorkerRequest) -> jobs.WorkerAnswer:
    answer = _answers.decode(link.ask(msgspec.msgpack.encode(request), _ANSWER_S))
    if isinstance(answer, Refused):
        raise StationError(answer.reason)
    return answer


def _serve_parent(name: str, log_style: str) -> None:
    """As the station starts it: the config comes on stdin, and the end of stdin ends the worker."""
    config = msgspec.json.decode(sys.stdin.buffer.readline(), type=Config)
    start_logging(log_style == "json")
    # Not by an exception, which a library could swallow. The group is the worker and its children.
    when_parent_ends(lambda: os.killpg(os.getpid(), signal.SIGKILL))
    Worker(config, name).run(is_replaced_on_fault=True)


if __name__ == "__main__":
    _serve_parent(*sys.argv[1:])
