"""The standard mat as a vector PDF, true to scale. Places are in mm from the page's centre."""

import io
from pathlib import Path

import numpy as np
from matplotlib import patches
from matplotlib import path as paths
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pypdf import PdfWriter
from pypdf.generic import NameObject

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import BAR_MM, standard_mat

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
_TITLE = "surfgrade turntable mat"
_CUT_RADIUS_MM = 99.0
_X_BAR_START_MM = (-BAR_MM / 2, -112.0)
_Y_BAR_START_MM = (-95.0, -132.0)
_LINE_PT = 0.4
_NOTES_BY_Y_MM = {
    117: "Print at 100% (actual size) on matte white paper. Do not scale it or fit it to the page.",
    111: "Measure both bars. Then cut along the dashes, and glue the mat flat, with the cross on "
    "the table's axis.",
    -123: f"Each bar is drawn {BAR_MM:g} mm long. Measure both to 0.1 mm, and enter their lengths:",
    -128: "surfgrade mat --bars-mm X Y      Until then, surfgrade gives no volume or density.",
}


def write_sheet(path: Path, paper: str) -> None:
    """Writes the mat on one page of that paper size."""
    if paper.lower() not in PAPERS_MM:
        raise InputError(f"paper {paper!r} is neither a4 nor letter")
    drawing = io.BytesIO()
    figure = _page(*PAPERS_MM[paper.lower()])
    figure.savefig(drawing, format="pdf", metadata={"Title": _TITLE, "CreationDate": None})
    document = PdfWriter(clone_from=drawing)
    document.pdf_header = "%PDF-1.6"  # the first version that has PrintScaling
    document.create_viewer_preferences()[NameObject("/PrintScaling")] = NameObject("/None")
    with replacing(path) as draft:
        document.write(draft)


def _page(width_mm: float, height_mm: float) -> Figure:
    figure = Figure(figsize=(width_mm / 25.4, height_mm / 25.4))
    page = figure.add_axes((0, 0, 1, 1))
    page.set(xlim=(-width_mm / 2, width_mm / 2), ylim=(-height_mm / 2, height_mm / 2))
    page.set_axis_off()
    page.add_patch(patches.PathPatch(_black_cells(), facecolor="black", linewidth=0, snap=False))
    cut = patches.Circle(
        (0, 0), _CUT_RADIUS_MM, fill=False, color="0.6", lw=_LINE_PT, ls=(0, (6, 6))
    )
    page.add_patch(cut)
    page.plot([-4, 4], [0, 0], color="0.6", lw=_LINE_PT)
    page.plot([0, 0], [-4, 4], color="0.6", lw=_LINE_PT)
    _draw_bars(page)
    page.text(0, 125, _TITLE, ha="center", va="center", size=13)
    for y_mm, note in _NOTES_BY_Y_MM.items():
        page.text(0, y_mm, note, ha="center", va="center", size=8.5)
    return figure


def _draw_bars(page: Axes) -> None:
    """Printers scale along and across the paper differently, so there is a bar for each."""
    ticks_mm = np.linspace(0, BAR_MM, 11)
    tick_lengths_mm = np.array([4, *[2] * 9, 4])

    x, y = _X_BAR_START_MM
    page.plot([x, x + BAR_MM], [y, y], color="black", lw=_LINE_PT)
    page.vlines(x + ticks_mm, y, y + tick_lengths_mm, "black", lw=_LINE_PT)
    page.text(x + BAR_MM / 2, y - 4, "x bar:  ________ mm", ha="center", va="center", size=8.5)

    x, y = _Y_BAR_START_MM
    page.plot([x, x], [y, y + BAR_MM], color="black", lw=_LINE_PT)
    page.hlines(y + ticks_mm, x - tick_lengths_mm, x, "black", lw=_LINE_PT)
    page.text(x + 4, y + 40, "y bar:  ________ mm", ha="center", va="center", size=8.5, rotation=90)


def _black_cells() -> paths.Path:
    """All black cells as one path, so that no hairlines show between them."""
    mat = standard_mat()
    cells = []
    for corners, is_white in zip(mat.corners_mm, mat.patterns(), strict=True):
        right, down = (corners[[1, 3]] - corners[0]) / len(is_white)
        first_cell = corners[0] + np.array([np.zeros(2), right, right + down, down])
        for row, column in np.argwhere(~is_white):
            cells.append(first_cell + row * down + column * right)
    return paths.Path.make_compound_path_from_polys(np.array(cells))
