"""The standard mat as a vector PDF, true to scale."""

from pathlib import Path

import numpy as np
from matplotlib import patches
from matplotlib import path as paths
from matplotlib.figure import Figure

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import MARKER_MM, RING_MM, standard_mat

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
BAR_MM = 100
_CUT_MM = 99.0


def write_sheet(path: Path, paper: str) -> None:
    if paper.lower() not in PAPERS_MM:
        raise InputError(f"paper {paper!r} is neither a4 nor letter")
    width, height = PAPERS_MM[paper.lower()]
    figure = Figure(figsize=(width / 25.4, height / 25.4))
    page = figure.add_axes((0, 0, 1, 1))
    page.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2))
    page.set_axis_off()
    page.add_patch(patches.PathPatch(_ink(), facecolor="black", linewidth=0, snap=False))
    page.add_patch(patches.Circle((0, 0), _CUT_MM, fill=False, color="0.6", lw=0.4, ls=(0, (6, 6))))
    for ends in ([-4, 4], [0, 0]), ([0, 0], [-4, 4]):
        page.plot(*ends, color="0.6", lw=0.4)
    across, ticks = -112.0, np.linspace(-0.5, 0.5, 11) * BAR_MM
    page.plot(ticks[[0, -1]], [across, across], color="black", lw=0.4)
    page.vlines(ticks, across, across + np.where(abs(ticks) == BAR_MM / 2, 4, 2), "black", lw=0.4)
    span_mm = 2 * RING_MM + MARKER_MM
    notes = {
        across - 5: f"This bar must measure {BAR_MM} mm, and the ring {span_mm:g} mm from top "
        "to bottom, within 0.3 mm.",
        across - 10: "If not, print again at 100% (actual size, not fit to page).",
        118: "surfgrade turntable mat",
        111: "Print on matte white paper. Cut along the dashes, and glue it flat with the cross "
        "on the table's axis.",
    }
    for y, text in notes.items():
        page.text(0, y, text, ha="center", va="center", size=13 if y == 118 else 8.5)
    with replacing(path) as draft:
        figure.savefig(draft, format="pdf", metadata={"Title": notes[118], "CreationDate": None})


def _ink() -> paths.Path:
    """All black cells as one path, which leaves no hairlines between them."""
    mat, cells = standard_mat(), []
    for corners, white in zip(mat.corners_mm, mat.patterns(), strict=True):
        right, down = (corners[[1, 3]] - corners[0]) / len(white)
        square = np.array([0 * right, right, right + down, down])
        cells += [corners[0] + r * down + c * right + square for r, c in np.argwhere(~white)]
    return paths.Path.make_compound_path_from_polys(np.array(cells))
