"""Reads .datx files in a child process, which is kept for the next file.

On a damaged file the HDF5 library can crash, loop for ever or take gigabytes of memory. Here that
costs one child, and the file gets an ordinary refusal. The child is `hdf5_child`.
"""

import atexit
import contextlib
import os
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError, ProgramMissing, UnfinishedFile
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.processes import ChildEnded, DeadlinePassed, ModuleChild

_STARTING_S = 120
_DESCRIBING_S = 10
_READING_S = 600


class Request(Struct):
    """Asks the child to read one file."""

    path: bytes  # a file name need not be valid text
    describing_s: float  # allowed for all but the heights themselves
    reading_s: float


class Working(Struct, tag=True):
    """The child has begun a step, and will send its next message within this time."""

    timeout_s: float


class Heights(Struct, tag=True):
    """The file was read. The next message holds its heights, as float64."""

    shape: tuple[int, int]
    pitch_um: tuple[float, float] | None
    simulated: bool
    stage_um: tuple[float, float] | None
    nominal_scale: bool
    resolution_um: float | None


class Refusal(Struct, tag=True):
    """The file cannot be read."""

    cause: str
    is_unfinished: bool
    was_parsed: bool  # if so, the library's state is not to be trusted any more


Answer = Working | Heights | Refusal
_answers: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
_idle: list[ModuleChild] = []


def read(path: Path) -> HeightMap:
    """Read a .datx file. Many threads may call this at once; each gets a child of its own."""
    child = _take_child()
    try:
        answer = _ask(child, path)
        if isinstance(answer, Heights):
            heights_um = _receive_heights(child, answer.shape)
    except BaseException:
        child.end()
        raise
    if isinstance(answer, Refusal):
        if answer.was_parsed:
            child.end()
        else:
            _idle.append(child)
        raise UnfinishedFile(answer.cause) if answer.is_unfinished else InputError(answer.cause)
    _idle.append(child)
    return HeightMap(
        heights_um,
        answer.pitch_um,
        simulated=answer.simulated,
        stage_um=answer.stage_um,
        nominal_scale=answer.nominal_scale,
        resolution_um=answer.resolution_um,
    )


def start_early() -> None:
    """Start a child now, so that it loads on another core while the caller does other work."""
    if not _idle:
        _idle.append(_start_child())


@atexit.register
def end_children() -> None:
    """End the children that wait for a file."""
    while _idle:
        _idle.pop().end()


def _ask(child: ModuleChild, path: Path) -> Heights | Refusal:
    request = Request(os.fsencode(path.absolute()), _DESCRIBING_S, _READING_S)
    child.send(msgspec.json.encode(request))
    try:
        answer = _answers.decode(child.receive(_STARTING_S))
    except (ChildEnded, DeadlinePassed):  # it has not touched the file yet
        raise ProgramMissing(
            "the process that reads .datx files did not start: "
            "check that h5py is installed and that memory is free"
        ) from None
    try:
        while isinstance(answer, Working):
            answer = _answers.decode(child.receive(answer.timeout_s))
    except (ChildEnded, DeadlinePassed):
        raise UnfinishedFile("truncated or damaged .datx: HDF5 crashed or hung on it") from None
    return answer


def _receive_heights(child: ModuleChild, shape: tuple[int, int]) -> np.ndarray:
    try:
        return np.frombuffer(child.receive(_READING_S), np.float64).reshape(shape)
    except (ChildEnded, DeadlinePassed):
        raise InputError("the process that read it was ended: check that memory is free") from None


def _take_child() -> ModuleChild:
    with contextlib.suppress(IndexError):  # from pop, as another thread may take the last one
        while True:
            child = _idle.pop()
            if child.exit_code is None:
                return child
            child.end()
    return _start_child()


def _start_child() -> ModuleChild:
    return ModuleChild(
        "surfgrade.analysis.formats.hdf5_child", variables={"OPENBLAS_NUM_THREADS": "1"}
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # those children belong to the parent
