"""Draws a surface for a report while it is in memory, so that it need not be read twice."""

from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import HeightMap, Profile, SurfaceOrProfile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.report import drawing, relief
    from surfgrade.analysis.report.picture import Picture
    from surfgrade.analysis.texture.bands import Bands
    from surfgrade.analysis.texture.psd import Psd
else:
    drawing = lazy_module("surfgrade.analysis.report.drawing")
    relief = lazy_module("surfgrade.analysis.report.relief")

_matplotlib_lock = Lock()  # matplotlib has one parser for the labels of all figures


class Pictures(NamedTuple):
    """What a report shows of one surface."""

    drawings: "drawing.Drawings | None" = None  # of a height map
    relief: "Picture | None" = None  # of a heap


def draw_surface(
    surface: SurfaceOrProfile,
    recipe: Recipe,
    features: Features,
    bands: "Bands | None" = None,
    spectrum: "Psd | None" = None,
) -> Pictures:
    """Draw a height map's bands or a heap's relief. Pass `bands` and `spectrum` if they exist."""
    if isinstance(surface, HeightMap) and recipe.texture:
        with _matplotlib_lock:
            return Pictures(drawings=drawing.draw(surface, recipe.texture, bands, spectrum))
    if "heap.lump_count" in features and not isinstance(surface, Profile):
        return Pictures(relief=relief.relief(surface, recipe))
    return Pictures()
