"""A heap's volume and density. Each is given only if what it rests on is known."""

from typing import NamedTuple

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.recipes import MOST_DOSE_G, Recipe

VOLUME = "heap.volume_ml"
DENSITY = "heap.density_g_ml"


class Amount(NamedTuple):
    """How much powder a heap holds."""

    features: Features  # the volume and the density, or None for each that is unknown
    nominal: Features  # both as release 0.2.0 gave them, for the models that it trained
    dose_g: float | None  # the stated mass


def check_dose(dose_g: float | None) -> None:
    """Refuses a stated mass that is not a positive number of grams."""
    if dose_g is not None and not 0 < dose_g <= MOST_DOSE_G:
        raise InputError(f"a dose of {dose_g:g} g is not possible: give the poured mass in grams")


def amount_of(
    volume_ml: float, recipe: Recipe, *, dose_g: float | None, mat_scale: MatScale | None
) -> Amount:
    """`dose_g` was stated for this sample, and goes before the recipe's.

    `mat_scale` is None for a surface that was not made on a mat, such as a scanner's mesh.
    """
    check_dose(dose_g)
    dose_g = dose_g or recipe.stated_dose_g
    features: Features = {VOLUME: None, DENSITY: None}
    if mat_scale is None or not mat_scale.is_nominal:
        features[VOLUME] = volume_ml
        features[DENSITY] = _density(dose_g, volume_ml)

    # Release 0.2.0 took every print to be exact. Heights scale with the mean of x and y.
    nominal_ml = volume_ml / (mat_scale.x * mat_scale.y) ** 1.5 if mat_scale else volume_ml
    nominal = {VOLUME: nominal_ml, DENSITY: _density(recipe.nominal_dose_g, nominal_ml)}
    return Amount(features, nominal, dose_g)


def _density(dose_g: float | None, volume_ml: float) -> float | None:
    return None if dose_g is None else dose_g / volume_ml
