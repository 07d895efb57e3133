"""The features of a recipe's `[normals]` and `[heap]` tables, on a heap that stands upright."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.amount import DENSITY, VOLUME
from surfgrade.analysis.heap.cone import Cone, fit_cone
from surfgrade.analysis.heap.levelling import PlacedHeap
from surfgrade.analysis.heap.lumps import lump_features
from surfgrade.analysis.heap.normals import normal_metrics
from surfgrade.analysis.heap.outline import above_mat, outline
from surfgrade.analysis.parameter_names import APPEARANCE, UNITS, Features
from surfgrade.analysis.recipes import Heap, Texture
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask
from surfgrade.analysis.surfaces.gaps import bridge
from surfgrade.analysis.surfaces.resampling import interpolated, meshed
from surfgrade.analysis.texture.bands import Bands

_MARGIN_MM = 8.0  # around the outline; the toe lies within it
_WIDEST_BRIDGED_GAP_MM = 3.0  # in the toe
_LEAST_HEAP_POINTS = 100
_TOP_SHARE = 0.15  # of the heap's radius; within it, the top is too round to count as flank
_LOWPASS_EDGES = 4
_SIGMA_PER_CUTOFF = math.sqrt(math.log(2) / 2) / math.pi
_NO_BASE = (
    "no base was found: the surface shows neither a flat table around the heap nor a flat rim. "
    "Export the whole heap, with some of the table around it"
)


class HeapFeatures(NamedTuple):
    """What was measured on one heap."""

    features: Features
    valid_fraction: float  # the share of the heap that was measured
    reason: str | None = None  # why the features must not be graded


class Lengths(NamedTuple):
    """The lengths, besides the recipe's `[heap]` table, that decide how a heap is sampled."""

    source_mm: float  # the spacing of the surface's own points
    edge_mm: float  # the recipe's `normals.edge_mm`, with which the heap was placed
    foot_mm: float  # the recipe's `normals.foot_mm`


@dataclass(frozen=True, slots=True, eq=False)
class HeapGrid:
    """A heap on a square grid, with heights above its mat."""

    pitch_mm: float
    filled_mm: Floats  # with its gaps bridged
    relief_mm: Floats  # less the cone; NaN in gaps and on the mat
    inside: Mask
    measured: Mask
    cone: Cone
    resolution_mm: float  # 0 unless the surface was made from photos that state one


def normals_alone(heap: PlacedHeap, lengths: Lengths) -> HeapFeatures:
    """For a recipe without `[heap]`: no low-pass, and the mat is the second percentile."""
    heights_mm = heap.coarse_mm
    measured = np.isfinite(heights_mm)
    mat_mm = np.percentile(heights_mm[measured], 2) if measured.any() else 0
    above_mm = heights_mm - mat_mm
    inside = outline(above_mm, lengths.foot_mm)
    mesh = meshed(heights_mm, inside & (above_mm > lengths.foot_mm), lengths.edge_mm)
    return HeapFeatures(normal_metrics(mesh), float(measured[inside].mean()))


def heap_grid(heap: PlacedHeap, *, pitch_mm: float, edge_mm: float, foot_mm: float) -> HeapGrid:
    """Samples the heap and its toe finely, and fits its cone."""
    coarse_inside = outline(above_mat(heap.coarse_mm, edge_mm, foot_mm), foot_mm)
    places_mm = np.argwhere(coarse_inside) * edge_mm
    sampled_mm = heap.sampler.heights_mm(
        pitch_mm, places_mm.min(axis=0) - _MARGIN_MM, places_mm.max(axis=0) + _MARGIN_MM
    )
    heights_mm = above_mat(sampled_mm, pitch_mm, foot_mm)
    inside = outline(heights_mm, foot_mm)
    if inside.sum() < _LEAST_HEAP_POINTS:
        raise InputError(f"no heap: only {inside.sum() * pitch_mm**2:.2g} mm² stand above the mat")
    measured = np.isfinite(heights_mm)
    filled_mm = heights_mm.astype(np.float32)
    bridge(filled_mm)
    cone = fit_cone(filled_mm, inside, pitch_mm)
    relief_mm = np.where(measured & (heights_mm > foot_mm / 4), heights_mm - cone.form_mm, np.nan)
    surface = heap.sampler.surface
    resolution_mm = (surface.resolution_um or 0) / 1e3
    return HeapGrid(pitch_mm, filled_mm, relief_mm, inside, measured, cone, resolution_mm)


def heap_features(heap: PlacedHeap, recipe: Heap, lengths: Lengths, threads: int) -> HeapFeatures:
    """All features of a heap's shape. Density, colour and specks are left as None."""
    grid = heap_grid(
        heap, pitch_mm=recipe.pitch_mm, edge_mm=lengths.edge_mm, foot_mm=lengths.foot_mm
    )
    with ThreadPoolExecutor(threads) as pool:
        lumps = pool.submit(
            lump_features, grid.relief_mm, grid.inside, grid.pitch_mm, grid.resolution_mm
        )
        normals = pool.submit(_normals, grid, lengths)
        bands = pool.submit(_bands, grid, recipe, lengths.source_mm)
    size: Features = {
        "heap.repose_deg": math.degrees(math.atan(grid.cone.slope)),
        "heap.height_mm": float(grid.filled_mm[grid.inside].max()),
        VOLUME: _volume_ml(grid) if heap.is_whole else None,
        DENSITY: None,
    }
    if not heap.has_base:
        size = dict.fromkeys(size)
    return HeapFeatures(
        normals.result() | bands.result() | size | lumps.result() | dict.fromkeys(APPEARANCE),
        valid_fraction=float(grid.measured[grid.inside].mean()),
        reason=None if heap.has_base else _NO_BASE,
    )


def _volume_ml(grid: HeapGrid) -> float:
    """With the toe, where that was measured or has only narrow gaps."""
    margin_side = 2 * round(_MARGIN_MM / grid.pitch_mm / 2) + 1
    gap_side = 2 * math.ceil(_WIDEST_BRIDGED_GAP_MM / grid.pitch_mm / 2) + 1
    toe = ndimage.maximum_filter(grid.inside, margin_side)
    toe &= ndimage.grey_closing(grid.measured, gap_side)
    heights_mm = np.maximum(grid.filled_mm, 0)[toe | grid.inside]
    return float(heights_mm.sum(dtype=float)) * grid.pitch_mm**2 / 1e3


def _normals(grid: HeapGrid, lengths: Lengths) -> Features:
    """The heap is low-passed first, so that neither noise nor the grid's place decides them.

    A mesh's flat triangles blur it too, and that counts towards the low-pass. Their variance is
    spacing² / 6 if vertices were simply left out, and less if they were moved to fit. We use
    spacing² / 8 for both.
    """
    wanted_sigma_mm = _SIGMA_PER_CUTOFF * _LOWPASS_EDGES * lengths.edge_mm
    sigma_mm = math.sqrt(max(wanted_sigma_mm**2 - lengths.source_mm**2 / 8, 0))
    smooth_mm = ndimage.gaussian_filter(grid.filled_mm, sigma_mm / grid.pitch_mm)
    step = lengths.edge_mm / grid.pitch_mm
    rows, columns = (np.arange(0, side - 1, step) for side in grid.inside.shape)
    nearest = np.ix_(np.rint(rows).astype(int), np.rint(columns).astype(int))
    is_usable = (grid.inside & grid.measured)[nearest]
    return normal_metrics(
        meshed(interpolated(smooth_mm, rows, columns), is_usable, lengths.edge_mm)
    )


def _bands(grid: HeapGrid, recipe: Heap, source_mm: float) -> Features:
    """A band is None if the surface's own points lie too far apart for it."""
    features: Features = {f"{band}.{name}": None for band in recipe.bands for name in UNITS}
    resolved = {
        name: band
        for name, band in recipe.bands.items()
        if min(band.short_um or math.inf, band.long_um or math.inf) >= 2e3 * source_mm
    }
    if not resolved:
        return features
    radius_mm = grid.cone.radius_mm
    is_flank = grid.inside & (radius_mm > _TOP_SHARE * radius_mm[grid.inside].max())
    pitch_um = grid.pitch_mm * 1e3
    flank = HeightMap(np.where(is_flank, grid.relief_mm, np.nan) * 1e3, (pitch_um, pitch_um))
    return features | Bands(flank, Texture(resolved, form_degree=0)).features()
