"""The one colour scale of heights and of maps of fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

COLOURS = colormaps["viridis"].with_extremes(bad="white")


class Shade(NamedTuple):
    """The colours of a cell and of its text, as #rrggbb."""

    background: str
    text: str


NO_SHADE = Shade("#eaeef2", "#1c2128")


def colour_scale() -> str:
    """Return the scale as the colour stops of a CSS gradient."""
    return ", ".join(to_hex(COLOURS(share)) for share in np.linspace(0, 1, 9))


def shades(values: Sequence[float | None]) -> list[Shade]:
    """Return a shade for each value: dark for the smallest, and light for the largest."""
    known = [value for value in values if value is not None] or [0]
    low = min(known)
    span = max(known) - low
    styles = []
    for value in values:
        if value is None:
            styles.append(NO_SHADE)
            continue
        share = float(value - low) / span if span else 0.5
        text_colour = "#000000" if share > 0.6 else "#ffffff"
        styles.append(Shade(to_hex(COLOURS(share)), text_colour))
    return styles
