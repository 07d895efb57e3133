"""The unit and pitch that the user gave, for files that do not state their own."""

import math
from dataclasses import dataclass

from surfgrade.analysis.errors import MissingUnit
from surfgrade.analysis.units import MICROMETRES


@dataclass(frozen=True, slots=True)
class Defaults:
    """Every reader receives these. They never override what a file states."""

    unit_um: float | None = None
    pitch_um: float | None = None

    def height_unit_um(self) -> float:
        """Return the unit for heights whose file states none, or raise MissingUnit."""
        if self.unit_um is None:
            raise MissingUnit(
                "states no unit for its heights: give one with --unit "
                "(at a station: unit in the line's inbox table)"
            )
        return self.unit_um

    def lateral_unit_um(self, step: float) -> float | None:
        """Return the unit of a distance between points that a file gives as a bare number.

        That is the unit of the heights, unless the given pitch is this distance in another unit.
        For example, a step of 0.002 and a pitch of 2 µm show that x and y are in mm.
        """
        for unit_um in MICROMETRES.values():
            if self.pitch_um and math.isclose(step * unit_um, self.pitch_um, rel_tol=0.01):
                return unit_um
        return self.unit_um
