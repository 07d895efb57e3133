"""Whether a sample was measured in the same way as a model's training samples."""

import math
from typing import TYPE_CHECKING

from surfgrade.analysis.grading.rigs import why_too_coarse
from surfgrade.analysis.grading.versions import why_versions_differ
from surfgrade.analysis.measurement import Measurement

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

Sampling = tuple[float, float] | None

_SAMPLING_TOLERANCE = 0.02
_COVERAGE_MARGIN = 0.15
_SIZE_FACTOR = 1.25


def why_not_comparable(model: "Model", sample: Measurement, product: str | None) -> str | None:
    """Say why the model cannot judge this sample at all, or return None if it can."""
    if model.product and product and model.product.casefold() != product.casefold():
        return f"the model is for product {model.product}, and this sample is {product}"
    if model.simulated and not sample.simulated:
        return "the model was trained on simulated data, and this sample is not simulated"
    if model.recipe is None and not sample.recipe_digest:
        # A table without a recipe's digest shows version 2 only by stating a resolution.
        if bool(model.rigs) != bool(sample.resolution_um):
            return why_versions_differ(is_model_newer=bool(model.rigs))
    elif model.recipe is None or sample.recipe_digest != model.recipe.digest:
        if model.recipe and model.recipe.version_with_digest(sample.recipe_digest):
            return why_versions_differ(is_model_newer=model.recipe.version == 2)
        trained_on = f"recipe {model.recipe.name}" if model.recipe else "a table"
        measured_by = f"recipe {sample.recipe}" if sample.recipe_digest else "a table"
        return (
            f"the model's features came from {trained_on}, "
            f"and this sample's from another: {measured_by}"
        )
    if not same_sampling(sample.sampling_um, model.sampling_um):
        return (
            f"the model was trained at {describe_sampling(model.sampling_um)}, "
            f"and this sample has {describe_sampling(sample.sampling_um)}"
        )
    return (
        _why_size_differs(model, sample)
        or _why_coverage_is_low(model, sample)
        or why_too_coarse(model, sample)
    )


def _why_size_differs(model: "Model", sample: Measurement) -> str | None:
    if not model.sides_mm or not sample.side_mm:
        return None
    smallest_mm, largest_mm = model.sides_mm
    if smallest_mm / _SIZE_FACTOR <= sample.side_mm <= largest_mm * _SIZE_FACTOR:
        return None
    reason = (
        f"the model was trained on fields of {largest_mm:.3g} mm, "
        f"and this map spans {sample.side_mm:.3g} mm"
    )
    if sample.side_mm > largest_mm:
        reason += ": cut it with --field-mm"
    return reason


def _why_coverage_is_low(model: "Model", sample: Measurement) -> str | None:
    if sample.valid_fraction >= model.least_valid_fraction - _COVERAGE_MARGIN:
        return None
    return (
        f"only {sample.valid_fraction:.0%} of the sample was measured, "
        f"against at least {model.least_valid_fraction:.0%} in training"
    )


def same_sampling(first: Sampling, second: Sampling) -> bool:
    """Whether features taken at these two point spacings can be compared."""
    if first is None or second is None:
        return first is second
    pairs = zip(first, second, strict=True)
    return all(math.isclose(a, b, rel_tol=_SAMPLING_TOLERANCE) for a, b in pairs)


def describe_sampling(sampling_um: Sampling) -> str:
    """A point spacing in words, for messages."""
    if sampling_um is None:
        return "no sampling"
    return f"a sampling of {sampling_um[0]:.4g} × {sampling_um[1]:.4g} µm"
