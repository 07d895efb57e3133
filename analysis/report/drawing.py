"""The pictures of one height map: each band, the spectrum, and the material-ratio curves."""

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
from surfgrade.analysis.texture.heights import height_at, mean_of, sorted_heights
from surfgrade.analysis.texture.psd import Psd, radial_psd

_RATIOS = (1 - np.cos(np.linspace(0, np.pi, 201)[2:-2])) / 2  # closer together in the tails


@dataclass(frozen=True, slots=True)
class Drawings:
    """All that a report shows of one height map."""

    bands: list[Picture]
    plots_url: str
    defect_map: Picture | None = None
    numbered_defects: tuple[Defect, ...] = ()  # in the order of their numbers on `defect_map`


def draw(
    surface: HeightMap, recipe: Texture, bands: Bands | None = None, psd: Psd | None = None
) -> Drawings:
    """Draw a height map. Give its `bands` and `psd` if they are known already."""
    bands = bands or Bands(surface, recipe)
    pictures = []
    curves = {}
    for name in bands.measurable:
        heights = bands.heights_um(name)
        ordered = sorted_heights(heights)
        if not len(ordered):
            continue
        mean = mean_of(ordered)
        curves[name] = [height_at(ordered, ratio) - mean for ratio in _RATIOS]
        pictures.append(band_picture(name, heights, ordered, bands.pitch_um, recipe))
    plots_url = _plots(psd or radial_psd(surface, recipe), curves, recipe)
    if not bands.defects or not bands.defects.largest:
        return Drawings(pictures, plots_url)
    return Drawings(
        pictures,
        plots_url,
        defect_map=defect_picture(surface, recipe.form_degree, bands.defects),
        numbered_defects=tuple(bands.defects.largest[:NUMBERED_DEFECTS]),
    )


def _plots(psd: Psd, curves: dict[str, list[float]], recipe: Texture) -> str:
    figure = Figure((11, 3.6))
    spectrum, ratios = figure.subplots(
        1, 2, gridspec_kw={"left": 0.07, "right": 0.98, "bottom": 0.15, "top": 0.91}
    )
    spectrum.set(title="Non-directional PSD", xlabel="wavelength (µm)", ylabel="density (µm⁴)")
    ratios.set(
        title="Material ratio", xlabel="material ratio (%)", ylabel="height (µm)", xlim=(0, 100)
    )
    if (psd.density_um4 > 0).any():
        spectrum.loglog(1 / psd.frequency_per_um, psd.density_um4, color="#222")
    limits_um = spectrum.get_xlim()
    for name, heights in curves.items():
        (line,) = ratios.plot(100 * _RATIOS, heights, label=name)
        band = recipe.bands[name]
        if band.short_um and band.long_um:
            spectrum.axvspan(band.short_um, band.long_um, color=line.get_color(), alpha=0.12, lw=0)
    spectrum.set_xlim(limits_um)
    if curves:
        ratios.legend(ncols=4, fontsize="small", frameon=False)
    for axes in (spectrum, ratios):
        axes.grid(alpha=0.25)
    return figure_url(figure)


def figure_url(figure: Figure) -> str:
    """Return a figure as an SVG picture within a URL."""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    return data_url("image/svg+xml", picture.getvalue())
