"""Heights along one line, as a stylus measures them."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from surfgrade.analysis.errors import InputError, MissingPitch
from surfgrade.analysis.surfaces.arrays import Floats, indices_between, missing_as_nan
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from surfgrade.analysis.profile import bands, filters
    from surfgrade.analysis.recipes import Recipe
    from surfgrade.analysis.report import plots
else:
    bands = lazy_module("surfgrade.analysis.profile.bands")
    filters = lazy_module("surfgrade.analysis.profile.filters")
    plots = lazy_module("surfgrade.analysis.report.plots")

MAX_PROFILE_POINTS = 10_000_000
MIN_PROFILE_POINTS = 3


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Profile:
    """Heights at equal steps along a line. NaN marks a point that was not measured.

    Each method returns a new profile, and the caller's array is never changed.
    """

    heights_um: Floats  # one axis; float32 or float64
    pitch_um: float | None  # None if the file states none
    simulated: bool = False
    channel: str | None = None  # the file's own name for these heights, if it has one
    start_um: float = 0.0  # the position of the first point
    # If the instrument has already filtered the heights: which band they are, and at which λc.
    filtered: tuple[Literal["R", "W"], float] | None = None

    def __post_init__(self) -> None:
        if self.heights_um.ndim != 1:
            raise InputError(f"a profile needs one line of heights, not {self.heights_um.shape}")
        check_point_count(len(self.heights_um))
        if self.heights_um.dtype not in (np.float32, np.float64):
            raise InputError(f"heights must be float32 or float64, not {self.heights_um.dtype}")
        if self.pitch_um is not None and not 1e-6 <= self.pitch_um <= 1e9:
            raise InputError(f"a pitch of {self.pitch_um} µm is not plausible")
        object.__setattr__(self, "heights_um", missing_as_nan(self.heights_um))

    @property
    def valid_fraction(self) -> float:
        """The share of the points that were measured, from 0 to 1."""
        return 1 - int(np.count_nonzero(np.isnan(self.heights_um))) / len(self.heights_um)

    @property
    def x_um(self) -> Floats:
        """The position of each point."""
        return self.start_um + np.arange(len(self.heights_um)) * self.known_pitch_um()

    @property
    def length_um(self) -> float:
        """The number of points times the pitch."""
        return len(self.heights_um) * self.known_pitch_um()

    def known_pitch_um(self) -> float:
        """Return the pitch, or raise MissingPitch if there is none."""
        if self.pitch_um is None:
            raise MissingPitch(
                "states no distance between its points: give one with --pitch-um "
                "(at a station: pitch_um in the line's inbox table)"
            )
        return self.pitch_um

    def crop(self, from_um: float, to_um: float) -> Self:
        """Keep the points between two positions. They keep their positions."""
        pitch_um = self.known_pitch_um()
        ends_um = (from_um - self.start_um, to_um - self.start_um)
        kept = indices_between(ends_um, pitch_um, len(self.heights_um))
        if kept.stop - kept.start < MIN_PROFILE_POINTS:
            raise InputError(
                f"runs from {self.start_um:.6g} to {self.start_um + self.length_um:.6g} µm, and "
                f"has too few points between {from_um:g} and {to_um:g} µm"
            )
        start_um = self.start_um + kept.start * pitch_um
        return replace(self, heights_um=self.heights_um[kept].copy(), start_um=start_um)

    def level(self, degree: int = 1) -> Self:
        """Subtract the least-squares polynomial: 0 is the mean, 1 a line, and 2 a parabola."""
        return replace(self, heights_um=filters.without_form(self.heights_um, degree))

    def filter(self, *, short_um: float | None = None, long_um: float | None = None) -> Self:
        """Keep the wavelengths between two cutoffs, with the Gaussian filter of ISO 16610-21."""
        heights_um = filters.band_passed(self.heights_um, self.known_pitch_um(), short_um, long_um)
        return replace(self, heights_um=heights_um)

    def band(self, name: str, recipe: "str | PathLike[str] | Recipe" = "profile") -> "Profile":
        """Return the heights from which a recipe computes the features of band P, R or W."""
        return bands.band_of(self, name, recipe)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the profile on these matplotlib axes, or on a new figure."""
        return plots.plot_profile(self, ax or plots.new_axes(plots.PROFILE_SIZE))

    def __repr__(self) -> str:
        pitch = f"pitch {self.pitch_um:.6g} µm" if self.pitch_um else "no pitch"
        return f"<Profile of {len(self.heights_um)} points, {pitch}>"

    def _repr_png_(self) -> bytes:
        """Jupyter shows this picture."""
        return plots.as_png(self.plot, plots.PROFILE_SIZE)


def check_point_count(count: int) -> None:
    """Refuse a profile that is too short or too long. Readers call this before they take memory."""
    if count < MIN_PROFILE_POINTS:
        raise InputError(f"holds {count} points, too few for a profile or a height map")
    if count > MAX_PROFILE_POINTS:
        raise InputError(f"claims a profile of {count} points, above the limit of 10 million")
