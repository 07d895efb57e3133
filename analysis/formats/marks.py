"""Phrases in a file's comment that say where its surface came from."""

import re
from typing import Literal

from surfgrade.analysis.surfaces import SIMULATED_MARK, Surface

NOMINAL_SCALE_MARK = "surfgrade unmeasured mat"
_RESOLUTION_MARK = re.compile(r"surfgrade photos with a resolution of (\d{1,9}\.\d+) um")
_FILTER_MARK = re.compile(r"surfgrade filter: band ([RW]) at a cutoff of (\d+\.\d+) um")


def marks_of(surface: Surface) -> list[str]:
    """Return the phrases that a writer must store with this surface."""
    marks = []
    if surface.simulated:
        marks.append(SIMULATED_MARK)
    if surface.nominal_scale:
        marks.append(NOMINAL_SCALE_MARK)
    if surface.resolution_um:
        marks.append(f"surfgrade photos with a resolution of {surface.resolution_um:.6f} um")
    return marks


def marked_resolution_um(comment: str) -> float | None:
    """Return the resolution that `marks_of` wrote into a comment, if it did."""
    found = _RESOLUTION_MARK.search(comment)
    if not found or not float(found[1]):
        return None
    return float(found[1])


def comment_for(surface: Surface) -> str:
    """Return the phrases as one line, for formats that have a single comment."""
    return "; ".join(marks_of(surface)) or "surfgrade"


def filter_mark(band: str, cutoff_um: float) -> str:
    """Return the phrase for a profile that its instrument has already filtered."""
    return f"surfgrade filter: band {band} at a cutoff of {cutoff_um:.3f} um"


def marked_filter(comment: str) -> tuple[Literal["R", "W"], float] | None:
    """Return the band and the cutoff that `filter_mark` wrote into a comment, if it did."""
    found = _FILTER_MARK.search(comment)
    if not found or not float(found[2]):
        return None
    return "R" if found[1] == "R" else "W", float(found[2])
