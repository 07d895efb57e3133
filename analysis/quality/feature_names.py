"""The features that a recipe gives, so that limits can be checked before anything is measured."""

from surfgrade.analysis.parameter_names import APPEARANCE, UNITS
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.recipes.features import texture_feature_names

_NORMALS = [
    f"normals.{metric}_p{percentile}"
    for metric in ("angle", "area")
    for percentile in (10, 20, 30, 40, 50, 60, 70, 75, 80, 90)
]
_HEAP = (
    *("heap.repose_deg", "heap.height_mm", "heap.volume_ml", "heap.density_g_ml"),
    *("heap.lump_count", "heap.lumps_over_2mm", "heap.lumps_over_4mm"),
    *("heap.lump_d10_mm", "heap.lump_d50_mm", "heap.lump_d90_mm", "heap.lump_cover_percent"),
    *APPEARANCE,
)


def features_of(recipe: Recipe) -> list[str]:
    """The name of every feature that a measurement by this recipe can have."""
    names = texture_feature_names(recipe)
    if recipe.normals:
        names += _NORMALS
    if recipe.heap:
        names += [f"{band}.{name}" for band in recipe.heap.bands for name in UNITS]
        names += _HEAP
    return list(dict.fromkeys(names))


def features_of_any(recipe: Recipe | None) -> list[str]:
    """The features of this recipe or, without one, of all built-in recipes."""
    recipes = [recipe] if recipe else map(load_recipe, BUILT_IN)
    return list(dict.fromkeys(name for each in recipes for name in features_of(each)))
