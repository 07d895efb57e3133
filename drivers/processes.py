"""Child processes that cannot outstay their deadline or their parent."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Tick


class ProgramFailed(DeviceError):
    def __init__(self, name: str, exit_code: int, last_words: str) -> None:
        shown = f"{exit_code & 0xFFFFFFFF:#x}" if abs(exit_code) > 255 else exit_code
        super().__init__(f"{name} ended with exit code {shown}: {last_words}")
        self.exit_code = exit_code


def python_module(name: str) -> list[str]:
    """The command that runs one of our modules. -P keeps the working folder off the import path."""
    return [sys.executable, "-P", "-m", name]


def when_parent_ends(action: Callable[[], None]) -> None:
    """In a child whose stdin is a pipe that only its parent holds open."""
    lifeline = os.dup(0)  # libgphoto2 closes descriptor 0 by mistake

    def watch() -> None:
        while os.read(lifeline, 4096):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def end(process: subprocess.Popen[bytes]) -> None:
    """Kill a child, and whatever it started."""
    if process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            root = psutil.Process(process.pid)
            for member in [root, *root.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
    process.wait()
    if process.stdin:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()


def run_program(
    name: str,
    command: Sequence[str],
    timeout_s: float,
    tick: Tick,
    folder: Path,
    variables: Mapping[str, str] | None = None,
) -> None:
    """Run to a successful end, with no shell; else raise with the program's last words."""
    deadline = time.monotonic() + timeout_s
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise DeviceError(f"cannot start {name}, {command[0]}: {error.strerror}") from error
        try:
            while process.poll() is None:
                tick()
                if time.monotonic() > deadline:
                    raise DeviceTimeout(
                        f"{name} did not finish within {timeout_s:g} s and was ended: "
                        "look for a dialog that waits for an answer, or raise its timeout_s"
                    )
                time.sleep(0.02)
        finally:
            end(process)
        if code := process.returncode:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 400))
            words = output.read().decode(errors="replace").strip().splitlines() or ["no message"]
            raise ProgramFailed(name, code, words[-1])
