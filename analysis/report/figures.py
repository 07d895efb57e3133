"""Wide figures with their own axes: the bands of a profile, and the regions of a height map."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.profile.bands import ProfileBands
from surfgrade.analysis.recipes import Recipe, Texture
from surfgrade.analysis.recipes.profile import ProfileSettings
from surfgrade.analysis.report.picture import Picture, data_url
from surfgrade.analysis.report.plots import plot_height_map, plot_line, png_of
from surfgrade.analysis.surfaces import HeightMap, Profile
from surfgrade.analysis.surfaces.masks import cut_out, region_masks
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.heights import sorted_heights

_WIDTH = 11  # inches
_MOST_REGIONS_DRAWN = 8
_MOST_OUTLINE_PX = 700
_BANDS_PER_ROW = 3
_TITLES = {"P": "Primary profile (P)", "R": "Roughness (R)", "W": "Waviness (W)"}


def profile_figures(profile: Profile, settings: ProfileSettings, name: str = "") -> list[Picture]:
    """Draw each band over its evaluation length, beside its material-ratio curve."""
    filtered = ProfileBands(profile, settings)
    bands = filtered.bands
    if not bands:
        return []
    figure = Figure((_WIDTH, 0.5 + 1.8 * len(bands)), layout="constrained")
    rows = figure.subplots(
        len(bands), 2, squeeze=False, sharex="col", sharey="row", width_ratios=(5, 1)
    )
    for (graph, curve), (letter, band) in zip(rows, bands.items(), strict=True):
        x_mm = (band.start_um + np.arange(len(band.heights_um)) * filtered.pitch_um) / 1e3
        plot_line(graph, x_mm, band.heights_um)
        graph.set_title(_TITLES[letter], loc="left", fontsize="medium")
        graph.set_ylabel("height (µm)")
        falling = sorted_heights(band.heights_um)[::-1]
        plot_line(curve, np.linspace(0, 100, len(falling)), falling)
    rows[-1, 0].set_xlabel("x (mm)")
    rows[-1, 1].set_xlabel("material ratio (%)")
    band = bands.get("R") or next(iter(bands.values()))
    length_mm = len(band.heights_um) * filtered.pitch_um / 1e3
    caption = f"evaluated over {length_mm:.4g} mm, in {band.sections} sections"
    return [_picture(name or "Profile", caption, figure)]


def map_figures(surface: HeightMap, recipe: Recipe) -> list[Picture]:
    """Draw where the regions lie, and the bands and the middle profile of each of the first eight.

    Without regions, only the profile is drawn. A region that cannot be measured is left out.
    """
    if not recipe.has_regions:
        return _middle_profile(surface, recipe, "")
    pictures = [_region_map(surface, recipe)] if surface.valid_fraction else []
    for number, (name, inside) in enumerate(region_masks(surface, recipe)):
        if number == _MOST_REGIONS_DRAWN:
            break
        try:
            part = cut_out(surface, inside)
            if recipe.texture:
                pictures += _band_figure(part, recipe.texture, name)
        except InputError:  # the measurement gives the reason
            continue
        pictures += _middle_profile(part, recipe, name)
    return pictures


def _middle_profile(part: HeightMap, recipe: Recipe, region: str) -> list[Picture]:
    settings = recipe.series
    if settings is None:
        return []
    along = settings.along or "x"
    name = f"The middle profile along {along}" + (f" in region {region}" if region else "")
    try:
        return profile_figures(part.profiles(along, 1)[0], settings, name)
    except InputError:  # this one line may be unmeasured
        return []


def _region_map(surface: HeightMap, recipe: Recipe) -> Picture:
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    step = math.ceil(max(rows, columns) / _MOST_OUTLINE_PX)
    figure = Figure((_WIDTH, 5), layout="compressed")
    axes = figure.subplots()
    try:
        plot_height_map(surface.level(), axes)
    except InputError:  # too few points for a plane
        plot_height_map(surface, axes)
    limits = axes.axis()
    for name, inside in region_masks(surface, recipe):
        shown = np.pad(inside[::step, ::step], 1)
        if not shown.any():
            continue
        y_um = (np.arange(shown.shape[0]) - 1) * step * dy
        x_um = (np.arange(shown.shape[1]) - 1) * step * dx
        axes.contour(x_um, y_um, shown, [0.5], colors="#e11d48", linewidths=1.5)
        if name:
            row, column = np.unravel_index(shown.argmax(), shown.shape)
            label = {"facecolor": "white", "edgecolor": "none", "pad": 2}
            axes.text(x_um[column], y_um[row], name, va="top", bbox=label)
    axes.axis(limits)
    return _picture("Regions", "the measured parts are outlined, on the levelled map", figure)


def _band_figure(part: HeightMap, texture: Texture, region: str) -> Iterator[Picture]:
    bands = Bands(part, texture)
    if not bands.measurable:
        return
    rows = math.ceil(len(bands.measurable) / _BANDS_PER_ROW)
    figure = Figure((_WIDTH, 2.9 * rows), layout="constrained")
    for number, name in enumerate(bands.measurable, 1):
        axes = figure.add_subplot(rows, _BANDS_PER_ROW, number, title=name)
        plot_height_map(HeightMap(bands.heights_um(name), bands.pitch_um), axes)
    yield _picture(f"Region {region}" if region else "The region", "its bands", figure)


def _picture(name: str, caption: str, figure: Figure) -> Picture:
    return Picture(name, caption, data_url("image/png", png_of(figure)))
