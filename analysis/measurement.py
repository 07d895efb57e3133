"""The result of measuring a surface, as plain data. `surfgrade.analysis.pipeline` makes it."""

from typing import Any

from msgspec import Struct

from surfgrade.analysis.cores import cores as cores
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces.fields import Field
from surfgrade.lazy import lazy_module


class Measurement(Struct, frozen=True, kw_only=True):
    """The features of one surface, with what is needed to tell whether they can be graded."""

    file: str = ""
    recipe: str
    recipe_digest: str | None = None  # None for measurements made elsewhere
    features: Features
    valid_fraction: float = 1.0
    sampling_um: tuple[float, float] | None = None  # (dy, dx) at which the features were taken
    side_mm: float | None = None  # of a square with a height map's area
    field: Field | None = None  # if it is one field of a larger map
    simulated: bool = False
    reason: str | None = None  # why these features must not be graded


class MeasuredField(Struct, frozen=True):
    """One field of a stitch, and where the instrument's stage stood for it."""

    stage_um: tuple[float, float]  # (y, x)
    measurement: Measurement


def measure_surface(*arguments: Any) -> Any:
    return lazy_module("surfgrade.analysis.pipeline.surfaces").measure_surface(*arguments)
