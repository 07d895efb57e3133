"""The process in which the HDF5 library reads .datx files for `hdf5_process`."""

import contextlib
import faulthandler
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from surfgrade.analysis.errors import InputError, UnfinishedFile, naming_file
from surfgrade.analysis.formats.hdf5_process import Heights, Refusal, Request, Working
from surfgrade.analysis.formats.zygo_datx import read_directly
from surfgrade.processes import Parent, connect_to_parent

if sys.platform == "linux":
    import resource

_DESCRIBING_BYTES = 512 << 20
# HDF5 has no error code for a file that is shorter than its first block says, as an export in
# progress is. If these words change, the only cost is a new child after each such file.
_NOT_PARSED = "truncated file: eof"


def _answer(parent: Parent, request: Request) -> None:
    path = Path(os.fsdecode(request.path))
    _begin_step(parent, request.describing_s)
    try:
        with naming_file(path):
            found = read_directly(path, partial(_describing, parent, request))
    except InputError as error:
        refusal = Refusal(
            cause=error.cause.encode(errors="replace").decode(),
            is_unfinished=isinstance(error, UnfinishedFile),
            was_parsed=_NOT_PARSED not in str(error.__cause__),
        )
        parent.send(msgspec.json.encode(refusal))
    else:
        rows, columns = found.heights_um.shape
        heights = Heights(
            shape=(rows, columns),
            pitch_um=found.pitch_um,
            simulated=found.simulated,
            stage_um=found.stage_um,
            nominal_scale=found.nominal_scale,
            resolution_um=found.resolution_um,
        )
        parent.send(msgspec.json.encode(heights))
        parent.send(found.heights_um.data)
    faulthandler.cancel_dump_traceback_later()


def _begin_step(parent: Parent, timeout_s: float) -> None:
    parent.send(msgspec.json.encode(Working(timeout_s)))
    # The parent keeps the deadline. If it dies while HDF5 hangs with the GIL, this timer ends us.
    faulthandler.dump_traceback_later(2 * timeout_s, exit=True)


@contextlib.contextmanager
def _describing(parent: Parent, request: Request) -> Iterator[None]:
    """Wrap the reading of a file's description, which should take little time and memory."""
    _begin_step(parent, request.describing_s)
    with _memory_limit(_DESCRIBING_BYTES):
        yield
    _begin_step(parent, request.reading_s)


@contextlib.contextmanager
def _memory_limit(more_bytes: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            soft, hard = resource.getrlimit(resource.RLIMIT_AS)
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            with contextlib.suppress(ValueError):  # a lower limit is in force already
                resource.setrlimit(resource.RLIMIT_AS, (in_use + more_bytes, hard))
            stack.callback(resource.setrlimit, resource.RLIMIT_AS, (soft, hard))
        yield


def _serve(parent: Parent) -> None:
    for message in parent:
        _answer(parent, msgspec.json.decode(message, type=Request))


if __name__ == "__main__":
    _serve(connect_to_parent())
