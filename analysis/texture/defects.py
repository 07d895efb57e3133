"""Pits and bumps: pinholes, craters and inclusions, as opposed to an instrument's spikes.

Spike removal takes both out of the texture, so they are told apart before it. A point is an outlier
if it is far from the whole map's median, or far from the background around it. One or two outliers
are a spike. Three or more that touch, on the same side of the surface, are a defect.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.texture.background import height_above_background, robust_sigma
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from scipy import ndimage
else:
    ndimage = lazy_module("scipy.ndimage")

Kind = Literal["pit", "bump"]
Indices = NDArray[np.intp]
Window = tuple[slice, slice]

_SIGNS: dict[Kind, int] = {"pit": -1, "bump": 1}
_LEAST_POINTS = 3
_LEAST_HEIGHT_UM = 0.1  # on a mirror, many standard deviations are still no defect
_LOCAL_SIGMAS = 8
_SAMPLE_SIDE = 128
_GAP_REACH_PX = 2  # parts of a defect are joined across gaps of twice this width
_MOST_SIZED = 500  # of each kind; further ones are only counted


@dataclass(frozen=True, slots=True)
class Defect:
    """One pit or bump. Its place is measured from the map's first point."""

    kind: Kind
    y_um: float
    x_um: float
    height_um: float  # a pit's depth or a bump's height; always positive
    diameter_um: float  # of the circle with the area that the defect has at half its height


@dataclass(frozen=True, slots=True)
class Defects:
    """The defects of one height map."""

    counts: dict[Kind, int]
    largest: list[Defect]  # the deepest or highest first

    def features(self) -> Features:
        """The `defects.…` features. Sizes are 0 where there is no defect of that kind."""
        features: Features = {}
        for kind, count in self.counts.items():
            height_name = "depth" if kind == "pit" else "height"
            found = [defect for defect in self.largest if defect.kind == kind]
            features[f"defects.{kind}_count"] = float(count)
            features[f"defects.{kind}_{height_name}_max_um"] = max(
                (defect.height_um for defect in found), default=0.0
            )
            features[f"defects.{kind}_diameter_max_um"] = max(
                (defect.diameter_um for defect in found), default=0.0
            )
        return features


@dataclass(frozen=True, slots=True)
class _Candidate:
    defect: Defect
    window: Window
    radius_px: int


def find_defects(
    levelled: Floats, pitch_um: tuple[float, float], spike_sigma: float, rms_um: float
) -> Defects:
    """Find the defects of a map whose form is removed, and whose spikes are not.

    `rms_um` is the map's RMS, of which spike removal takes `spike_sigma` times as its limit.
    """
    step = max(1, math.isqrt(levelled.size) // _SAMPLE_SIDE) | 1
    sample = levelled[::step, ::step]
    if np.isnan(sample).all():
        step = 1
        sample = levelled
    centre_um = float(np.nanmedian(sample))
    # Large defects raise the RMS so far that they would not stand out from it.
    far_um = max(spike_sigma * robust_sigma(sample - centre_um), _LEAST_HEIGHT_UM)
    local = height_above_background(levelled, centre_um, far_um)
    local_limit_um = max(_LOCAL_SIGMAS * robust_sigma(local[::step, ::step]), _LEAST_HEIGHT_UM)
    global_limit_um = min(far_um, spike_sigma * rms_um)
    # The corner of a small field can be far from the median too, but it follows the background.
    least_um = max(global_limit_um / 2, _LEAST_HEIGHT_UM)
    # Few points pass this first test, so the others are not made on the whole map.
    low = np.flatnonzero(local < -min(least_um, local_limit_um))
    high = np.flatnonzero(local > min(least_um, local_limit_um))
    is_low = levelled.flat[low] < centre_um - global_limit_um
    is_high = levelled.flat[high] > centre_um + global_limit_um
    outliers: dict[Kind, Indices] = {
        "pit": low[is_low | (local.flat[low] < -local_limit_um)],
        "bump": high[is_high | (local.flat[high] > local_limit_um)],
    }

    counts: dict[Kind, int] = {"pit": 0, "bump": 0}
    candidates: list[_Candidate] = []
    for kind, points in outliers.items():
        seeds = _with_two_neighbours(points, levelled.shape[1])
        if len(seeds):
            heights = _SIGNS[kind] * local
            inside = heights > local_limit_um / 2
            inside.flat[points] = True
            counts[kind], sized = _patches(kind, heights, inside, seeds, pitch_um)
            candidates += sized
    largest = []
    for candidate, is_rim in _marked_as_rims(candidates, levelled.shape):
        if is_rim:
            counts[candidate.defect.kind] -= 1
        else:
            largest.append(candidate.defect)
    return Defects(counts, largest)


def _with_two_neighbours(points: Indices, columns: int) -> Indices:
    """Every group of three or more points that share sides holds such a point."""
    column = points % columns
    neighbours = [
        np.isin(points - columns, points, assume_unique=True),
        np.isin(points + columns, points, assume_unique=True),
        np.isin(points - 1, points, assume_unique=True) & (column > 0),
        np.isin(points + 1, points, assume_unique=True) & (column < columns - 1),
    ]
    return np.compress(np.count_nonzero(neighbours, axis=0) >= _LEAST_POINTS - 1, points)


def _patches(
    kind: Kind, heights: Floats, inside: Mask, seeds: Indices, pitch_um: tuple[float, float]
) -> tuple[int, list[_Candidate]]:
    """Count the connected patches of `inside` that hold a seed, and size the highest ones."""
    _add_gaps(inside, heights)
    labels, count = ndimage.label(inside, np.ones((3, 3)))
    peaks = np.full(count + 1, -np.inf)
    np.maximum.at(peaks, labels.flat[seeds], heights.flat[seeds])
    seeded = np.flatnonzero(peaks > -np.inf)
    windows = ndimage.find_objects(labels)
    sized = []
    for label in seeded[np.argsort(-peaks[seeded])][:_MOST_SIZED]:
        window = windows[label - 1]
        patch = np.where(labels[window] == label, heights[window], -np.inf)
        # The third highest point, so that a spike within the defect does not set its height.
        height_um = max(float(np.sort(patch[np.isfinite(patch)])[-_LEAST_POINTS]), 0.0)
        core = patch >= min(height_um / 2, float(np.nanmax(patch)))
        # An instrument often sees nothing on a defect's steep walls or on its floor.
        enclosed = ndimage.binary_fill_holes(core | np.isnan(patch))
        rows, columns = np.nonzero(enclosed)
        defect = Defect(
            kind=kind,
            y_um=float(window[0].start + rows.mean()) * pitch_um[0],
            x_um=float(window[1].start + columns.mean()) * pitch_um[1],
            height_um=height_um,
            diameter_um=2 * math.sqrt(len(rows) * math.prod(pitch_um) / math.pi),
        )
        sized.append(_Candidate(defect, window, math.ceil(math.sqrt(len(rows) / math.pi))))
    return len(seeded), sized


def _add_gaps(inside: Mask, heights: Floats) -> None:
    """Add the missing points near `inside` to it, so that they do not split a defect."""
    rows, columns = np.nonzero(inside)
    offsets = range(-_GAP_REACH_PX, _GAP_REACH_PX + 1)
    for down in offsets:
        near_rows = (rows + down).clip(0, inside.shape[0] - 1)
        for across in offsets:
            near_columns = (columns + across).clip(0, inside.shape[1] - 1)
            is_missing = np.isnan(heights[near_rows, near_columns])
            inside[near_rows[is_missing], near_columns[is_missing]] = True


def _marked_as_rims(
    candidates: list[_Candidate], shape: tuple[int, ...]
) -> list[tuple[_Candidate, bool]]:
    """The highest first. A crater's rim, or the moat around an inclusion, is no further defect."""
    if not candidates:
        return []
    surroundings = {kind: np.zeros(shape, bool) for kind in _SIGNS}
    marked = []
    for candidate in sorted(candidates, key=lambda each: -each.defect.height_um):
        kind = candidate.defect.kind
        opposite: Kind = "bump" if kind == "pit" else "pit"
        is_rim = bool(surroundings[opposite][candidate.window].any())
        if not is_rim:
            reach = candidate.radius_px + _GAP_REACH_PX
            rows, columns = (
                slice(max(side.start - reach, 0), side.stop + reach) for side in candidate.window
            )
            surroundings[kind][rows, columns] = True
        marked.append((candidate, is_rim))
    return marked
