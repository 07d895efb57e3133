"""The pictures of one height map: each band, and what the plots of its texture are drawn from."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from surfgrade.analysis.recipes import Texture
from surfgrade.analysis.report.band_pictures import band_picture
from surfgrade.analysis.report.defect_picture import NUMBERED_DEFECTS, defect_picture
from surfgrade.analysis.report.picture import Picture, data_url
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.defects import Defect
from surfgrade.analysis.texture.directional import Directionality, directionality
from surfgrade.analysis.texture.heights import height_at, mean_of, sorted_heights
from surfgrade.analysis.texture.psd import Psd, radial_psd

RATIOS = (1 - np.cos(np.linspace(0, np.pi, 201)[2:-2])) / 2  # closer together in the tails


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
    """Draw a height map from its bands. Give its `psd` if that is known already."""
    pictures = []
    curves = {}
    directions = None
    for name in bands.measurable:
        heights = bands.heights_um(name)
        ordered = sorted_heights(heights)
        if not len(ordered):
            continue
        mean = mean_of(ordered)
        curves[name] = [height_at(ordered, ratio) - mean for ratio in RATIOS]
        pictures.append(band_picture(name, heights, ordered, bands.pitch_um, recipe))
        del ordered
        directions = directions or directionality(heights, mean, bands.pitch_um)
    defect_map = None
    defects = bands.defects.largest if bands.defects else []
    if bands.defects and defects:
        defect_map = defect_picture(surface, recipe.form_degree, bands.defects)
    return Drawings(
        recipe=recipe,
        bands=pictures,
        psd=psd or radial_psd(surface, recipe),
        material_curves_um=curves,
        directions=directions,
        defect_map=defect_map,
        numbered_defects=tuple(defects[:NUMBERED_DEFECTS]),
    )


def figure_url(figure: Figure) -> str:
    """Return a figure as an SVG picture within a URL."""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    return data_url("image/svg+xml", picture.getvalue())
