"""What a model knows of the rigs that photographed its training samples, and of other rigs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Band

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

USUAL_RESOLUTION_UM = 1000.0
"""Any rig in good order resolves this. A model uses finer bands only if it is asked to."""

_RESOLUTION_MARGIN = 1.25  # times the coarsest in training
_MOST_ALLOWANCE = 2.0  # times a feature's largest uncertainty in training


class Rigs(Struct, frozen=True):
    """The least and the most that the training samples had."""

    resolution_um: tuple[float, float]
    uncertainty: dict[str, tuple[float, float]]  # by feature

    def largest_uncertainty(self, feature: str) -> float:
        """Zero for a feature that had none."""
        return self.uncertainty[feature][1] if feature in self.uncertainty else 0.0


def record_rigs(measurements: Sequence[Measurement], features: Sequence[str]) -> Rigs | None:
    """None unless the samples state a resolution, as photos do from recipe version 2 on."""
    resolutions_um = [each.resolution_um for each in measurements if each.resolution_um]
    if not resolutions_um:
        return None
    uncertainty = {}
    for name in features:
        widths = [each.uncertainty[name] for each in measurements if name in each.uncertainty]
        if widths:
            uncertainty[name] = (min(widths), max(widths))
    return Rigs((min(resolutions_um), max(resolutions_um)), uncertainty)


def bands_of(model: "Model") -> dict[str, Band]:
    """The heap's bands from which the model takes any feature."""
    heap = model.recipe.heap if model.recipe else None
    used = {name.partition(".")[0] for name in model.classifier.features}
    return {name: band for name, band in (heap.bands if heap else {}).items() if name in used}


def why_too_coarse(model: "Model", sample: Measurement) -> str | None:
    """Say why the sample's photos are too coarse for the model, or return None."""
    if not model.rigs or not sample.resolution_um:
        return None
    found = f"the photos hold no wavelength shorter than {sample.resolution_um:.0f} µm"
    advice = "check the focus, the lens and the lamps, or move the camera closer"
    for name, band in bands_of(model).items():
        if band.shortest_um < sample.resolution_um:
            return (
                f"{found}, and the model needs band {name}, which begins at "
                f"{band.shortest_um:.0f} µm: {advice}"
            )
    coarsest_um = max(USUAL_RESOLUTION_UM, _RESOLUTION_MARGIN * model.rigs.resolution_um[1])
    if sample.resolution_um > coarsest_um:
        return f"{found}, and the model needs {coarsest_um:.0f} µm or finer: {advice}"
    return None


def allowing_for_rig(model: "Model", sample: Measurement, features: Features) -> Features:
    """Move each feature towards the nearest grade, by no more than its uncertainty.

    One rig repeats itself far better than two rigs agree. Without this allowance, a small bias of
    another rig would make an ordinary sample look unlike the training set.
    """
    likeness = model.likeness
    if not model.rigs or not likeness or not sample.uncertainty:
        return features
    names = likeness.features
    values = np.array([features.get(name) for name in names], np.float64)
    own = np.array([sample.uncertainty.get(name, 0.0) for name in names])
    trained = np.array([model.rigs.largest_uncertainty(name) for name in names])
    allowances = np.minimum(own, _MOST_ALLOWANCE * trained)
    centres = np.array(likeness.centres)
    nearest = np.nansum((likeness.scaling(values) - centres) ** 2, axis=1).argmin()
    typical = likeness.scaling.undo(centres[nearest])
    moved = np.clip(typical, values - allowances, values + allowances)
    pairs = zip(names, moved.tolist(), strict=True)
    return features | {name: value for name, value in pairs if features.get(name) is not None}
