"""The pictures of one height map: each band, and what the plots of its texture are drawn from."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.report.band_pictures import band_picture
from surfgrade.analysis.report.defect_picture import NUMBERED_DEFECTS, defect_picture
from surfgrade.analysis.report.picture import Picture, data_url
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.defects import Defect
from surfgrade.analysis.texture.directional import Directionality
from surfgrade.analysis.texture.psd import Psd, radial_psd

_MOST_VECTOR_POINTS = 5000
_RASTER_DPI = 150


@dataclass(frozen=True, slots=True, kw_only=True)
class Drawings:
    """All that a report shows of one height map."""

    recipe: Texture
    bands: list[Picture]
    psd: Psd
    material_curves_um: dict[str, list[float]]  # by band, the height at each of `RATIOS`
    directions: Directionality | None  # of the first of `bands`
    defect_map: Picture | None
    numbered_defects: tuple[Defect, ...]  # in the order of their numbers on `defect_map`


def draw(surface: HeightMap, recipe: Texture, bands: Bands, psd: Psd | None = None) -> Drawings:
    """Draw a map from bands that were made `for_drawing`. Give its `psd` if that is known."""
    sketches = bands.sketches()
    drawn = {name: band for name in bands.measurable if (band := sketches.bands[name])}
    defect_map = None
    defects = bands.defects.largest if bands.defects else []
    if bands.defects and sketches.with_defects_um is not None:
        defect_map = defect_picture(surface, sketches.with_defects_um, bands.defects)
    return Drawings(
        recipe=recipe,
        bands=[band_picture(name, band, recipe) for name, band in drawn.items()],
        psd=psd or sketches.psd or radial_psd(surface, recipe),
        material_curves_um={name: band.material_curve_um for name, band in drawn.items()},
        directions=sketches.directions,
        defect_map=defect_map,
        numbered_defects=tuple(defects[:NUMBERED_DEFECTS]),
    )


def figure_url(figure: Figure) -> str:
    """Return a figure as an SVG picture within a URL. Very many points are drawn as pixels."""
    for line in figure.findobj(Line2D):
        if np.size(line.get_xdata()) > _MOST_VECTOR_POINTS:
            line.set_rasterized(True)
    for marks in figure.findobj(Collection):
        if max(np.size(marks.get_offsets()) // 2, len(marks.get_paths())) > _MOST_VECTOR_POINTS:
            marks.set_rasterized(True)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", dpi=_RASTER_DPI)
    return data_url("image/svg+xml", picture.getvalue())
