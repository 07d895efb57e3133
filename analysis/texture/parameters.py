"""The 22 areal parameters of a scale-limited surface, as in docs/reference/parameters.md."""

import math

import numpy as np

from surfgrade.analysis.parameter_names import UNITS
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.correlation import correlation_parameters
from surfgrade.analysis.texture.direction import direction_deg
from surfgrade.analysis.texture.heights import (
    height_parameters,
    material_parameters,
    mean_of,
    sorted_heights,
)
from surfgrade.analysis.texture.slopes import hybrid_parameters

_POINTS_PER_CUTOFF = 24  # keeps Sal within 0.5% of its value from every point


def areal_parameters(
    heights_um: Floats, pitch_um: tuple[float, float], short_um: float = 0
) -> dict[str, float | None]:
    """Return the 22 parameters by name, with None for those that are undefined.

    If the map is low-passed at `short_um`, Sal, Str and Std are found from fewer points.
    """
    heights_um = np.ascontiguousarray(heights_um)
    ordered = sorted_heights(heights_um)
    if len(ordered) < 4:
        return dict.fromkeys(UNITS)
    mean = mean_of(ordered)
    values = height_parameters(ordered, mean) | material_parameters(ordered)
    del ordered
    values |= hybrid_parameters(heights_um, pitch_um)
    if values["Sz"] > 0:
        y, x = (
            max(1, min(int(short_um / step / _POINTS_PER_CUTOFF), side // 128))
            for step, side in zip(pitch_um, heights_um.shape, strict=True)
        )
        sparse = heights_um[::y, ::x]
        sparse_um = (pitch_um[0] * y, pitch_um[1] * x)
        values |= correlation_parameters(sparse, mean, sparse_um)
        values["Std"] = direction_deg(np.ascontiguousarray(sparse), mean, sparse_um)
    return {
        name: values[name] if math.isfinite(values.get(name, math.nan)) else None for name in UNITS
    }
