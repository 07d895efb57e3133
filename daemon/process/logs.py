"""Logs go to stderr: aligned text for a person at a terminal, JSON lines for anything else."""

import contextlib
import os
import sys

from surfgrade.lazy import as_if_not_installed

with as_if_not_installed("rich"):  # saves 4 MiB, since our tracebacks are plain
    import structlog


class _Stderr:
    """A log on a full disk loses lines. It must not fail the step that it tells of."""

    def msg(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="replace"))

    debug = info = warning = error = exception = critical = msg


def start_logging(as_json: bool = False) -> None:
    """Set up the log of this process. With `as_json`, a terminal gets JSON lines too."""
    steps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    if as_json or not sys.stderr.isatty():
        steps += [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    else:
        steps += [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    structlog.configure(steps, logger_factory=lambda: _Stderr())
