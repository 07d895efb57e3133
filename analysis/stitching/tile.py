"""One field, prepared for stitching."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.windows import shifted
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.surfaces.gaps import bridge

_MIN_SIDE_PX = 32
_SPIKE_IN_MEAN_DEVIATIONS = 15


@dataclass(slots=True, eq=False)
class Patch:
    """A field that has been moved onto the grid of the stitch."""

    name: str
    corner: NDArray[np.intp]  # (row, column) of its first point in the stitch
    heights: Floats
    usable: Mask  # measured, and not a spike
    spikes: Mask


@dataclass(frozen=True, slots=True, eq=False)
class Tile:
    """A levelled field whose gaps and spikes are filled in, so that it can be interpolated.

    Interpolation would spread a spike into rings, so the spikes are kept apart and put back later.
    """

    name: str
    heights: Floats
    usable: Mask  # measured, and not a spike
    spike_places: NDArray[np.intp]
    spike_heights: Floats
    pitch_um: tuple[float, float]
    stage_px: Floats  # (y, x) of the stage, in pixels
    simulated: bool

    @classmethod
    def of(cls, name: str, field: HeightMap) -> "Tile":
        """Prepare a field. It must have a pitch and a stage position."""
        pitch_um = field.known_pitch_um()
        if field.stage_um is None:
            raise InputError("stores no stage position: list the positions with --positions")
        if min(field.heights_um.shape) < _MIN_SIDE_PX:
            raise InputError(f"is too small to stitch: a field needs {_MIN_SIDE_PX} points a side")
        heights = level(field.heights_um, 1, None, np.float32)
        missing = np.isnan(heights)
        spikes = _find_spikes(heights, missing)
        spike_heights = heights[spikes]
        heights[spikes] = np.nan
        bridge(heights)
        return cls(
            name=name,
            heights=heights,
            usable=~(missing | spikes),
            spike_places=np.argwhere(spikes),
            spike_heights=spike_heights,
            pitch_um=pitch_um,
            stage_px=np.divide(field.stage_um, pitch_um),
            simulated=field.simulated,
        )

    def on_grid(self, position: Floats) -> Patch:
        """Interpolate the field onto whole pixels, given the position of its first point."""
        corner = np.ceil(position).astype(np.intp)
        fraction = corner - position
        # After a shift, the last row or column would lie outside the field.
        rows, columns = np.where(
            fraction > 0, np.subtract(self.heights.shape, 1), self.heights.shape
        )
        heights = shifted(self.heights, fraction)[:rows, :columns]
        # The masks and the spikes move to the nearest pixel.
        y, x = np.round(fraction).astype(int)
        places = self.spike_places - (y, x)
        is_inside = ((places >= 0) & (places < heights.shape)).all(axis=1)
        spikes = np.zeros(heights.shape, bool)
        spikes[*places[is_inside].T] = True
        heights[*places[is_inside].T] = self.spike_heights[is_inside]
        return Patch(self.name, corner, heights, self.usable[y : y + rows, x : x + columns], spikes)


def _find_spikes(heights: Floats, missing: Mask) -> Mask:
    """Return the points that lie far from the median of their 3 × 3 neighbourhood."""
    filled = np.where(missing, cv2.medianBlur(np.nan_to_num(heights), 3), heights)
    median = cv2.medianBlur(filled, 3)
    deviation = np.abs(heights - median)
    mean_deviation = np.nanmean(np.minimum(deviation, np.nanstd(heights)))
    # The median's local range is large on the edge of a step, which is not a spike.
    local_range = cv2.morphologyEx(median, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_far = deviation > _SPIKE_IN_MEAN_DEVIATIONS * mean_deviation
    return np.asarray(is_far & (deviation > 3 * local_range))
