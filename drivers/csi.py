"""Starts a measurement on the interferometer, by running the site's own Mx script."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import Tick, keep_waiting
from surfgrade.drivers.programs import Program


@dataclass(frozen=True, slots=True)
class MxScript:
    """An `Interferometer` that is driven by any command which exits with 0 once it has exported."""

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
        program = Program(
            name="the CSI command",
            command=self.command,
            folder=self.folder,
            timeout_s=self.timeout_s,
            variables=variables,
        )
        program.run(self.tick)
