"""Phrases in a file's comment that say where its surface came from."""

from surfgrade.analysis.surfaces import SIMULATED_MARK, Surface

NOMINAL_SCALE_MARK = "surfgrade unmeasured mat"


def marks_of(surface: Surface) -> list[str]:
    """Return the phrases that a writer must store with this surface."""
    marks = []
    if surface.simulated:
        marks.append(SIMULATED_MARK)
    if surface.nominal_scale:
        marks.append(NOMINAL_SCALE_MARK)
    return marks


def comment_for(surface: Surface) -> str:
    """Return the phrases as one line, for formats that have a single comment."""
    return "; ".join(marks_of(surface)) or "surfgrade"
