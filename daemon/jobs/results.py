"""What becomes of a worker's result: its surface is archived, and its sample is graded.

All of this runs on the grading thread, since it hashes, flushes files and applies models.
"""

from dataclasses import replace
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct

from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.engines import engine_kind
from surfgrade.daemon.products.grader import Grader
from surfgrade.daemon.store.archive import Archive, sha256_of
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import Samples
from surfgrade.protocols import jobs

_WAITING_PER_TURN = 50  # after which new results get their turn
log = structlog.get_logger()


class BadResult(Exception):
    """A worker sent something that cannot be used. The text completes "The worker ..."."""


class _Result(Struct, frozen=True):
    """It is stored as JSON while its sample waits for a verdict."""

    measurement: Measurement
    fields: list[MeasuredField]
    dropped_photos: dict[str, str]


def mesh_line(config: Config, sample: Sample) -> str:
    """The line that the sample belongs to if its file turns out to be a mesh."""
    if sample.is_triggered or sample.was_measured:
        return sample.line
    return config.lines[sample.line].mesh_line or sample.line


class Results:
    """Finishes samples, or keeps their results until they can be graded."""

    def __init__(self, config: Config, samples: Samples, archive: Archive, grader: Grader) -> None:
        self._config = config
        self._samples = samples
        self._archive = archive
        self._grader = grader

    def finish(self, sample: Sample, report: jobs.Measured, upload: Path) -> None:
        """`upload` is where the surface that the worker made from photos has arrived."""
        try:
            result = _decode(report)
            if report.upload_sha256 and not sample.was_measured:
                self._keep_surface(sample, upload, report.upload_sha256)
        finally:
            upload.unlink(missing_ok=True)
        line = mesh_line(self._config, sample)
        if report.is_heap and line != sample.line:
            sample = self._samples.hand_over(sample, line) or sample
        if self._grader.must_wait(sample) or self._grader.has_new_recipe(
            sample, result.measurement
        ):
            self._samples.await_verdict(sample, msgspec.json.encode(result).decode())
        else:
            self._grade(sample, result)

    def poll(self) -> None:
        """Read the models that have changed, and grade the samples that need wait no longer."""
        self._grader.refresh()
        for _ in range(_WAITING_PER_TURN):
            waiting = self._samples.first_awaiting_verdict()
            sample = next((each for each in waiting if self._can_go_on(each)), None)
            if sample is None:
                return
            try:
                self._resume(sample)
            except Exception as error:
                if storage_fault_code(error):
                    raise
                # If it happens with a fresh result too, the dispatcher limits the tries.
                log.exception("cannot grade a stored result", sample_id=sample.sample_id)
                self._samples.measure_again(sample)

    def _can_go_on(self, sample: Sample) -> bool:
        return sample.line not in self._config.lines or not self._grader.must_wait(sample)

    def _resume(self, sample: Sample) -> None:
        result = msgspec.json.decode(self._samples.stored_result(sample), type=_Result)
        if sample.line in self._config.lines and self._grader.is_current(
            sample, result.measurement
        ):
            self._grade(sample, result)
        else:
            self._samples.measure_again(sample)

    def _grade(self, sample: Sample, result: _Result) -> None:
        grading = self._grader.grade(sample, result.measurement, result.fields)
        self._samples.grade(sample, replace(grading, dropped_photos=result.dropped_photos))

    def _keep_surface(self, sample: Sample, upload: Path, sha256: str) -> None:
        if not sample.engine or not upload.exists() or sha256_of(upload) != sha256:
            raise BadResult("sent a surface that arrived damaged")
        name = engine_kind(sample.engine).surface_name
        self._archive.keep(upload, f"{sample.folder}/mesh", name, sha256)


def _decode(report: jobs.Measured) -> _Result:
    try:
        measurement = msgspec.json.decode(report.measurement, type=Measurement)
        fields = msgspec.json.decode(report.fields, type=list[MeasuredField])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadResult(f"sent a malformed result ({error})") from error
    return _Result(measurement, fields, report.dropped_photos)
