"""Keeps the warnings of other projects' readers off the terminal."""

import logging
import warnings

# A library can attribute a warning to its caller, so this package is listed too.
_WARNING_MODULES = (
    r"SurfaceTopography|x3pio|sdfio|tifffile|igor2|openpyxl|surfgrade\.analysis\.formats"
)
_LOGGERS = ("SurfaceTopography", "tifffile", "igor2")
_NO_OUTPUT = logging.NullHandler()


def silence_libraries() -> None:
    """Call this before a library reads a file. What it returns is checked afterwards.

    The filter stays in place, because `warnings.catch_warnings` is not safe among threads.
    """
    warnings.filterwarnings("ignore", module=_WARNING_MODULES)
    for name in _LOGGERS:
        logging.getLogger(name).addHandler(_NO_OUTPUT)
