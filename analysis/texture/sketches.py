"""What a picture needs of a map or a band. It is small, so it can be kept while they are not."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.texture.heights import height_at, mean_of, sorted_heights

if TYPE_CHECKING:
    from surfgrade.analysis.texture.directional import Directionality
    from surfgrade.analysis.texture.psd import Psd

RATIOS = (1 - np.cos(np.linspace(0, np.pi, 201)[2:-2])) / 2  # closer together in the tails
_BAND_SIDE_PX = 512
_MAP_SIDE_PX = 640
_SORTED_SIDE_PX = 1400


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BandSketch:
    """Every few points of a band, and how its heights are distributed."""

    heights_um: Floats
    size_um: tuple[float, float]
    mean_um: float
    range_um: tuple[float, float]  # of the middle 99% of the heights
    material_curve_um: list[float]  # the height above the mean at each of `RATIOS`


@dataclass(slots=True, eq=False)
class Sketches:
    """What has been noted for a report while one map was measured."""

    bands: dict[str, BandSketch | None] = field(default_factory=dict)
    directions: "Directionality | None" = None  # of the first band
    psd: "Psd | None" = None  # only if a band is filtered
    with_defects_um: Floats | None = None  # the map before spike removal, if it has defects


def sketch_band(heights_um: Floats, pitch_um: tuple[float, float]) -> BandSketch | None:
    """Return None for a band without a measured point."""
    step = math.ceil(math.sqrt(heights_um.size) / _SORTED_SIDE_PX) | 1
    ordered = sorted_heights(heights_um[::step, ::step])
    if not len(ordered):
        ordered = sorted_heights(heights_um)
    if not len(ordered):
        return None
    mean_um = mean_of(ordered)
    rows, columns = heights_um.shape
    step_y = math.ceil(rows / _BAND_SIDE_PX)
    step_x = math.ceil(columns / _BAND_SIDE_PX)
    return BandSketch(
        heights_um=heights_um[::step_y, ::step_x].copy(),
        size_um=(rows * pitch_um[0], columns * pitch_um[1]),
        mean_um=mean_um,
        range_um=(height_at(ordered, 0.995), height_at(ordered, 0.005)),
        material_curve_um=[height_at(ordered, ratio) - mean_um for ratio in RATIOS],
    )


def sketch_map(heights_um: Floats) -> Floats:
    """Return every few points of a levelled map, on which to mark its defects."""
    step = math.ceil(min(heights_um.shape) / _MAP_SIDE_PX)
    return heights_um[::step, ::step].copy()
