"""The program's progress file. It grows even during a hang, so only a new step or share counts."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import DeviceTimeout
from surfgrade.drivers.realitycapture.errors import LicenceRefused

MESHING = "meshing"
_STEPS = {"30": "finding markers", "65537": "aligning", "20562": MESHING, "11": "simplifying"}
_LINE = re.compile(r"(\d+) (\d(?:\.\d+)?) \S+ \S+ #\w+")
_PAUSE_S = 0.25


@dataclass(frozen=True, slots=True)
class Stage:
    """Which step the program is at, and how much of that step is done."""

    step_id: str
    fraction: float

    @property
    def step(self) -> str:
        return _STEPS.get(self.step_id, "working")


class Progress:
    """Follows the progress file of one run."""

    def __init__(self, path: Path, stall_s: float) -> None:
        self._path = path
        self._stall_s = stall_s
        self._stage: Stage | None = None
        self._last_change = time.monotonic()
        self._last_read = self._last_change

    def poll(self) -> Stage | None:
        """Return the stage if it is new. Raise if there has been no new one for too long."""
        now = time.monotonic()
        if now < self._last_read + _PAUSE_S:
            return None
        self._last_read = now
        stage = self._read_stage()
        if stage and stage != self._stage:
            self._stage = stage
            self._last_change = now
            return stage
        if now - self._last_change <= self._stall_s:
            return None
        if self._stage is None:
            raise LicenceRefused(
                f"RealityCapture began no work in {self._stall_s:g} s and was ended. It probably "
                "waits at its sign-in window: start it once by hand as the worker's user"
            )
        raise DeviceTimeout(
            f"RealityCapture hung for {self._stall_s:g} s at {self._stage.fraction:.0%} of "
            f"{self._stage.step}, and was ended: if it is only slow, raise realitycapture.stall_s"
        )

    def _read_stage(self) -> Stage | None:
        try:
            lines = _LINE.findall(self._path.read_text(errors="replace"))
        except OSError:  # the file is not there yet, or its writer has locked it
            return None
        if not lines:
            return None
        step_id, fraction = lines[-1]
        return Stage(step_id, float(fraction))
