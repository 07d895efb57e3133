"""The station's own worker processes, replaced whenever one ends."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Self

import msgspec
import structlog

from surfgrade.daemon.config import Config
from surfgrade.drivers.processes import end, python_module

_RESTART_PAUSE_S = 1.0
log = structlog.get_logger()


class WorkerPool:
    def __init__(self, config: Config, json_logs: bool) -> None:
        self._config, self._log_style = config, "json" if json_logs else "auto"
        self._scratch = Path(config.data, "scratch")
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._next_start = 0.0
        shutil.rmtree(self._scratch, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._processes):
            self.dismiss(name)

    def tend(self) -> dict[str, str]:
        """Start what is missing. Returns the workers that have ended, and how."""
        ended = {}
        for name, process in list(self._processes.items()):
            if (code := process.poll()) is not None:
                how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
                log.error("worker ended", worker=name, how=how)
                ended[name] = f"crashed or ran out of memory ({how})"
                self.dismiss(name)
        if len(self._processes) < self._config.workers and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + _RESTART_PAUSE_S
            try:
                while len(self._processes) < self._config.workers:
                    self._start()
            except OSError as error:
                log.error("cannot start a worker", reason=str(error))
        return ended

    def dismiss(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # also what a crashed worker left running
            end(process)
            shutil.rmtree(self._scratch / name, ignore_errors=True)

    def _start(self) -> None:
        name = f"local-{secrets.token_hex(4)}"
        (self._scratch / name).mkdir(parents=True)
        self._processes[name] = process = subprocess.Popen(
            [*python_module("surfgrade.daemon.worker"), name, self._log_style],
            env={**os.environ, "TMPDIR": str(self._scratch / name)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(self._config) + b"\n")
            process.stdin.flush()
