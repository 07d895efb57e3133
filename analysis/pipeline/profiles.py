"""Measures a profile, or a series of profiles, that is in memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import Profile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.profile import bands, series
else:
    bands = lazy_module("surfgrade.analysis.profile.bands")
    series = lazy_module("surfgrade.analysis.profile.series")


def measure_profile(profile: Profile, recipe: Recipe) -> Measurement:
    """Compute the P, R and W parameters. A band that cannot be evaluated gives a reason."""
    filtered = bands.ProfileBands(profile, recipe.profile_settings())
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.base_digest,
        features=filtered.features(),
        valid_fraction=profile.valid_fraction,
        sampling_um=(filtered.pitch_um, filtered.pitch_um),
        channel=profile.channel,
        simulated=profile.simulated,
        reason=filtered.reason,
    )


def measure_series(profiles: Sequence[Profile], recipe: Recipe) -> Measurement:
    """Compute the mean and the standard deviation of each parameter over these profiles."""
    pitch_um = max(each.known_pitch_um() for each in profiles)
    features, reason = series.series_features(profiles, recipe.profile_settings())
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.base_digest,
        features=features,
        valid_fraction=sum(each.valid_fraction for each in profiles) / len(profiles),
        sampling_um=(pitch_um, pitch_um),
        channel=profiles[0].channel,
        simulated=any(each.simulated for each in profiles),
        reason=reason,
    )
