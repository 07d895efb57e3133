"""Puts the points (x, z) of a profile at equal steps."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.surfaces import Floats, Profile
from surfgrade.analysis.surfaces.profile import check_point_count
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from scipy import interpolate
else:
    interpolate = lazy_module("scipy.interpolate")

_MAX_JITTER = 0.25  # of the step
_MAX_ROUNDING = 0.55  # of the smallest step in print
_MIN_POINTS_TO_SEE_ROUNDING = 20
_GAP = 1.6  # a longer step, in typical steps, is a gap
_MAX_POINTS_PER_GIVEN_POINT = 20


class Trace(NamedTuple):
    """Values at equal steps, in the units of the file."""

    values: Floats
    step: float
    start: float


def at_equal_steps(x: Floats, z: Floats) -> Trace:
    """Arrange a profile's points, which may run backwards.

    Positions that are only rounded in print leave the heights as they are. Otherwise a cubic
    spline gives the heights at the typical step, and points that are absent become NaN.
    """
    check_point_count(len(x))
    x = x.astype(np.float64)
    if not (np.abs(x) < 1e30).all():
        point = np.argmin(np.abs(x) < 1e30) + 1
        raise UnfinishedFile(f"truncated or damaged: point {point} of the profile has no position")
    if x[-1] < x[0]:
        x = x[::-1]
        z = z[::-1]
    steps = np.diff(x)
    if (steps < 0).any() or not steps.max() > 1e-30:
        raise InputError(
            "is no profile, or more than one: its positions do not run in one direction. "
            "A profile needs a column of positions, and then a column of heights"
        )
    places = np.arange(len(x)) - (len(x) - 1) / 2
    offsets = x - x.mean()
    step = places @ offsets / (places @ places)  # by least squares
    error = np.abs(step * places - offsets).max()
    if error <= _MAX_JITTER * step or _is_rounded(steps, error):
        return Trace(z, float(f"{step:.10g}"), float(x[0]))
    return _resampled(x, z, steps)


def profile_from(x_um: Floats, z_um: Floats, channel: str | None = None) -> Profile:
    """Return the profile through points whose positions and heights are in µm."""
    trace = at_equal_steps(x_um, z_um)
    return Profile(trace.values, trace.step, channel=channel, start_um=trace.start)


def _is_rounded(steps: Floats, error: float) -> bool:
    """Rounding gives many steps of each of two sizes. A single row that is left out does not."""
    smallest = steps[steps > 0].min()
    is_longer = steps > steps.min() + smallest / 2
    is_mixed = np.count_nonzero(is_longer) * _MIN_POINTS_TO_SEE_ROUNDING >= len(steps)
    return bool(is_mixed and error <= _MAX_ROUNDING * smallest)


def _resampled(x: Floats, z: Floats, steps: Floats) -> Trace:
    typical = np.median(steps)
    short_steps = np.count_nonzero(steps < typical / _GAP)
    if steps.min() <= 1e-6 * typical or short_steps > len(steps) / 4:
        raise _uneven()
    step = float(steps[steps < _GAP * typical].mean())
    count = int((x[-1] - x[0]) / step + 1e-6) + 1
    if count > _MAX_POINTS_PER_GIVEN_POINT * len(x):
        raise _uneven()
    check_point_count(count)
    is_known = np.isfinite(z)
    known_x = x[is_known]
    check_point_count(len(known_x))
    grid = x[0] + step * np.arange(count)
    values = interpolate.CubicSpline(known_x, z[is_known])(grid)
    after = np.clip(np.searchsorted(known_x, grid), 1, len(known_x) - 1)
    nearest = np.minimum(np.abs(grid - known_x[after - 1]), np.abs(known_x[after] - grid))
    values[nearest > _GAP / 2 * step] = np.nan
    return Trace(values, step, float(x[0]))


def _uneven() -> InputError:
    return InputError(
        "its positions repeat, or are too uneven for a profile: export it at equal steps, "
        "with more decimals"
    )
