"""The station's side of moving files to and from a worker, a piece at a time."""

from pathlib import Path

from surfgrade.daemon.jobs.results import BadResult
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.protocols import jobs

_MOST_UPLOAD_BYTES = 4 << 30


class FileLost(Exception):
    """One of a sample's files is no longer in the archive, and waiting will not bring it back."""


def read_chunk(archive: Path, sample: Sample, request: jobs.Fetch) -> jobs.Chunk:
    """Read a piece of one of the sample's files. An OSError may pass, such as a missing volume."""
    if request.name not in (file.name for file in sample.files):
        raise BadResult("asked for a file that its job does not have")
    folder = archive / str(sample.folder)
    try:
        with (folder / request.name).open("rb") as file:
            file.seek(request.offset)
            return jobs.Chunk(file.read(jobs.CHUNK_BYTES))
    except FileNotFoundError as error:
        volume_is_absent = sample.is_moved and not folder.is_dir()
        if volume_is_absent:
            raise
        raise FileLost(f"{request.name} is missing from the archive's {sample.folder}") from error


def write_chunk(upload: Path, request: jobs.Upload) -> None:
    """Add a piece to the surface that a worker is sending. It is flushed to disk later."""
    upload.touch()
    if request.offset > min(upload.stat().st_size, _MOST_UPLOAD_BYTES):
        raise BadResult("sent a surface that has a gap, or is too large")
    with upload.open("rb+") as file:
        file.seek(request.offset)
        file.write(request.data)
