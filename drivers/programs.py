"""Runs an outside program, and reports its failure as a device's."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Tick
from surfgrade.processes import Child, ChildOptions, DeadlinePassed

_KEPT_OUTPUT_BYTES = 400


class ProgramNotStarted(DeviceError):
    """The program is not installed, or this user may not run it."""


class ProgramFailed(DeviceError):
    """The program ended with an exit code other than 0. `detail` is the end of what it printed."""

    def __init__(self, name: str, exit_code: int, output: str) -> None:
        self.exit_code = exit_code
        self.last_line = output.splitlines()[-1] if output else "no message"
        # Windows result codes are known by their hexadecimal form.
        shown = f"{exit_code & 0xFFFFFFFF:#x}" if abs(exit_code) > 255 else str(exit_code)
        super().__init__(f"{name} ended with exit code {shown}: {self.last_line}", detail=output)


@dataclass(frozen=True, slots=True, kw_only=True)
class Program:
    """One run of an outside program. No shell is involved."""

    name: str  # as messages call it
    command: Sequence[str]
    folder: Path
    timeout_s: float
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, tick: Tick, check_result: Callable[[], None] = lambda: None) -> None:
        """Run it to a successful end, and then call `check_result`.

        If anything fails, every process that the program started is ended. After a success they
        are left, as a script may have started an instrument's software on purpose.
        """
        with tempfile.TemporaryFile() as output:
            child = self._start(output)
            try:
                self._wait(child, tick, output)
                check_result()
            except BaseException:
                child.end()
                raise

    def _start(self, output: IO[bytes]) -> Child:
        options = ChildOptions(
            folder=self.folder, variables=self.variables, stdout=output, stderr=output
        )
        try:
            return Child(self.command, options)
        except OSError as error:
            raise ProgramNotStarted(
                f"cannot start {self.name}: check that {self.command[0]} and its folder exist, "
                "and that this user may run it",
                detail=str(error),
            ) from error

    def _wait(self, child: Child, tick: Tick, output: IO[bytes]) -> None:
        try:
            exit_code = child.wait(self.timeout_s, tick)
        except DeadlinePassed:
            raise DeviceTimeout(
                f"{self.name} did not finish within {self.timeout_s:g} s and was ended: "
                "look for a dialog that waits for an answer, or raise its timeout_s",
                detail=_end_of(output),
            ) from None
        if exit_code:
            raise ProgramFailed(self.name, exit_code, _end_of(output))


def _end_of(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(0, size - _KEPT_OUTPUT_BYTES))
    return output.read(_KEPT_OUTPUT_BYTES).decode(errors="replace").strip()
