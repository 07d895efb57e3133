"""Telling apart the two methods by which photos have been measured, and what people are told."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from surfgrade.analysis.parameter_names import APPEARANCE

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model
    from surfgrade.analysis.recipes import Recipe

OLD_METHOD = (
    "this model measures photos by the old method (recipe version 1), whose values change with "
    "the lamps and the camera, and have no uncertainty. It goes on giving the grades that it "
    "gave. To move to version 2, train it again from the photos, and give `--recipe powder` or "
    "your own recipe's file"
)
MIXED_METHODS = (
    "some samples are photos that were measured by recipe version 2, and others are not, so their "
    "features do not mean the same"
)


class Measured(Protocol):
    """A measurement, or a station's record of one."""

    @property
    def recipe(self) -> str: ...

    @property
    def recipe_digest(self) -> str | None: ...

    @property
    def resolution_um(self) -> float | None: ...


def by_same_recipe(first: Measured, second: Measured) -> bool:
    """Events of release 0.2.0 have no digest. Their recipe has its name, and version 1."""
    if first.recipe != second.recipe or bool(first.resolution_um) != bool(second.resolution_um):
        return False
    return len({first.recipe_digest, second.recipe_digest} - {None}) <= 1


def would_measure_alike(
    recipe: "Recipe", recipe_digest: str | None, feature: Callable[[str], float | None]
) -> bool:
    """Whether the recipe would give a stored sample the features that it has.

    `feature` looks one of them up. Without the colour and specks of photos, the sample is taken
    for a surface file, which every version measures alike.
    """
    if recipe_digest == recipe.digest:
        return True
    is_file = all(feature(name) is None for name in APPEARANCE)
    return is_file and recipe_digest == recipe.base_digest


def is_of_photos(model: "Model") -> bool:
    """Whether it is known that the built-in engine made the model's training samples."""
    with_values = [name for name, why in model.left_out.items() if why == "constant"]
    with_values += model.envelope.features
    return model.rigs is not None or any(name in with_values for name in APPEARANCE)


def uses_old_method(model: "Model") -> bool:
    """Whether the model was trained on photos that were measured by recipe version 1."""
    is_version_1 = model.recipe is not None and model.recipe.version == 1
    return is_version_1 and model.rigs is None and is_of_photos(model)


def why_versions_differ(*, is_model_newer: bool) -> str:
    """Why a model cannot judge a sample whose recipe differs from its own only in the version."""
    if is_model_newer:
        return (
            "the model was trained on photos that were measured by recipe version 2, and this "
            "sample's values come from version 1 or from another instrument: grade its photos"
        )
    return (
        "this sample's values come from photos that were measured by recipe version 2, and the "
        "model's did not: grade the photos themselves, save their surface with "
        "`reconstruct --recipe-version 1`, or train the model again from its photos"
    )
