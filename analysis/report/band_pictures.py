"""A picture of each band of a height map."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import structs
from PIL import Image

from surfgrade.analysis.recipes import Band, Texture
from surfgrade.analysis.report.colours import COLOURS
from surfgrade.analysis.report.defect_picture import defect_picture
from surfgrade.analysis.report.picture import Picture, jpeg_url
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.analysis.surfaces.form import remove_form
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.defects import find_defects
from surfgrade.analysis.texture.sketches import BandSketch, sketch_band, sketch_map

_FILTERED_PX = 1400
_MIDDLE_PX = 1024
_LEAST_CUTOFF_PX = 8
Spans = Mapping[str, float]  # for a band, the heights in µm that its colours span


def band_picture(
    name: str, band: BandSketch, recipe: Texture, *, span_um: float | None = None
) -> Picture:
    """Draw one band. The colours span the middle 99% of it, or else `span_um` around its mean."""
    low, high = band.range_um
    if span_um:
        low = band.mean_um - span_um / 2
        high = band.mean_um + span_um / 2
    colours = COLOURS((band.heights_um - low) / (high - low or 1), bytes=True)
    return Picture(
        name=name,
        caption=_wavelengths(recipe.bands[name], recipe),
        url=jpeg_url(Image.fromarray(colours)),
        size_mm=(float(band.size_um[0]) / 1e3, float(band.size_um[1]) / 1e3),
        range_um=(float(low - band.mean_um), float(high - band.mean_um)),
    )


def quick_band_pictures(
    surface: HeightMap, recipe: Texture, spans: Spans | None = None
) -> list[Picture]:
    """Draw the defects, if there are any, and every band, quickly enough for a screen."""
    with ThreadPoolExecutor(1) as pool:
        defects = pool.submit(_defect_pictures, surface, recipe)
        pictures = _band_pictures_for_screen(surface, recipe, spans or {})
        return defects.result() + pictures if pictures else []


def _defect_pictures(surface: HeightMap, recipe: Texture) -> list[Picture]:
    """One picture, or none if the map has no defects."""
    if not recipe.spike_sigma:
        return []
    levelled, rms_um = remove_form(surface.heights_um, recipe.form_degree, np.float32)
    defects = find_defects(levelled, surface.known_pitch_um(), recipe.spike_sigma, rms_um)
    return [defect_picture(surface, sketch_map(levelled), defects)] if defects.largest else []


def _band_pictures_for_screen(surface: HeightMap, recipe: Texture, spans: Spans) -> list[Picture]:
    """Of a large map, the long bands use every few points, and the short ones only the middle."""
    heights = surface.heights_um
    pitch_um = surface.known_pitch_um()
    step = math.ceil(math.sqrt(heights.size) / _FILTERED_PX)
    if step == 1 or min(heights.shape) < 64:
        return _pictures(surface, recipe, recipe.bands, spans)
    least_um = _LEAST_CUTOFF_PX * step * max(pitch_um)
    short = {
        name: band
        for name, band in recipe.bands.items()
        if min(band.short_um or math.inf, band.long_um or math.inf) < least_um
    }
    long = {
        name: Band(band.short_um, band.long_um, math.ceil(band.clip_px / step))
        for name, band in recipe.bands.items()
        if name not in short
    }
    middle = tuple(
        slice(max(side - _MIDDLE_PX, 0) // 2, (side + _MIDDLE_PX) // 2) for side in heights.shape
    )
    thinned = HeightMap(heights[::step, ::step].copy(), (step * pitch_um[0], step * pitch_um[1]))
    made = {each.name: each for each in _pictures(thinned, recipe, long, spans)}
    for each in _pictures(HeightMap(heights[middle].copy(), pitch_um), recipe, short, spans):
        made[each.name] = structs.replace(each, caption=f"{each.caption}, the map's middle")
    return [made[name] for name in recipe.bands if name in made]


def _pictures(
    surface: HeightMap, recipe: Texture, wanted: dict[str, Band], spans: Spans
) -> list[Picture]:
    if not wanted or not surface.valid_fraction:
        return []
    bands = Bands(surface, structs.replace(recipe, bands=wanted))
    pictures = []
    for name in bands.measurable:
        band = sketch_band(bands.heights_um(name), bands.pitch_um)
        if band:
            pictures.append(band_picture(name, band, recipe, span_um=spans.get(name)))
    return pictures


def _wavelengths(band: Band, recipe: Texture) -> str:
    short_um = band.short_um or recipe.lowpass_um
    long_um = band.long_um
    if short_um and long_um:
        return f"{short_um:g}–{long_um:g} µm"
    if short_um:
        return f"over {short_um:g} µm"
    if long_um:
        return f"under {long_um:g} µm"
    return "unfiltered"
