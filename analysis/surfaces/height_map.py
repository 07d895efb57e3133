"""Heights on a regular grid, and the limits on the size of that grid."""

from dataclasses import dataclass

import numpy as np

from surfgrade.analysis.errors import InputError, MissingPitch
from surfgrade.analysis.surfaces.arrays import Floats

MAX_POINTS = 16384**2
PROFILE_CAUSE = "holds a profile (one line of heights), not an areal height map"


@dataclass(frozen=True, slots=True, eq=False)
class HeightMap:
    """One height for each point of a regular grid. Rows run along x.

    NaN marks a point that was not measured. Masked points of a NumPy masked array, and infinite
    values, become NaN. The caller's array is never changed.
    """

    heights_um: Floats  # [ny, nx]; float32 or float64
    pitch_um: tuple[float, float] | None  # (dy, dx); None if the file states none
    simulated: bool = False
    stage_um: tuple[float, float] | None = None  # (y, x) of the field's centre
    channel: str | None = None  # the file's own name for these heights, if it has one
    nominal_scale: bool = False  # if the scale comes from a printed mat that nobody measured

    def __post_init__(self) -> None:
        check_shape(self.heights_um.shape)
        if self.heights_um.dtype not in (np.float32, np.float64):
            raise InputError(f"heights must be float32 or float64, not {self.heights_um.dtype}")
        if self.pitch_um and not all(1e-6 <= step <= 1e9 for step in self.pitch_um):
            raise InputError(f"a pixel pitch of {self.pitch_um} µm is not plausible")
        object.__setattr__(self, "heights_um", _missing_as_nan(self.heights_um))

    @property
    def valid_fraction(self) -> float:
        """The share of the points that were measured, from 0 to 1."""
        missing = int(np.count_nonzero(np.isnan(self.heights_um)))
        return 1 - missing / self.heights_um.size

    def known_pitch_um(self) -> tuple[float, float]:
        """Return the pitch (dy, dx), or raise MissingPitch if there is none."""
        if self.pitch_um is None:
            raise MissingPitch(
                "stores no pixel pitch: give one with --pitch-um "
                "(at a station: pitch_um under [inbox])"
            )
        return self.pitch_um


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is not areal, or is too large.

    Readers call this on the size that a header states, before they take memory for it.
    """
    size = " × ".join(map(str, shape))
    is_one_line = len(shape) == 1 or (len(shape) == 2 and min(shape) == 1)
    if is_one_line and max(shape) > 1:
        raise InputError(PROFILE_CAUSE)
    if len(shape) != 2 or min(shape) < 2:
        raise InputError(f"holds {size or 'no'} points, which is not an areal height map")
    if int(shape[0]) * int(shape[1]) > MAX_POINTS:
        raise InputError(f"claims {size} points, above the limit of 16384 × 16384")


def _missing_as_nan(heights: Floats) -> Floats:
    if type(heights) is not np.ndarray:
        heights = np.asarray(np.ma.filled(heights, np.nan))
    is_infinite = np.isinf(heights)
    if is_infinite.any():
        return np.where(is_infinite, np.nan, heights)
    return heights
