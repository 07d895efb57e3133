"""Draws a surface for a report while it is in memory, so that it need not be read twice."""

from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import HeightMap, Profile, SurfaceOrProfile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.report import drawing, figures, relief
    from surfgrade.analysis.report.picture import Picture
    from surfgrade.analysis.texture.bands import Bands
    from surfgrade.analysis.texture.psd import Psd
else:
    drawing = lazy_module("surfgrade.analysis.report.drawing")
    figures = lazy_module("surfgrade.analysis.report.figures")
    relief = lazy_module("surfgrade.analysis.report.relief")

_matplotlib_lock = Lock()  # matplotlib has one parser for the labels of all figures


class Pictures(NamedTuple):
    """What a report shows of one surface."""

    drawings: "drawing.Drawings | None" = None  # of a height map
    relief: "Picture | None" = None  # of a heap
    figures: "Sequence[Picture]" = ()  # of a profile, or of regions; each has its own axes


def draw_surface(
    surface: SurfaceOrProfile,
    recipe: Recipe,
    features: Features,
    bands: "Bands | None" = None,
    spectrum: "Psd | None" = None,
) -> Pictures:
    """Draw a map's bands, a profile or a heap's relief. Pass `bands` and `spectrum` if known."""
    if isinstance(surface, Profile):
        with _matplotlib_lock:
            return Pictures(figures=figures.profile_figures(surface, recipe.profile_settings()))
    if isinstance(surface, HeightMap) and (recipe.texture or recipe.profile):
        with _matplotlib_lock:
            drawings = None
            if recipe.texture and not recipe.has_regions:
                drawings = drawing.draw(surface, recipe.texture, bands, spectrum)
            return Pictures(drawings=drawings, figures=figures.map_figures(surface, recipe))
    if "heap.lump_count" in features:
        return Pictures(relief=relief.relief(surface, recipe))
    return Pictures()
