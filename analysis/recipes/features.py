"""The names of the features that a recipe gives for height maps and profiles."""

from surfgrade.analysis.parameter_names import DEFECTS, profile_feature_names, spread_name
from surfgrade.analysis.recipes import Recipe


def map_feature_names(recipe: Recipe) -> list[str]:
    """The features that a recipe gives for one region of a height map, without its name."""
    names = []
    if recipe.texture:
        parameters = recipe.texture.parameter_names
        names += [f"{band}.{name}" for band in recipe.texture.bands for name in parameters]
        if recipe.texture.spike_sigma:
            names += DEFECTS
    if recipe.series:
        means = profile_feature_names(recipe.series.bands)
        names += [*means, *map(spread_name, means)]
    return names


def texture_feature_names(recipe: Recipe) -> list[str]:
    """The features of a height map, in each of the regions, and those of a profile."""
    prefixes = [f"{region}." for region in recipe.regions] or [""]
    names = [prefix + name for prefix in prefixes for name in map_feature_names(recipe)]
    if recipe.measures_profiles:
        names += profile_feature_names(recipe.profile_settings().bands)
    return names
