"""Heights on a regular grid, and the limits on the size of that grid."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.errors import InputError, MissingPitch
from surfgrade.analysis.surfaces.arrays import Floats, missing_as_nan
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from surfgrade.analysis.profile import series
    from surfgrade.analysis.recipes import FilterName, Recipe
    from surfgrade.analysis.recipes.profile import Axis
    from surfgrade.analysis.report import plots
    from surfgrade.analysis.surfaces.profile import Profile
    from surfgrade.analysis.texture import operations
else:
    series = lazy_module("surfgrade.analysis.profile.series")
    plots = lazy_module("surfgrade.analysis.report.plots")
    operations = lazy_module("surfgrade.analysis.texture.operations")

MAX_POINTS = 16384**2
PROFILE_CAUSE = (
    "holds a profile, or several, in a form that cannot be read: "
    "save each as two columns of text, headed x_um and z_um"
)


@dataclass(frozen=True, slots=True, eq=False, init=False, repr=False)
class HeightMap:
    """One height for each point of a regular grid. Rows run along x.

    NaN marks a point that was not measured. Masked points of a NumPy masked array, and infinite
    values, become NaN. The caller's array is never changed, and each method returns a new object.
    Positions are in µm from the first point.
    """

    heights_um: Floats  # [ny, nx]; float32 or float64
    pitch_um: tuple[float, float] | None  # (dy, dx); None if the file states none
    simulated: bool
    stage_um: tuple[float, float] | None  # (y, x) of the field's centre
    channel: str | None  # the file's own name for these heights, if it has one
    nominal_scale: bool  # if the scale comes from a printed mat that nobody measured
    resolution_um: float | None  # the shortest wavelength held, if made from photos at version 2

    def __init__(
        self,
        heights_um: Floats,
        pitch_um: float | tuple[float, float] | None,
        simulated: bool = False,
        stage_um: tuple[float, float] | None = None,
        channel: str | None = None,
        nominal_scale: bool = False,
        resolution_um: float | None = None,
    ) -> None:
        """A single number is the pitch along both axes."""
        check_shape(heights_um.shape)
        if heights_um.dtype not in (np.float32, np.float64):
            raise InputError(f"heights must be float32 or float64, not {heights_um.dtype}")
        object.__setattr__(self, "heights_um", missing_as_nan(heights_um))
        object.__setattr__(self, "pitch_um", None if pitch_um is None else _pitch_pair(pitch_um))
        object.__setattr__(self, "simulated", simulated)
        object.__setattr__(self, "stage_um", stage_um)
        object.__setattr__(self, "channel", channel)
        object.__setattr__(self, "nominal_scale", nominal_scale)
        object.__setattr__(self, "resolution_um", resolution_um)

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
                "(at a station: pitch_um in the line's inbox table)"
            )
        return self.pitch_um

    def level(self, degree: int = 1, *, spike_sigma: float | None = None) -> HeightMap:
        """Subtract the least-squares polynomial: 0 is the mean, 1 a plane, and 2 a curved form.

        With `spike_sigma`, points beyond so many standard deviations become missing.
        """
        return operations.level(self, degree, spike_sigma)

    def filter(
        self,
        *,
        short_um: float | None = None,
        long_um: float | None = None,
        kind: FilterName = "gaussian",
    ) -> HeightMap:
        """Keep the wavelengths between two cutoffs. Level a sloping map first."""
        return operations.band_pass(self, short_um, long_um, kind)

    def band(self, name: str, recipe: str | PathLike[str] | Recipe = "coating") -> HeightMap:
        """Return the heights from which a recipe computes a band's features."""
        return operations.band(self, name, recipe)

    def crop(
        self, x_um: tuple[float, float] | None = None, y_um: tuple[float, float] | None = None
    ) -> HeightMap:
        """Keep the points within these ranges, each given as (from, to)."""
        return operations.crop(self, x_um, y_um)

    def mask(self, include: operations.Areas = (), exclude: operations.Areas = ()) -> HeightMap:
        """Keep the points that lie in an included area and in no excluded one.

        An area is a shape, such as a `Circle`, or an array of booleans. Give one or a list. The
        other points become missing. Without `include`, every point is included.
        """
        return operations.mask(self, include, exclude)

    def profile(self, start_um: tuple[float, float], end_um: tuple[float, float]) -> Profile:
        """Return the heights along the line between two points, each given as (x, y)."""
        return series.profile_between(self, start_um, end_um)

    def profiles(self, along: Axis = "x", count: int | None = None) -> list[Profile]:
        """Return every row (along x) or column (along y), or `count` of them, evenly spread."""
        return series.parallel_profiles(self, along, count)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the map on these matplotlib axes, or on a new figure."""
        return plots.plot_height_map(self, ax or plots.new_axes(plots.MAP_SIZE))

    def __repr__(self) -> str:
        rows, columns = self.heights_um.shape
        pitch = "pitch {:.6g} × {:.6g} µm".format(*self.pitch_um) if self.pitch_um else "no pitch"
        return f"<HeightMap of {rows} × {columns} points, {pitch}>"

    def _repr_png_(self) -> bytes:
        """Jupyter shows this picture."""
        return plots.as_png(self.plot, plots.MAP_SIZE)


def _pitch_pair(pitch_um: float | tuple[float, float]) -> tuple[float, float]:
    if np.shape(pitch_um) not in ((), (2,)):
        raise InputError(f"a pixel pitch is one number or (dy, dx), not {pitch_um}")
    dy, dx = np.broadcast_to(np.asarray(pitch_um, float), 2).tolist()
    if not (1e-6 <= dy <= 1e9 and 1e-6 <= dx <= 1e9):
        raise InputError(f"a pixel pitch of {pitch_um} µm is not plausible")
    return dy, dx


def is_one_line(shape: tuple[int, ...]) -> bool:
    """Whether an array of this shape is a profile."""
    return (len(shape) == 1 or (len(shape) == 2 and min(shape) == 1)) and max(shape) > 1


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is not areal, or is too large.

    Readers call this on the size that a header states, before they take memory for it.
    """
    size = " × ".join(map(str, shape))
    if is_one_line(shape):
        raise InputError("holds a profile (one line of heights), not an areal height map")
    if len(shape) != 2 or min(shape) < 2:
        raise InputError(f"holds {size or 'no'} points, which is not an areal height map")
    if int(shape[0]) * int(shape[1]) > MAX_POINTS:
        raise InputError(f"claims {size} points, above the limit of 16384 × 16384")
