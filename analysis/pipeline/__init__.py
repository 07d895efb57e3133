"""The one way from a sample's files to its measurement.

The commands, the Python API, a station's workers, Dask workers, regrading and training all call
`measure_sample`, so a sample gives the same numbers wherever it is measured.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from surfgrade.analysis.pipeline.engines import Engine
from surfgrade.analysis.pipeline.options import MadeSurface, Options, Recipes, Result
from surfgrade.analysis.pipeline.photos import measure_photos
from surfgrade.analysis.pipeline.stitches import measure_stitch
from surfgrade.analysis.pipeline.surface_files import measure_surface_file
from surfgrade.analysis.sample_input import PhotoSet, SampleInput, StitchFields, SurfaceFile

__all__ = [
    "Engine",
    "MadeSurface",
    "MeasureSample",
    "Options",
    "Recipes",
    "Result",
    "measure_sample",
]

_DEFAULT_OPTIONS = Options()


class MeasureSample(Protocol):
    """`measure_sample`, or a function that has it run somewhere else, such as on a cluster."""

    def __call__(
        self, sample: SampleInput, files: Iterable[Path], recipes: Recipes, options: Options, /
    ) -> Result: ...


def measure_sample(
    sample: SampleInput,
    files: Iterable[Path],
    recipes: Recipes,
    options: Options = _DEFAULT_OPTIONS,
) -> Result:
    """Measure one sample. For photos, `files` may yield each one as soon as it has been taken.

    Raises `MissingResource` if the sample should wait, and any other `InputError` if it is bad.
    """
    match sample:
        case SurfaceFile():
            (file,) = files
            return measure_surface_file(sample, file, recipes, options)
        case StitchFields():
            return measure_stitch(sample, list(files), recipes.for_height_map(), options)
        case PhotoSet():
            return measure_photos(sample, files, recipes.for_heap(), options)
