"""The workbook that Mitutoyo's SurfTest program writes.

Its sheet Certificate names the settings, each with its value in the next cell. Its sheet DATA has
the instrument's results in column A. Columns E and F hold the evaluated profile, with positions in
the unit of the cutoff and heights in the unit of the results. The instrument has usually filtered
that profile already.
"""

import re
import zipfile
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from surfgrade.analysis.errors import InputError, UnknownFormat, library_errors
from surfgrade.analysis.formats.checks import check_workbook_size, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.libraries import silence_libraries
from surfgrade.analysis.formats.lines import profile_from
from surfgrade.analysis.surfaces import Profile
from surfgrade.analysis.units import unit_length_um
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import openpyxl
else:
    openpyxl = lazy_module("openpyxl")

_SHEETS = (b'name="DATA"', b'name="Certificate"')
_SETTING_ROWS = 100
_LENGTH = re.compile(r"(\d+(?:[.,]\d+)?)\s*([^\W\d]+)\s*$")


def is_surftest_workbook(path: Path) -> bool:
    """Tell such a workbook from a table, by the names of its sheets."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as listing:
            sheets = listing.read(1 << 20)
    except Exception:  # whatever is wrong with it, the reader of tables will say so
        return False
    return all(name in sheets for name in _SHEETS)


def read(path: Path, defaults: Defaults) -> Profile:
    """Read the evaluated profile, and note which filter the instrument has applied."""
    settings, rows = _settings_and_data(path)
    results = (_length(str(row[0])) for row in rows[:_SETTING_ROWS])
    result = next(filter(None, results), None)
    cutoff = _length(settings.get("Cut-Off", ""))
    if not result or not cutoff:
        raise InputError("states no cutoff or no result, so its units are unknown")
    with library_errors("SurfTest workbook"):
        points = np.array([row[4:6] for row in rows if row[4] is not None], float).reshape(-1, 2)
    cutoff_value, x_unit_um = cutoff
    profile = profile_from(points[:, 0] * x_unit_um, points[:, 1] * result[1])
    band = settings.get("Profile", "")
    if band in ("R", "DF") and cutoff_value:  # DF is the roughness of ISO 13565-1
        profile = replace(profile, filtered=("R", cutoff_value * x_unit_um))
    elif band == "W" and cutoff_value:
        profile = replace(profile, filtered=("W", cutoff_value * x_unit_um))
    elif band != "P":
        raise InputError(f"holds a profile of kind {band!r}: save the P, R or W profile")
    return with_plausible_scale(profile)


def _settings_and_data(path: Path) -> tuple[dict[str, str], list[tuple[Any, ...]]]:
    silence_libraries()
    with library_errors("workbook"):
        check_workbook_size(path)
        if not is_surftest_workbook(path):
            raise UnknownFormat(
                "unknown format: a workbook, but not one from a Mitutoyo SurfTest. "
                "If it holds heights, save it as CSV"
            )
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            certificate = book["Certificate"]
            settings = {
                str(name).strip(): str(value).strip()
                for row in certificate.iter_rows(max_row=_SETTING_ROWS, max_col=6, values_only=True)
                for name, value in pairwise(row)
            }
            return settings, list(book["DATA"].iter_rows(max_col=6, values_only=True))


def _length(text: str) -> tuple[float, float] | None:
    """Return the number at the end of a text, and the length of its unit in µm."""
    found = _LENGTH.search(text[:100])
    unit_um = unit_length_um(found[2]) if found else None
    return (float(found[1].replace(",", ".")), unit_um) if found and unit_um else None
