"""The station's child processes, replaced whenever one ends. None outlives the station.

Workers, the dashboard and the plant links each run in one, as clients of the station. So none of
them can stall its loop, and a crash in one of their libraries costs no sample.
"""

import contextlib
import gc
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import structlog

from surfgrade.daemon.process.logs import start_logging
from surfgrade.processes import Child, ChildOptions, DeadlinePassed, python_module, when_parent_ends

_NICENESS = 5
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of child process, and how many of it the station keeps."""

    name: str
    module: str  # which calls `as_child` in config/child.py
    count: int
    restart_pause_s: float = 1.0
    grace_s: float = 0.0  # between SIGTERM and SIGKILL, when the station stops
    needs: Path | None = None  # a file without which none is started


class Children:
    """Keeps the processes of one kind running. For the station's main thread."""

    def __init__(self, kind: Kind, *, data: Path, settings: bytes, json_logs: bool) -> None:
        """Each child is sent `settings`, which is one line of JSON."""
        self.kind = kind
        self._settings = settings
        self._log_style = "json" if json_logs else "auto"
        self._scratch = data / "scratch" / kind.name
        self._processes: dict[str, Child] = {}
        self._next_start = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name, child in list(self._processes.items()):
            if self.kind.grace_s:
                child.process.terminate()
                with contextlib.suppress(DeadlinePassed):
                    child.wait(self.kind.grace_s)
            self.dismiss(name)

    def poll(self) -> dict[str, str]:
        """Start what is missing. Returns those that have ended, and how."""
        ended = {}
        for name, child in list(self._processes.items()):
            code = child.exit_code
            if code is not None:
                how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
                log.error("child ended", child=name, how=how)
                ended[name] = f"crashed or ran out of memory ({how})"
                self.dismiss(name)
        is_short = len(self._processes) < self.kind.count
        if is_short and time.monotonic() >= self._next_start and self._is_needed():
            self._next_start = time.monotonic() + self.kind.restart_pause_s
            try:
                while len(self._processes) < self.kind.count:
                    self._start()
            except OSError as error:
                log.error("cannot start a child", kind=self.kind.name, reason=str(error))
        return ended

    def dismiss(self, name: str) -> None:
        """End a child and all that it started, and delete its scratch files."""
        child = self._processes.pop(name, None)
        if child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.process.pid, signal.SIGKILL)  # the whole group in one stroke
            child.end()
            shutil.rmtree(self._scratch / name, ignore_errors=True)

    def _is_needed(self) -> bool:
        return not self.kind.needs or os.path.exists(self.kind.needs)  # noqa: PTH110 - never raises

    def _start(self) -> None:
        name = f"{self.kind.name}-{secrets.token_hex(4)}"
        (self._scratch / name).mkdir(parents=True)
        options = ChildOptions(
            variables={"TMPDIR": str(self._scratch / name)},
            with_passwords=True,
            stdin=subprocess.PIPE,
            stderr=None,  # its log goes where ours does
            own_session=True,
        )
        child = Child([*python_module(self.kind.module), name, self._log_style], options)
        self._processes[name] = child
        assert child.process.stdin
        with contextlib.suppress(BrokenPipeError):
            child.process.stdin.write(self._settings + b"\n")


def start_child() -> tuple[bytes, str]:
    """Set up a child's log, and tie its life to the station's. Returns its settings and name."""
    gc.set_threshold(10_000)  # frequent collections take a tenth of the time that imports need
    _, name, log_style = sys.argv
    settings = sys.stdin.buffer.readline()
    start_logging(log_style == "json")
    # Not by an exception, which a library could swallow. The group is the child and its children.
    when_parent_ends(lambda: os.killpg(os.getpid(), signal.SIGKILL))
    return settings, name


def yield_the_cores() -> None:
    """Lower this process's priority, so that a capture and the delivery of events go first."""
    os.nice(_NICENESS)
    # Outside a service, Linux shares the cores between sessions first, and each child has its own.
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
