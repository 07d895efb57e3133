"""Draws a surface for a report while it is in memory, so that it need not be read twice."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import HeightMap, Profile, SurfaceOrProfile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.report import drawing, figures, relief, spike_counts
    from surfgrade.analysis.report.picture import Picture
    from surfgrade.analysis.texture import bands as filtering
    from surfgrade.analysis.texture.bands import Bands
    from surfgrade.analysis.texture.psd import Psd
else:
    drawing = lazy_module("surfgrade.analysis.report.drawing")
    figures = lazy_module("surfgrade.analysis.report.figures")
    relief = lazy_module("surfgrade.analysis.report.relief")
    spike_counts = lazy_module("surfgrade.analysis.report.spike_counts")
    filtering = lazy_module("surfgrade.analysis.texture.bands")

_matplotlib_lock = Lock()  # matplotlib has one parser for the labels of all figures


class Pictures(NamedTuple):
    """What a report shows of one surface."""

    drawings: "drawing.Drawings | None" = None  # of a height map
    relief: "Picture | None" = None  # of a heap
    figures: "Sequence[Picture]" = ()  # of a profile, or of regions; each has its own axes
    spikes: "Mapping[str, spike_counts.Spikes] | None" = None  # by region; "" is the whole map
    recipe: Recipe | None = None  # by which the surface was measured


def draw_surface(
    surface: SurfaceOrProfile,
    recipe: Recipe,
    features: Features,
    bands: "Bands | None" = None,
    spectrum: "Psd | None" = None,
) -> Pictures:
    """Draw a map's bands, a profile or a heap's relief. Pass `bands` and `spectrum` if known."""
    return _pictures(surface, recipe, features, bands, spectrum)._replace(recipe=recipe)


def _pictures(
    surface: SurfaceOrProfile,
    recipe: Recipe,
    features: Features,
    bands: "Bands | None",
    spectrum: "Psd | None",
) -> Pictures:
    if isinstance(surface, Profile):
        with _matplotlib_lock:
            return Pictures(figures=figures.profile_figures(surface, recipe.profile_settings()))
    if isinstance(surface, HeightMap) and (recipe.texture or recipe.profile):
        drawings = None
        if recipe.texture and not recipe.has_regions:
            bands = bands or filtering.Bands(surface, recipe.texture, for_drawing=True)
            drawings = drawing.draw(surface, recipe.texture, bands, spectrum)
        removed = spike_counts.spikes_by_region(surface, recipe, bands)
        with _matplotlib_lock:
            return Pictures(drawings, figures=figures.map_figures(surface, recipe), spikes=removed)
    if "heap.lump_count" in features:
        return Pictures(relief=relief.relief(surface, recipe))
    return Pictures()
