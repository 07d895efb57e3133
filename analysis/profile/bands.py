"""A recipe's steps on one profile: crop, form, λs, λc, and the choice of the evaluation length."""

import math
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import PROFILE_FEATURES, Features
from surfgrade.analysis.profile.filters import primary_and_mean_line
from surfgrade.analysis.profile.parameters import profile_parameters
from surfgrade.analysis.recipes import Recipe, recipe_from
from surfgrade.analysis.recipes.profile import ProfileSettings
from surfgrade.analysis.surfaces import Floats, Profile

_USUAL_SECTIONS = 5
_LEAST_POINTS_PER_CUTOFF = 5
_LEAST_MEASURED = 0.5  # of the evaluation length
_BAND_NAMES = {"R": "roughness", "W": "waviness"}


class ProfileBand(NamedTuple):
    """The evaluation length of one band, with heights that count from its reference line."""

    heights_um: Floats
    start_um: float
    sections: int


class ProfileBands:
    """The primary, roughness and waviness profiles (P, R and W) of one measured profile.

    `bands` holds those that can be evaluated. `reason` says why a band is absent, or is not what
    the recipe asks for.
    """

    def __init__(self, profile: Profile, settings: ProfileSettings) -> None:
        self.pitch_um = profile.known_pitch_um()
        self.bands: dict[str, ProfileBand] = {}
        self.reason: str | None = None
        self._settings = settings
        if settings.crop_um:
            profile = profile.crop(*settings.crop_um)
        self.length_um = profile.length_um
        if profile.filtered:
            self._take_filtered(profile, *profile.filtered)
        elif settings.form_degree == "none":
            self._filter(profile)
        else:
            self._filter(profile.level(settings.form_degree))

    def features(self) -> Features:
        """Return `BAND.Parameter` for every band of the recipe. None stands for undefined."""
        by_section = self._settings.standard == "ISO 4287"
        features: Features = {}
        for name in self._settings.bands:
            values = {}
            if name in self.bands:
                band = self.bands[name]
                values = profile_parameters(
                    band.heights_um, self.pitch_um, band.sections, by_section
                )
            for ending, feature in PROFILE_FEATURES[name].items():
                value = values.get(ending, math.nan)
                features[feature] = value if math.isfinite(value) else None
        return features

    def _filter(self, levelled: Profile) -> None:
        settings = self._settings
        if settings.short_um and settings.short_um > self.length_um:
            self.reason = (
                f"the profile is {self.length_um:.6g} µm long, "
                f"which is less than its short cutoff of {settings.short_um:g} µm"
            )
            return
        count = len(levelled.heights_um)
        sections = self._sections_that_fit(count, settings.long_um) if settings.long_um else 0
        long_um = settings.long_um if sections else None
        primary, mean_line = primary_and_mean_line(
            levelled.heights_um, self.pitch_um, settings.short_um, long_um
        )
        self.bands["P"] = ProfileBand(primary, levelled.start_um, self._primary_sections())
        if long_um is None or mean_line is None:
            return
        points = min(count, sections * round(long_um / self.pitch_um))
        first = (count - points) // 2
        start_um = levelled.start_um + first * self.pitch_um
        waviness = mean_line[first : first + points]
        measured = waviness[~np.isnan(waviness)]
        if len(measured) < _LEAST_MEASURED * points:
            self.reason = (
                f"only {len(measured) / points:.0%} of the evaluation length was measured, "
                "too little for roughness and waviness"
            )
            return
        roughness = primary[first : first + points] - waviness
        self.bands["R"] = ProfileBand(roughness, start_um, sections)
        self.bands["W"] = ProfileBand(waviness - measured.mean(), start_um, sections)

    def _primary_sections(self) -> int:
        """In ISO 4287, the primary profile is one sampling length."""
        settings = self._settings
        if settings.standard == "ISO 21920":
            return settings.sections or _USUAL_SECTIONS
        return 1 if settings.long_um else settings.sections or 1

    def _sections_that_fit(self, count: int, long_um: float) -> int:
        """Count the sections of one cutoff each. If there are none, set the reason.

        The filter is unsure at the ends, so one cutoff is left out at each. Where that leaves
        fewer than five sections, half a cutoff is enough.
        """
        if long_um < _LEAST_POINTS_PER_CUTOFF * self.pitch_um:
            self.reason = (
                f"the points lie {self.pitch_um:.4g} µm apart, "
                f"too far for a cutoff of {long_um:g} µm"
            )
            return 0
        cutoffs = math.floor((count + 1) * self.pitch_um / long_um)
        needed = (self._settings.sections or 1) + 1
        if cutoffs < needed:
            self.reason = (
                f"the profile is {self.length_um:.6g} µm long, too short for roughness and "
                f"waviness at a cutoff of {long_um:g} µm, which need {needed * long_um:g} µm: "
                "measure a longer profile, or use a recipe with a shorter long_um or with none"
            )
            return 0
        return self._settings.sections or max(cutoffs - 2, min(cutoffs - 1, _USUAL_SECTIONS))

    def _take_filtered(self, profile: Profile, band: str, cutoff_um: float) -> None:
        """The instrument has filtered the profile and cut its ends, and neither is done twice."""
        settings = self._settings
        sections = settings.sections or max(1, math.floor(self.length_um / cutoff_um + 0.01))
        name = band if settings.long_um else "P"
        self.bands[name] = ProfileBand(profile.heights_um, profile.start_um, sections)
        if not math.isclose(settings.long_um or 0, cutoff_um, rel_tol=0.02):
            self.reason = (
                f"the instrument saved a {_BAND_NAMES[band]} profile that it filtered at a cutoff "
                f"of {cutoff_um:g} µm, and these values are of that profile: use a recipe with "
                f"long_um = {cutoff_um:g}, or export the unfiltered profile"
            )


def band_of(profile: Profile, name: str, recipe: str | PathLike[str] | Recipe) -> Profile:
    """Return the evaluation length of one band as a profile, which is not filtered again."""
    chosen = recipe_from(recipe)
    settings = chosen.profile_settings()
    if name not in settings.bands:
        names = ", ".join(settings.bands)
        raise InputError(f"recipe {chosen.name} has no band {name!r}; its bands are {names}")
    found = ProfileBands(profile, settings)
    if name not in found.bands:
        raise InputError(found.reason or f"has no band {name}: its instrument has filtered it")
    filtered = profile.filtered
    if not filtered and settings.long_um and name != "P":
        filtered = ("R" if name == "R" else "W", settings.long_um)
    band = found.bands[name]
    heights_um = band.heights_um.copy()
    return replace(profile, heights_um=heights_um, start_um=band.start_um, filtered=filtered)
