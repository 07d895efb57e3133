"""The one way to run a child process. Every wait has a deadline, and a child can always be ended.

`Child` runs any program. `ModuleChild` runs one of our own modules and exchanges messages with it;
that module calls `connect_to_parent`. Libraries that can hang or crash (libgphoto2, HDF5) are used
only in such a child.
"""

import contextlib
import io
import os
import queue
import re
import secrets
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import psutil
else:
    psutil = lazy_module("psutil")

Tick = Callable[[], None]
"""Called several times a second during a wait. It raises an exception to abandon the wait."""

Stream = int | IO[bytes] | None
_TICK_S = 0.05
_MOST_SWEEPS = 20
_NEW_PROCESS_S = 5
_PIPE_BYTES = 1 << 18
_LENGTH = struct.Struct("<Q")  # goes before each message
_PLEASE_FINISH = b""
_PASSWORD_VARIABLE = re.compile(r"SURFGRADE_\w*PASSWORD")


def keep_waiting() -> None:
    """The `Tick` of a caller that has nothing else to do."""


class DeadlinePassed(Exception):
    """The child did not answer or end in time."""


class ChildEnded(Exception):
    """The child ended, or crashed, before it had answered."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ChildOptions:
    """How a child is started. By default it reads nothing, and what it prints is dropped."""

    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # added to our environment
    stdin: Stream = subprocess.DEVNULL
    stdout: Stream = subprocess.DEVNULL
    stderr: Stream = subprocess.DEVNULL
    own_session: bool = False  # keeps Ctrl-C on our terminal from reaching it
    with_passwords: bool = False  # whether it inherits our SURFGRADE_…_PASSWORD variables


_DEFAULT_OPTIONS = ChildOptions()


def python_module(name: str) -> list[str]:
    """Return the command that runs one of our modules, without the working folder on its path."""
    return [sys.executable, "-P", "-m", name]


class Child:
    """A running program and its family: all that it starts, even processes that detach themselves.

    A detached process is found by a variable that it inherits in its environment. So only a process
    that has both left its parent and cleared its environment, or that another user owns, escapes.
    The constructor raises `OSError` if the program cannot be started.
    """

    def __init__(self, command: Sequence[str], options: ChildOptions = _DEFAULT_OPTIONS) -> None:
        self._family_variable = f"SURFGRADE_FAMILY_{secrets.token_hex(8).upper()}"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if options.with_passwords or not _PASSWORD_VARIABLE.fullmatch(name)
        }
        self.process = subprocess.Popen(
            command,
            cwd=options.folder,
            env={**inherited, **options.variables, self._family_variable: "1"},
            stdin=options.stdin,
            stdout=options.stdout,
            stderr=options.stderr,
            start_new_session=options.own_session,
            bufsize=0,
            pipesize=_PIPE_BYTES,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def exit_code(self) -> int | None:
        """None while the program runs. A negative code is the signal that ended it."""
        return self.process.poll()

    def wait(self, timeout_s: float, tick: Tick = keep_waiting) -> int:
        """Return the exit code once the program has ended, or raise `DeadlinePassed`."""
        for _ in _until_deadline(timeout_s, tick):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self.process.wait(_TICK_S)
        raise DeadlinePassed

    def end(self) -> None:
        """Kill the program and its whole family. Calling this again does no harm."""
        self._kill_family()
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            if pipe:
                with contextlib.suppress(OSError):
                    pipe.close()

    def _kill_family(self) -> None:
        killed: set[psutil.Process] = set()
        quiet_sweeps = 0
        for _ in range(_MOST_SWEEPS):  # a member may start another, and end, while we look
            family, is_certain = self._family()
            found = family - killed
            quiet_sweeps = quiet_sweeps + 1 if is_certain and not found else 0
            if quiet_sweeps == 2:
                return
            if not is_certain:
                time.sleep(_TICK_S)
            for member in found:
                with contextlib.suppress(psutil.Error):
                    member.kill()
            killed |= found

    def _family(self) -> "tuple[set[psutil.Process], bool]":
        """The members that were found, and whether every process showed its environment."""
        family = set()
        is_certain = True
        if self.process.poll() is None:  # afterwards, its id may belong to a stranger
            with contextlib.suppress(psutil.Error):
                family.add(psutil.Process(self.process.pid))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                environment = process.environ()
                if self._family_variable in environment:
                    family.add(process)
                elif not environment and _may_be_loading(process):
                    is_certain = False
        for member in list(family):
            with contextlib.suppress(psutil.Error):
                family.update(member.children(recursive=True))
        return family, is_certain


def _may_be_loading(process: "psutil.Process") -> bool:
    """While a new process loads its program, the system shows its environment as empty."""
    is_new = abs(time.time() - process.create_time()) < _NEW_PROCESS_S
    return is_new and process.memory_info().vms > 0  # the kernel's threads have no memory


class ModuleChild(Child):
    """One of our modules in a process of its own. Use it from one thread at a time.

    The module must start no processes itself. It ends by itself if this process dies.
    """

    def __init__(
        self, module: str, *, variables: Mapping[str, str] | None = None, own_session: bool = False
    ) -> None:
        options = ChildOptions(
            variables={"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            own_session=own_session,
        )
        super().__init__(python_module(module), options)
        self._arriving: Future[bytearray | None] | None = None

    def send(self, message: bytes) -> None:
        """Send a short message. If the child has gone, the next `receive` says so."""
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):
            _write_message(self.process.stdin, message)

    def receive(self, timeout_s: float, tick: Tick = keep_waiting) -> bytearray:
        """Return the child's next message, or raise `DeadlinePassed` or `ChildEnded`."""
        if self._arriving is None:
            # A thread does the reading, because Windows cannot wait on a pipe with a timeout.
            self._arriving = Future()
            threading.Thread(target=self._read, args=[self._arriving], daemon=True).start()
        for _ in _until_deadline(timeout_s, tick):
            if wait([self._arriving], _TICK_S).done:
                arrived = self._arriving
                self._arriving = None
                message = arrived.result()
                if message is None:
                    raise ChildEnded
                return message
        raise DeadlinePassed

    def finish(self, patience_s: float) -> None:
        """Ask the child to tidy up and exit, and end it if that takes too long."""
        try:
            self.send(_PLEASE_FINISH)
            with contextlib.suppress(DeadlinePassed):
                self.wait(patience_s)
        finally:
            self.end()

    def _kill_family(self) -> None:
        """There is no family to look for. The reader must stop before its pipe is closed."""
        self.process.kill()
        if self._arriving:
            wait([self._arriving], timeout=1)

    def _read(self, arriving: Future[bytearray | None]) -> None:
        assert isinstance(self.process.stdout, io.RawIOBase)
        try:
            arriving.set_result(_read_message(self.process.stdout))
        except Exception as error:
            arriving.set_exception(error)


class Parent:
    """A `ModuleChild`'s own end of the conversation. Iterate over it to get the messages."""

    def __init__(self, incoming: io.RawIOBase, outgoing: IO[bytes]) -> None:
        self._outgoing = outgoing
        self._messages: queue.SimpleQueue[bytearray] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[incoming], daemon=True).start()

    def __iter__(self) -> Iterator[bytearray]:
        """Yield each message, until the parent asks this process to finish."""
        while (message := self._messages.get()) != _PLEASE_FINISH:
            yield message

    def send(self, message: bytes | memoryview) -> None:
        """Send a message of any size."""
        _write_message(self._outgoing, message)

    def _listen(self, incoming: io.RawIOBase) -> None:
        while (message := _read_message(incoming)) is not None:
            self._messages.put(message)
        os._exit(1)  # the parent has died, and the main thread may be stuck in a library


def connect_to_parent() -> Parent:
    """Take over stdin and stdout for messages. Call it once, first thing in a `ModuleChild`."""
    # Use copies: libraries print to descriptor 1, and libgphoto2 closes descriptor 0 by mistake.
    incoming = io.FileIO(os.dup(0), "r", closefd=False)
    outgoing = io.FileIO(os.dup(1), "w", closefd=False)
    os.dup2(2, 1)
    return Parent(incoming, outgoing)


def when_parent_ends(action: Callable[[], None]) -> None:
    """In a `Child` whose stdin is a pipe from its parent, call `action` once that pipe closes."""
    pipe = os.dup(0)

    def watch() -> None:
        while os.read(pipe, 4096):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def _until_deadline(timeout_s: float, tick: Tick) -> Iterator[None]:
    """Yield for each try. The last comes after the deadline, so a pause of ours harms no child."""
    deadline = time.monotonic() + timeout_s
    while True:
        is_last = time.monotonic() > deadline
        yield
        if is_last:
            return
        tick()


def _write_message(pipe: IO[bytes], message: bytes | memoryview) -> None:
    content = memoryview(message).cast("B")
    for part in (memoryview(_LENGTH.pack(len(content))), content):
        written = 0
        while written < len(part):
            written += pipe.write(part[written:])


def _read_message(pipe: io.RawIOBase) -> bytearray | None:
    """Return None if the pipe closes before a whole message has come."""
    header = _read_exactly(pipe, _LENGTH.size)
    if header is None:
        return None
    return _read_exactly(pipe, _LENGTH.unpack(header)[0])


def _read_exactly(pipe: io.RawIOBase, size: int) -> bytearray | None:
    content = bytearray(size)
    view = memoryview(content)
    filled = 0
    while filled < size:
        count = pipe.readinto(view[filled:])
        if not count:
            return None
        filled += count
    return content
