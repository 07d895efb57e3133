"""The style that the plots in reports share."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from matplotlib import rc_context
from matplotlib.figure import Figure

from surfgrade.analysis.report.drawing import figure_url

P = ParamSpec("P")
# Users' names are never read as formulas. They stay text, so the browser can draw any script.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9, "grid.alpha": 0.25}


def as_url(plot: Callable[P, Figure | None]) -> Callable[P, str | None]:
    """Draw in the report's style, and turn the figure into a URL that holds the picture."""

    @wraps(plot)
    def url(*args: P.args, **kwargs: P.kwargs) -> str | None:
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = plot(*args, **kwargs)
            return figure_url(figure) if figure else None

    return url
