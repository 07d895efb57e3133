"""The feature parameters of ISO 25178-2, which describe a surface's hills and dales.

A gap of one or two points in width hides no motif, so the segmentation passes over it. Wider gaps
belong to no motif and to no area. Those that reach the side of the map move its edge inwards.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from surfgrade.analysis.kernel import exact_kernel
from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.texture.watershed import Hills

_OF_HILLS = {"Spd", "Spc", "S5p", "S10z", "Sha", "Shv"}
_OF_DALES = {"Svd", "Svc", "S5v", "S10z", "Sda", "Sdv"}
_UM2_PER_MM2 = 1e6


@dataclass(frozen=True, slots=True)
class _Summary:
    """Of the hills of a map. A value is NaN if there are too few hills, or it is not asked for."""

    per_mm2: float
    curvature_per_um: float
    five_highest_um: float
    area_um2: float
    volume_um3: float


@dataclass(frozen=True, slots=True, eq=False)
class _FramedMap:
    """A copy of a map within a frame of NaN, with its narrow gaps filled."""

    heights_um: Floats
    is_measured: Mask
    is_outside: Mask
    pitch_um: tuple[float, float]
    area_um2: float

    @classmethod
    def of(cls, heights_um: Floats, pitch_um: tuple[float, float]) -> Self:
        framed = np.pad(heights_um, 1, constant_values=np.nan)
        is_measured = ~np.isnan(framed)
        is_outside = np.pad(np.zeros(heights_um.shape, bool), 1, constant_values=True)
        share = 1.0
        if np.count_nonzero(is_measured) < heights_um.size:
            is_wide_gap = _grown(~_grown(is_measured | is_outside))
            share -= int(np.count_nonzero(is_wide_gap)) / heights_um.size
            _fill(framed, is_measured, ~(is_measured | is_outside | is_wide_gap))
            if is_wide_gap.any():
                gaps, _ = ndimage.label(is_wide_gap | is_outside)
                is_outside = gaps == gaps[0, 0]
        rows, columns = heights_um.shape
        area_um2 = share * (rows - 1) * (columns - 1) * math.prod(pitch_um)
        return cls(framed, is_measured, is_outside, pitch_um, area_um2)

    @property
    def edge(self) -> NDArray[np.intp]:
        """The places in the flattened map of the points that lie next to the outside."""
        near = np.flatnonzero(_grown(self.is_outside) & ~self.is_outside)
        return near[~np.isnan(self.heights_um.reshape(-1)[near])]


def feature_parameters(
    heights_um: Floats, pitch_um: tuple[float, float], mean_um: float, sz_um: float, recipe: Texture
) -> dict[str, float]:
    """Return the parameters of the hills, the dales or both, as far as the recipe asks."""
    wanted = recipe.parameter_names
    framed = _FramedMap.of(heights_um, pitch_um)
    least_rise_um = sz_um * recipe.pruning_pct / 100
    keeps_edges = recipe.edge_motifs == "kept"
    values = {}
    if not _OF_HILLS.isdisjoint(wanted):
        has_sizes = "Sha" in wanted or "Shv" in wanted
        hills = _summarise_hills(framed, least_rise_um, keeps_edges, has_sizes)
        values["Spd"] = hills.per_mm2
        values["Spc"] = hills.curvature_per_um
        values["S5p"] = hills.five_highest_um - mean_um
        values["Sha"] = hills.area_um2
        values["Shv"] = hills.volume_um3
    if not _OF_DALES.isdisjoint(wanted):
        np.negative(framed.heights_um, out=framed.heights_um)
        has_sizes = "Sda" in wanted or "Sdv" in wanted
        dales = _summarise_hills(framed, least_rise_um, keeps_edges, has_sizes)
        values["Svd"] = dales.per_mm2
        values["Svc"] = -dales.curvature_per_um
        values["S5v"] = dales.five_highest_um + mean_um
        values["Sda"] = dales.area_um2
        values["Sdv"] = dales.volume_um3
    if "S10z" in wanted:
        values["S10z"] = values["S5p"] + values["S5v"]
    return values


def _summarise_hills(
    framed: _FramedMap, least_rise_um: float, keeps_edges: bool, has_sizes: bool
) -> _Summary:
    hills = Hills(framed.heights_um, framed.pitch_um, least_rise_um)
    counted = slice(None) if keeps_edges else ~hills.touching(framed.edge)
    summits = hills.summits[counted]
    highest_um = np.sort(framed.heights_um.reshape(-1)[summits])[-5:]
    point_um2 = math.prod(framed.pitch_um)
    return _Summary(
        per_mm2=len(summits) / framed.area_um2 * _UM2_PER_MM2,
        curvature_per_um=_mean(_curvatures_per_um(framed, summits)),
        five_highest_um=_mean(highest_um) if len(highest_um) == 5 else math.nan,
        area_um2=_mean(hills.points[counted]) * point_um2 if has_sizes else math.nan,
        volume_um3=_mean(hills.height_sums[counted]) * point_um2 if has_sizes else math.nan,
    )


def _curvatures_per_um(framed: _FramedMap, summits: NDArray[np.int32]) -> Floats:
    """-(z_xx + z_yy) / 2 at each summit whose four neighbours were measured."""
    columns = framed.heights_um.shape[1]
    crosses = summits[:, None] + np.array([0, -columns, columns, -1, 1])
    crosses = crosses[framed.is_measured.reshape(-1)[crosses].all(axis=1)]
    top, above, below, left, right = framed.heights_um.reshape(-1)[crosses].astype(np.float64).T
    dy, dx = framed.pitch_um
    along_y = (2 * top - above - below) / dy**2
    along_x = (2 * top - left - right) / dx**2
    return np.asarray((along_y + along_x) / 2)


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=np.float64)) if len(values) else math.nan


def _grown(mask: Mask) -> Mask:
    """The mask with the eight neighbours of its points. SciPy's dilation is ten times slower."""
    taller = mask.copy()
    taller[1:] |= mask[:-1]
    taller[:-1] |= mask[1:]
    grown = taller.copy()
    grown[:, 1:] |= taller[:, :-1]
    grown[:, :-1] |= taller[:, 1:]
    return grown


@exact_kernel
def _fill(heights: Floats, is_measured: Mask, is_to_fill: Mask) -> None:
    """Give each such point a mean of measured neighbours, which makes no new summit.

    Neighbours that face each other are preferred, because their mean follows a slope.
    """
    for row in range(heights.shape[0]):
        for column in range(heights.shape[1]):
            if not is_to_fill[row, column]:
                continue
            total = 0.0
            count = 0
            paired_total = 0.0
            paired_count = 0
            for y in range(row - 1, row + 2):
                for x in range(column - 1, column + 2):
                    if not is_measured[y, x]:
                        continue
                    total += heights[y, x]
                    count += 1
                    if is_measured[2 * row - y, 2 * column - x]:
                        paired_total += heights[y, x]
                        paired_count += 1
            if paired_count:
                heights[row, column] = paired_total / paired_count
            elif count:
                heights[row, column] = total / count
