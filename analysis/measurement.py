"""The result of measuring a surface, as plain data. `surfgrade.analysis.pipeline` makes it."""

from msgspec import Struct, structs

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.recipes import common_digest
from surfgrade.analysis.surfaces.fields import Field


class Measurement(Struct, frozen=True, kw_only=True):
    """The features of one surface, with what is needed to tell whether they can be graded."""

    file: str = ""
    recipe: str
    recipe_digest: str | None = None  # None for measurements made elsewhere
    features: Features
    valid_fraction: float = 1.0
    sampling_um: tuple[float, float] | None = None  # (dy, dx) at which the features were taken
    # These two are known only for a heap from the built-in engine, at recipe version 2.
    resolution_um: float | None = None  # the shortest wavelength that the photos hold
    uncertainty: dict[str, float] = {}  # by feature: 19 times in 20, the truth lies within this
    side_mm: float | None = None  # of a square with a height map's area
    field: Field | None = None  # if it is one field of a larger map
    channel: str | None = None  # the file's name for the heights that were measured
    simulated: bool = False
    reason: str | None = None  # why these features must not be graded
    dose_g: float | None = None  # the stated mass of a heap
    mat_scale: MatScale | None = None  # of a heap that was photographed on a mat
    dropped_photos: dict[str, str] = {}  # the pictures that were left out, each with why
    nominal: Features = {}  # volume and density as release 0.2.0 gave them, only for its models

    def __post_init__(self) -> None:
        if self.recipe_digest:
            structs.force_setattr(self, "recipe_digest", common_digest(self.recipe_digest))


class MeasuredField(Struct, frozen=True):
    """One field of a stitch, and where the instrument's stage stood for it."""

    stage_um: tuple[float, float]  # (y, x)
    measurement: Measurement
