"""Ends a process that was started without `surfgrade.processes.Child`."""

import contextlib
import subprocess

import psutil

from surfgrade.processes import python_module as python_module
from surfgrade.processes import when_parent_ends as when_parent_ends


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
