"""The part of a cluster's work that runs on a Dask worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

from surfgrade.analysis.errors import ClusterError, DiskFull, InputError, scratch_folder
from surfgrade.analysis.pipeline import MeasureSample, Options, Recipes, Result
from surfgrade.analysis.sample_input import SampleInput
from surfgrade.lazy import lazy_module

distributed = lazy_module("distributed")


class SentFile(NamedTuple):
    """A file that has been sent to the worker."""

    original: str  # its path on the sender's machine, for messages only
    name: str
    chunks: int


@dataclass(frozen=True, slots=True)
class Task:
    """One call of the pipeline, on files that arrive as chunks."""

    measure: MeasureSample
    sample: SampleInput
    recipes: Recipes
    options: Options
    files: Sequence[SentFile] = ()

    def run(self, chunks: Sequence[bytes]) -> Result | InputError:
        """Measure scratch copies of the files. An error names the originals."""
        originals = {}
        remaining = iter(chunks)
        try:
            # Dask itself clears this folder after a worker has died.
            with scratch_folder(distributed.get_worker().local_directory) as scratch:
                for file in self.files:
                    copy = scratch / file.name
                    originals[copy] = file.original
                    with copy.open("wb") as written:
                        written.writelines(islice(remaining, file.chunks))
                return self.measure(self.sample, list(originals), self.recipes, self.options)
        except DiskFull:
            return ClusterError(f"has no room for a copy of {self.files[0].original}")
        except InputError as error:
            for copy, original in originals.items():
                error.cause = error.cause.replace(str(copy), original)
                if error.file == str(copy):
                    error.file = original
            return error


def entry_point() -> Callable[..., tuple[str, Any]]:
    """Return the function that Dask calls. It gives the worker's release, and the task's answer.

    Dask sends a nested function as code, so it runs even where surfgrade is absent or differs. For
    that reason it imports what it needs itself, and unpacks the task only if the release is ours.
    """

    def measure(wanted: str = "", task: bytes = b"", *chunks: bytes) -> tuple[str, Any]:
        try:
            release = import_module("surfgrade.analysis.fingerprint").fingerprint()
        except ImportError:
            release = "no surfgrade, or an old one"
        if release != wanted:
            return release, None
        return release, import_module("distributed.protocol.pickle").loads(task).run(chunks)

    return measure
