"""Starting a measurement on the interferometer, by running the site's own Mx script."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import Tick, keep_waiting
from surfgrade.drivers.processes import run_program


@dataclass(frozen=True, slots=True)
class MxScript:
    command: Sequence[str]
    folder: Path
    timeout_s: float
    tick: Tick = keep_waiting

    def measure(self, sample_id: str, lot: str | None, export_stem: Path) -> None:
        # Users' text travels in the environment, where it cannot become an argument.
        variables = {
            "SURFGRADE_SAMPLE_ID": sample_id,
            "SURFGRADE_LOT": lot or "",
            "SURFGRADE_EXPORT": str(export_stem),
        }
        run_program(
            "the CSI command", self.command, self.timeout_s, self.tick, self.folder, variables
        )
