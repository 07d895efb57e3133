"""The `[normals]` and `[heap]` tables of a recipe, on a surface of known scale."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.cone import Cone, fit_cone
from surfgrade.analysis.heap.normals import normal_metrics
from surfgrade.analysis.heap.outline import above_mat, outline
from surfgrade.analysis.heap.sampling import Sampler, interpolated, meshed
from surfgrade.analysis.parameter_names import APPEARANCE, UNITS, Features
from surfgrade.analysis.recipes import Heap, Texture
from surfgrade.analysis.surfaces import Floats, HeightMap, Mask, Surface

_MARGIN_MM = 8.0
_GAP_MM = 3.0  # the widest in the toe that is bridged
_TOP = 0.15  # of the heap's radius; within it, the top is too round to count as flank
_LOWPASS_EDGES = 4
_SIGMA_PER_CUTOFF = math.sqrt(math.log(2) / 2) / math.pi


def normals_alone(surface: Surface, edge_mm: float, foot_mm: float) -> tuple[Features, float]:
    """Sampled as it is, with the mat at the second percentile; and the share that was measured."""
    heights_mm = Sampler.of(surface).heights_mm(edge_mm)
    measured = np.isfinite(heights_mm)
    above_mm = heights_mm - (np.percentile(heights_mm[measured], 2) if measured.any() else 0)
    inside = outline(above_mm, foot_mm)
    mesh = meshed(heights_mm, inside & (above_mm > foot_mm), edge_mm)
    return normal_metrics(mesh), float(measured[inside].mean())


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    """A heap on a square grid, above its mat."""

    filled_mm: Floats  # with its gaps bridged
    relief_mm: Floats  # less the cone; NaN in gaps and on the mat
    inside: Mask
    measured: Mask
    cone: Cone


def survey(surface: Surface, pitch_mm: float, edge_mm: float, foot_mm: float) -> Survey:
    from surfgrade.analysis.texture.gaps import bridge

    sampler = Sampler.of(surface)
    rough = outline(above_mat(sampler.heights_mm(edge_mm), edge_mm, foot_mm), foot_mm)
    places_mm = np.argwhere(rough) * edge_mm
    window = places_mm.min(axis=0) - _MARGIN_MM, places_mm.max(axis=0) + _MARGIN_MM
    heights_mm = above_mat(sampler.heights_mm(pitch_mm, *window), pitch_mm, foot_mm)
    inside, measured = outline(heights_mm, foot_mm), np.isfinite(heights_mm)
    if inside.sum() < 100:
        raise InputError(f"no heap: only {inside.sum() * pitch_mm**2:.2g} mm² stand above the mat")
    filled = heights_mm.astype(np.float32)
    bridge(filled)
    cone = fit_cone(filled, inside, pitch_mm)
    relief_mm = np.where(measured & (heights_mm > foot_mm / 4), heights_mm - cone.form_mm, np.nan)
    return Survey(filled, relief_mm, inside, measured, cone)


def heap_features(
    surface: Surface, source_mm: float, recipe: Heap, edge_mm: float, foot_mm: float, threads: int
) -> tuple[Features, float]:
    """`source_mm` is the spacing of the surface's own points."""
    from surfgrade.analysis.heap.lumps import lump_features

    heap = survey(surface, pitch_mm := recipe.pitch_mm, edge_mm, foot_mm)
    filled, relief_mm, cone = heap.filled_mm, heap.relief_mm, heap.cone
    inside, measured = heap.inside, heap.measured
    toe = ndimage.maximum_filter(inside, 2 * round(_MARGIN_MM / pitch_mm / 2) + 1)
    toe &= ndimage.grey_closing(measured, 2 * math.ceil(_GAP_MM / pitch_mm / 2) + 1)
    volume_ml = float(np.maximum(filled, 0)[toe | inside].sum(dtype=float)) * pitch_mm**2 / 1e3
    flank = inside & (cone.out_mm > _TOP * cone.out_mm[inside].max())
    with ThreadPoolExecutor(threads) as pool:
        lumps = pool.submit(lump_features, relief_mm, inside, pitch_mm)
        normals = pool.submit(_normals, filled, inside & measured, pitch_mm, source_mm, edge_mm)
        bands = pool.submit(_bands, np.where(flank, relief_mm, np.nan), recipe, source_mm)
    features = normals.result() | bands.result()
    features |= {
        "heap.repose_deg": math.degrees(math.atan(cone.slope)),
        "heap.height_mm": float(filled[inside].max()),
        "heap.volume_ml": volume_ml,
        "heap.density_g_ml": None,
    }
    features |= lumps.result() | dict.fromkeys(APPEARANCE)
    return features, float(measured[inside].mean())


def _normals(
    filled_mm: Floats, inside: Mask, pitch_mm: float, source_mm: float, edge_mm: float
) -> Features:
    """Low-passed first, so that neither noise nor the grid's place decides them.

    Flat triangles are a blur of their own, which counts towards it. Its variance is spacing² / 6
    if vertices were simply left out, and less if they were moved to fit; / 8 serves for both.
    """
    variance = (_SIGMA_PER_CUTOFF * _LOWPASS_EDGES * edge_mm) ** 2 - source_mm**2 / 8
    smooth = ndimage.gaussian_filter(filled_mm, math.sqrt(max(variance, 0)) / pitch_mm)
    rows, columns = (np.arange(0, side - 1, edge_mm / pitch_mm) for side in inside.shape)
    within = inside[np.ix_(np.rint(rows).astype(int), np.rint(columns).astype(int))]
    return normal_metrics(meshed(interpolated(smooth, rows, columns), within, edge_mm))


def _bands(relief_mm: Floats, recipe: Heap, source_mm: float) -> Features:
    from surfgrade.analysis.texture.bands import Bands

    features: Features = {f"{band}.{name}": None for band in recipe.bands for name in UNITS}
    held = {
        name: band
        for name, band in recipe.bands.items()
        if min(band.short_um or math.inf, band.long_um or math.inf) >= 2e3 * source_mm
    }
    if held:
        flank = HeightMap(relief_mm * 1e3, (recipe.pitch_mm * 1e3,) * 2)
        features |= Bands(flank, Texture(held, form_degree=0)).features()
    return features
