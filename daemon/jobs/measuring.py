"""Turns a job into a call of the pipeline, and its result into the worker's answer."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.pipeline import Options, Recipes, measure_sample
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import PhotoSet, SampleInput, StitchFields, SurfaceFile
from surfgrade.analysis.surfaces import Mesh
from surfgrade.protocols import jobs


class Outcome(NamedTuple):
    result: jobs.Measured
    upload: bytes = b""  # the surface that was made from photos


def measure_job(job: jobs.Job, files: Iterable[Path], folder: Path, threads: int) -> Outcome:
    return _measure(job, files, Options(threads=threads, keep_surface=True))


@dataclass
class _Bridge:
    folder: Path
    bridge: Callable[[Path, Mat | None], Mesh]
    surface_name = "mesh.ply"

    def reconstruct(self, photos: Iterable[Path], mat: Mat | None, threads: int) -> Mesh:
        return self.bridge(self.folder, mat)


def measure_bridged(
    job: jobs.Job, folder: Path, bridge: Callable[[Path, Mat | None], Mesh]
) -> Outcome:
    return _measure(job, [], Options(engine=_Bridge(folder, bridge), keep_surface=True))


def _measure(job: jobs.Job, files: Iterable[Path], options: Options) -> Outcome:
    sample: SampleInput = SurfaceFile(pitch_um=job.pitch_um, unit=job.unit)
    if job.engine:
        mat = msgspec.json.decode(job.mat, type=Mat) if job.mat else None
        sample = PhotoSet(mat=mat, engine=job.engine)
    elif job.fields:
        sample = StitchFields(fields=job.fields, pitch_um=job.pitch_um)
    by_line = {line: msgspec.json.decode(text, type=Recipe) for line, text in job.recipes.items()}
    recipes = Recipes(height_map=by_line["coating"], heap=by_line["powder"])
    result = measure_sample(sample, files, recipes, options)
    upload = result.made_surface.content if result.made_surface else b""
    measured = jobs.Measured(
        job.lease,
        "powder" if result.is_heap else "coating",
        msgspec.json.encode(result.measurement),
        hashlib.sha256(upload).hexdigest() if upload else None,
        result.dropped_photos,
        msgspec.json.encode(result.stitch_fields),
    )
    return Outcome(measured, upload)
