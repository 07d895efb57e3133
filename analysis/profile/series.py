"""Profiles that are taken from a height map, singly or as a series with mean and spread."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import Features, profile_feature_names, spread_name
from surfgrade.analysis.profile.bands import ProfileBands
from surfgrade.analysis.recipes.profile import Axis, ProfileSettings
from surfgrade.analysis.surfaces import Floats, HeightMap, Profile

_LEAST_SHARE = 0.5  # of a series' profiles must have a value, for there to be a mean
_ON_THE_GRID = 6  # decimals, in steps; a point on a grid line needs no neighbour beside that line


class SeriesFeatures(NamedTuple):
    """The mean and the standard deviation of each feature, and why a band has none."""

    features: Features
    reason: str | None


def profile_between(
    surface: HeightMap, start_um: tuple[float, float], end_um: tuple[float, float]
) -> Profile:
    """Take the heights along a line between two points (x, y), by linear interpolation.

    The step is such that the line advances by one point along the axis that it follows most.
    """
    pitch_um = np.array(surface.known_pitch_um())
    ends = np.array([start_um[::-1], end_um[::-1]]) / pitch_um
    last = np.subtract(surface.heights_um.shape, 1)
    if not ((ends > -1e-6) & (ends < last + 1e-6)).all():
        y_um, x_um = last * pitch_um
        raise InputError(
            f"a profile must start and end within the map: x from 0 to {x_um:.6g} µm, "
            f"and y from 0 to {y_um:.6g} µm"
        )
    steps = float(np.abs(ends[1] - ends[0]).max())
    if steps < 2:
        raise InputError("the ends of a profile must lie at least two points apart")
    shares = np.arange(math.floor(steps + 1e-6) + 1) / steps
    places = np.round(ends[0][:, None] + np.outer(ends[1] - ends[0], shares), _ON_THE_GRID)
    heights_um = _interpolated(surface.heights_um, np.clip(places, 0, last[:, None]))
    step_um = math.dist(start_um, end_um) / steps
    return Profile(heights_um, step_um, surface.simulated, surface.channel)


def _interpolated(heights: Floats, places: Floats) -> Floats:
    """The heights at these (rows, columns). A missing neighbour counts only if it has a weight."""
    top, left = np.floor(places).astype(int)
    bottom, right = np.ceil(places).astype(int)
    down, across = places % 1
    upper = (1 - across) * heights[top, left] + across * heights[top, right]
    lower = (1 - across) * heights[bottom, left] + across * heights[bottom, right]
    return np.asarray((1 - down) * upper + down * lower)


def parallel_profiles(surface: HeightMap, along: Axis, count: int | None) -> list[Profile]:
    """Take every row (along x) or column (along y), or so many of them at equal distances."""
    if along not in ("x", "y"):
        raise InputError(f"profiles run along 'x' or 'y', not {along!r}")
    dy, dx = surface.known_pitch_um()
    lines = surface.heights_um if along == "x" else surface.heights_um.T
    if count is None:
        count = len(lines)
    if not 1 <= count <= len(lines):
        raise InputError(f"has {len(lines)} lines along {along}, and cannot give {count} profiles")
    chosen = ((np.arange(count) + 0.5) * len(lines) / count).astype(int)
    pitch_um = dx if along == "x" else dy
    return [
        Profile(lines[index].copy(), pitch_um, surface.simulated, surface.channel)
        for index in chosen
    ]


def series_features(profiles: Sequence[Profile], settings: ProfileSettings) -> SeriesFeatures:
    """Evaluate each profile. Lines without any measured point are no part of the series."""
    names = profile_feature_names(settings.bands)
    rows: list[list[float | None]] = []
    reasons = []
    for profile in profiles:
        if not profile.valid_fraction:
            continue
        try:
            bands = ProfileBands(profile, settings)
        except InputError as error:
            rows.append([None] * len(names))
            reasons.append(error.cause)
        else:
            rows.append(list(bands.features().values()))
            reasons += [bands.reason] if bands.reason else []
    features: Features = {}
    spreads: Features = {}
    values = np.array(rows, float).reshape(len(rows), len(names))
    for name, column in zip(names, values.T, strict=True):
        known = column[~np.isnan(column)]
        has_mean = len(known) >= max(1, _LEAST_SHARE * len(rows))
        features[name] = float(known.mean()) if has_mean else None
        has_spread = has_mean and len(known) > 1
        spreads[spread_name(name)] = float(known.std(ddof=1)) if has_spread else None
    reason = None
    if not rows:
        reason = "no point of the profiles was measured"
    elif len(reasons) > (1 - _LEAST_SHARE) * len(rows):
        reason = f"in {len(reasons)} of {len(rows)} profiles, such as this one: {reasons[0]}"
    elif any(profile.filtered for profile in profiles):
        reason = next(iter(reasons), None)
    return SeriesFeatures(features | spreads, reason)
