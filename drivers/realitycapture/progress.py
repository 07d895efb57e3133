"""The program's progress file. It grows even during a hang, so only a new step or share counts."""

import contextlib
import re
import time
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import DeviceTimeout

MESHING = "meshing"
_STEPS = {"30": "finding markers", "65537": "aligning", "20562": MESHING, "11": "simplifying"}
_LINE = re.compile(r"(\d+) (\d(?:\.\d+)?) \S+ \S+ #\w+")
_PAUSE_S = 0.25


@dataclass(frozen=True, slots=True)
class Stage:
    step_id: str
    fraction: float

    @property
    def step(self) -> str:
        return _STEPS.get(self.step_id, "working")


class Progress:
    def __init__(self, path: Path, stall_s: float) -> None:
        self._path, self._stall_s = path, stall_s
        self._stage: Stage | None = None
        self._changed = self._read = time.monotonic()

    def poll(self) -> Stage | None:
        """The stage, if it is new. Raises if there has been none for too long."""
        if (now := time.monotonic()) < self._read + _PAUSE_S:
            return None
        self._read, lines = now, []
        with contextlib.suppress(OSError):  # not there yet, or locked by its writer
            lines = _LINE.findall(self._path.read_text(errors="replace"))
        if lines and (stage := Stage(lines[-1][0], float(lines[-1][1]))) != self._stage:
            self._stage, self._changed = stage, now
            return stage
        if now - self._changed <= self._stall_s:
            return None
        if self._stage is None:
            raise DeviceTimeout(
                f"RealityCapture began no work in {self._stall_s:g} s and was ended. It probably "
                "waits at its sign-in window: start it once by hand as the worker's user"
            )
        raise DeviceTimeout(
            f"RealityCapture hung for {self._stall_s:g} s at {self._stage.fraction:.0%} of "
            f"{self._stage.step}, and was ended: if it is only slow, raise realitycapture.stall_s"
        )
