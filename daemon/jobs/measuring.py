"""What a worker does with a job's files once it has them. This needs no station."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from surfgrade.analysis.formats import read_surface, write_surface
from surfgrade.analysis.measurement import measure_reconstruction, measure_surface
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import reconstruct_photos
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import Mesh
from surfgrade.daemon.jobs.stitches import measure_stitch
from surfgrade.daemon.store.archive import sha256_of
from surfgrade.protocols import jobs
from surfgrade.protocols.events import Line


class Outcome(NamedTuple):
    result: jobs.Measured
    upload: bytes = b""  # the surface that was made from photos


def measure_job(job: jobs.Job, files: Iterable[Path], folder: Path, threads: int) -> Outcome:
    """`files` come into `folder`, perhaps one by one. What is made of them is written beside it."""
    if job.engine:
        mat = _mat(job)
        assert mat and job.engine == "builtin"
        heap = reconstruct_photos(files, mat, threads)
        write_surface(made := folder.with_name(jobs.MADE[job.engine]), heap.surface)
        stored = read_surface(made)  # so that `surfgrade measure` can repeat it
        assert not isinstance(stored, Mesh)
        measured = measure_reconstruction(
            replace(heap, surface=stored), _recipe(job, "powder"), threads
        )
        return _with_upload(job, msgspec.json.encode(measured), made, heap.dropped)
    paths = list(files)
    if job.fields:
        stitch = measure_stitch(paths, job.fields, _recipe(job, "coating"), job.pitch_um)
        whole, fields = map(msgspec.json.encode, stitch)
        return Outcome(jobs.Measured(job.lease, "coating", whole, fields=fields))
    surface = read_surface(paths[0], job.pitch_um, job.unit)
    line: Line = "powder" if isinstance(surface, Mesh) else "coating"
    measured = measure_surface(surface, _recipe(job, line), threads)
    return Outcome(jobs.Measured(job.lease, line, msgspec.json.encode(measured)))


def measure_bridged(
    job: jobs.Job, folder: Path, bridge: Callable[[Path, Mat | None], Mesh]
) -> Outcome:
    """Photos that are all in `folder`, by the outside engine."""
    made = folder.with_name(jobs.MADE["realitycapture"])
    write_surface(made, bridge(folder, _mat(job)))
    measured = measure_surface(read_surface(made), _recipe(job, "powder"))
    if not job.mat:
        reason = "the mesh has no scale: describe the mat's markers in powder.mat"
        measured = msgspec.structs.replace(measured, reason=reason)
    return _with_upload(job, msgspec.json.encode(measured), made, {})


def _with_upload(job: jobs.Job, measured: bytes, made: Path, dropped: dict[str, str]) -> Outcome:
    result = jobs.Measured(job.lease, "powder", measured, sha256_of(made), dropped)
    return Outcome(result, made.read_bytes())


def _recipe(job: jobs.Job, line: Line) -> Recipe:
    return msgspec.json.decode(job.recipes[line], type=Recipe)


def _mat(job: jobs.Job) -> Mat | None:
    return msgspec.json.decode(job.mat, type=Mat) if job.mat else None
