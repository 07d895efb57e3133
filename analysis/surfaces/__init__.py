"""The two forms in which a surface arrives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, MissingPitch

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

MAX_POINTS = 16384**2
MAX_TRIANGLES = 50_000_000
SIMULATED_MARK = "surfgrade simulator"
"""Files from our simulators carry this text, so that they never pass for measurements."""


@dataclass(frozen=True, slots=True, eq=False)
class HeightMap:
    heights_um: Floats  # [ny, nx]; NaN where the instrument saw nothing; float32 or float64
    pitch_um: tuple[float, float] | None  # (dy, dx); None if the file states none
    simulated: bool = False
    stage_um: tuple[float, float] | None = None  # (y, x) of the field's centre

    def __post_init__(self) -> None:
        check_shape(self.heights_um.shape)
        if self.heights_um.dtype not in (np.float32, np.float64):
            raise InputError(f"heights must be float32 or float64, not {self.heights_um.dtype}")
        if self.pitch_um and not all(1e-6 <= step <= 1e9 for step in self.pitch_um):
            raise InputError(f"a pixel pitch of {self.pitch_um} µm is not plausible")

    @property
    def valid_fraction(self) -> float:
        return 1 - int(np.count_nonzero(np.isnan(self.heights_um))) / self.heights_um.size

    def known_pitch_um(self) -> tuple[float, float]:
        if self.pitch_um is None:
            raise MissingPitch(
                "stores no pixel pitch: give one with --pitch-um "
                "(at a station: pitch_um under [inbox])"
            )
        return self.pitch_um


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    vertices: NDArray[np.float64]  # [n, 3], z up
    triangles: NDArray[np.int32]  # [m, 3]
    unit_mm: float | None = None  # length of one coordinate unit; None if the scale is unknown
    simulated: bool = False


Surface = HeightMap | Mesh


def check_shape(shape: tuple[int, ...]) -> None:
    """Readers call this on a header's claim, before they take memory for it."""
    size = " × ".join(map(str, shape))
    if len(shape) != 2 or min(shape) < 2:
        raise InputError(f"holds {size or 'no'} points, which is not an areal height map")
    if int(shape[0]) * int(shape[1]) > MAX_POINTS:
        raise InputError(f"claims {size} points, above the limit of 16384 × 16384")


def grid_triangles(rows: int, columns: int) -> NDArray[np.int32]:
    """Two triangles per cell of a row-major grid, facing up when y grows with the row."""
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
