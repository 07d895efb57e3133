"""What people are told about the two methods by which photos have been measured."""

from typing import TYPE_CHECKING

from surfgrade.analysis.parameter_names import APPEARANCE

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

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
        "model's did not: grade the photos themselves, or train the model again from its photos"
    )
