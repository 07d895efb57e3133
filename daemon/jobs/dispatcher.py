"""Lends queued samples to workers, and turns what they report into events."""

import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.mat import Mat
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.stitches import MeasuredField, judge_stitch
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.grader import LineGraders
from surfgrade.daemon.store.archive import Archive, sha256_of
from surfgrade.daemon.store.samples import Sample, Samples
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused
from surfgrade.protocols.events import Line

MOST_WORKERS_LOST = 3
_REST_S = 5.0
_MOST_UPLOAD_BYTES = 4 << 30
_SILENT_S = 3 * jobs.RENEW_S
log = structlog.get_logger()


@dataclass(slots=True)
class _Lease:
    worker: str
    sample: Sample
    draft: Path  # where the worker's reconstruction arrives
    started: float
    progress: str = ""


class Dispatcher:
    def __init__(
        self,
        config: Config,
        samples: Samples,
        archive: Archive,
        graders: dict[Line, LineGraders],
        mat: Mat | None,
        drift: Drift,
        alarms: Alarms,
    ) -> None:
        self._config, self._samples, self._archive = config, samples, archive
        self._graders, self._drift, self._alarms = graders, drift, alarms
        self._resting: dict[int, float] = {}  # until when, by acquisition
        self._mat = msgspec.json.encode(mat) if mat else None
        self._leases: dict[str, _Lease] = {}
        self._heard: dict[str, float] = {}

    def count_workers(self) -> int:
        return sum(time.monotonic() - heard < _SILENT_S for heard in self._heard.values())

    def describe_jobs(self) -> dict[str, str]:
        return {
            lease.sample.sample_id: f"{lease.worker}: {lease.progress or 'measuring'}"
            for lease in self._leases.values()
        }

    def answer(self, request: jobs.WorkerRequest) -> jobs.WorkerAnswer:
        if isinstance(request, jobs.Claim):
            return self._lend(request)
        if not (lease := self._leases.get(request.lease)):
            return Refused("the lease has ended")
        self._heard[lease.worker] = time.monotonic()
        if lease.sample.state == "capturing":
            lease.sample = self._samples.get(lease.sample.acquisition)
        try:
            return self._act(lease, request)
        except (OSError, sqlite3.OperationalError, InputError) as error:
            self._postpone(request.lease, f"the station cannot store a result ({error})")
            return Refused(str(error))

    def _act(self, lease: _Lease, request: jobs.WorkerRequest) -> jobs.WorkerAnswer:
        match request:
            case jobs.Renew():
                lease.progress = request.progress
            case jobs.Look():
                return self._look(request.lease, lease.sample)
            case jobs.Fetch():
                return self._fetch(lease.sample, request)
            case jobs.Upload():
                lease.draft.touch()
                if request.offset > min(lease.draft.stat().st_size, _MOST_UPLOAD_BYTES):
                    return Refused("the upload has a gap, or is too large")
                with lease.draft.open("rb+") as draft:
                    draft.seek(request.offset)
                    draft.write(request.data)
            case jobs.Measured():
                self._finish(lease, request)
            case jobs.Failed():
                reason = f"{lease.sample.source.name}: {request.cause}"
                may_grow = not (lease.sample.is_photos or lease.sample.is_stitch)
                if request.code == UnfinishedFile.code and may_grow:
                    self._samples.hold(lease.sample, reason)
                else:
                    self._samples.fail(lease.sample, request.code, reason)
                self._release(request.lease)
            case jobs.Faltered(is_out_of_space=True):
                self._postpone(request.lease, f"worker {lease.worker} met {request.cause[:200]}")
            case jobs.Faltered():
                self.lose(lease.worker, f"met {request.cause}")
        return jobs.Ok()

    def expire(self) -> list[str]:
        """Take jobs back from workers that are silent or too slow. Returns those workers."""
        now, limit_s = time.monotonic(), self._config.job_timeout_s
        lost = {w: "fell silent" for w, heard in self._heard.items() if now - heard > jobs.LEASE_S}
        for lease in self._leases.values():
            if now - lease.started > limit_s:
                lost[lease.worker] = f"took more than job_timeout_s, {limit_s:g} s"
        for worker, how in lost.items():
            self.lose(worker, how)
        return list(lost)

    def lose(self, worker: str, how: str) -> None:
        for key, lease in list(self._leases.items()):
            if lease.worker == worker:
                sample = lease.sample
                log.warning("job taken back", sample_id=sample.sample_id, worker=worker, how=how)
                if sample.workers_lost + 1 < MOST_WORKERS_LOST:
                    self._samples.count_lost_worker(sample)
                else:
                    reason = f"set aside after {MOST_WORKERS_LOST} workers; the last one {how}"
                    self._samples.fail(sample, "worker_lost", f"{sample.source.name}: {reason}")
                self._release(key)
        self._heard.pop(worker, None)

    def _lend(self, claim: jobs.Claim) -> jobs.Job | jobs.Ok:
        """A worker that claims while it holds a lease never got that job, or dropped it."""
        self._heard[claim.worker] = now = time.monotonic()
        key = next((key for key, held in self._leases.items() if held.worker == claim.worker), None)
        if key is None:
            is_built_in = self._config.engine == "builtin"
            early = self._samples.being_photographed() if is_built_in else []
            with_photos = is_built_in or claim.reconstructs
            if not (sample := self._next_job(with_photos, not claim.photos_only, early)):
                return jobs.Ok()
            key = secrets.token_hex(16)
            self._leases[key] = _Lease(claim.worker, sample, self._archive.new_draft(), now)
        sample, inbox = self._leases[key].sample, self._config.inbox
        return jobs.Job(
            key,
            sample.files,
            self._config.engine if sample.is_photos else None,
            {
                line: msgspec.json.encode(each.of(sample.product).recipe)
                for line, each in self._graders.items()
            },
            self._mat,
            inbox.pitch_um,
            inbox.unit,
            self._config.coating.fields * sample.is_stitch,
        )

    def _next_job(
        self, with_photos: bool = True, with_files: bool = True, or_else: Sequence[Sample] = ()
    ) -> Sample | None:
        now = time.monotonic()
        self._resting = {each: until for each, until in self._resting.items() if until > now}
        lent = {lease.sample.acquisition for lease in self._leases.values()} | set(self._resting)
        queue = [*self._samples.next_jobs(len(lent) + 1, with_photos, with_files), *or_else]
        return next((sample for sample in queue if sample.acquisition not in lent), None)

    def _look(self, key: str, sample: Sample) -> jobs.Photos:
        """A lone worker does not wait on the turntable while other work is ready."""
        if sample.state == "queued":
            return jobs.Photos(sample.files, "whole")
        if sample.state == "capturing" and not (self.count_workers() == 1 and self._next_job()):
            return jobs.Photos(sample.files, "growing")
        self._release(key)
        return jobs.Photos([], "withdrawn")

    def _fetch(self, sample: Sample, request: jobs.Fetch) -> jobs.Chunk | Refused:
        if request.name not in (file.name for file in sample.files):
            return Refused("the job has no such file")
        try:
            with (self._archive.root / str(sample.folder) / request.name).open("rb") as file:
                file.seek(request.offset)
                return jobs.Chunk(file.read(jobs.CHUNK_BYTES))
        except OSError as error:
            return Refused(f"cannot read {request.name} from the archive: {error.strerror}")

    def _finish(self, lease: _Lease, result: jobs.Measured) -> None:
        try:
            measurement = msgspec.json.decode(result.measurement, type=Measurement)
            parts = msgspec.json.decode(result.fields, type=list[MeasuredField])
        except msgspec.DecodeError as error:
            self.lose(lease.worker, f"sent a malformed result ({error})")
            return
        if result.upload_sha256 and lease.draft.exists() and not lease.sample.regrading:
            if sha256_of(lease.draft) != result.upload_sha256:
                self.lose(lease.worker, "sent a surface that arrived damaged")
                return
            name = jobs.MADE[self._config.engine]
            self._archive.keep(
                lease.draft, f"{lease.sample.folder}/mesh", name, result.upload_sha256
            )
        sample, line, grader = lease.sample, result.line, self._graders[result.line]
        product = None if sample.reference else sample.product or grader.product
        if verdict := self._drift.verdict(sample, line, measurement):
            model = None
            _, fields = judge_stitch(verdict, parts, partial(Verdict.on, reason=verdict.reason))
        else:
            verdict, model = grader.judge(measurement, product)
            verdict, fields = judge_stitch(
                verdict, parts, lambda part: grader.judge(part, product)[0]
            )
        extras = {"fields": fields, "dropped_photos": result.dropped_photos}
        self._samples.grade(sample, line, measurement, verdict, model, product, **extras)
        self._release(result.lease)
        self._alarms.set_for_station("worker", "", None)

    def _postpone(self, key: str, cause: str) -> None:
        """A full disk is no fault of the sample's, and must not use up its tries."""
        self._resting[self._leases[key].sample.acquisition] = time.monotonic() + _REST_S
        self._release(key)
        self._alarms.set_for_station(
            "worker", "disk_full", f"samples wait: {cause}; check that disk"
        )

    def _release(self, key: str) -> None:
        self._leases.pop(key).draft.unlink(missing_ok=True)
