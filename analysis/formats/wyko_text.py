"""The ASCII export of Bruker (Wyko) Vision: settings, and then a named block for each array.

A setting is a line of name, type, length and value. The pitch is in mm. Heights are in nm or in
wavelengths, as the second flag of the title says.
"""

import re
from pathlib import Path

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.checks import with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.numbers import heights_um_from
from surfgrade.analysis.formats.text.blocks import Block, Line, read_lines
from surfgrade.analysis.formats.text.cells import find_separator
from surfgrade.analysis.surfaces import HeightMap, check_shape

_HEIGHT_BLOCK = re.compile(r"(RAW[_ ]DATA|OPD|SAMPLE_DATA|Raw)[\t, ]+3\b")


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the heights of an export that holds them as a grid."""
    lines = read_lines(path)
    flags = re.findall(r"\d+", lines[0].text)
    if len(flags) < 2 or flags[0] != "0":
        raise UnknownFormat("is a Wyko text format other than a grid: export a grid, or .opd")
    start = next((n for n, line in enumerate(lines) if _HEIGHT_BLOCK.match(line.text)), None)
    if start is None:
        raise UnfinishedFile("truncated, or without heights: it has no block RAW_DATA or OPD")
    rows = int(_setting(lines, "X Size"))  # each line of the file is one position along X
    columns = int(_setting(lines, "Y Size"))
    check_shape((rows, columns))
    data = lines[start + 1 : start + 1 + rows]
    if len(data) < rows:
        raise UnfinishedFile(f"truncated: {len(data)} of {rows} rows are there")
    numbers = Block(data, find_separator([line.text for line in data[:20]])).numbers(columns)
    if numbers.shape[1] != columns:
        raise InputError(f"its rows have {numbers.shape[1]} values, and its header says {columns}")
    unit_nm = 1.0
    if flags[1] == "0":
        unit_nm = _setting(lines, "Wavelength") / _setting(lines, "Mult", default=1)
    pitch_um = 1e3 * _setting(lines, "Pixel_size")
    surface = HeightMap(
        heights_um_from(numbers, unit_nm / 1e3),
        (pitch_um, pitch_um * _setting(lines, "Aspect", default=1)),
        channel=_HEIGHT_BLOCK.findall(lines[start].text)[0],
    )
    return with_plausible_scale(surface)


def _setting(lines: list[Line], name: str, default: float | None = None) -> float:
    """Return the positive number that ends the line with this name."""
    pattern = re.compile(rf"{name}[\t, ](?:.*[\t, ])?(\d+\.?\d*(?:[eE][-+]?\d+)?)[\t, ]*")
    for line in lines:
        found = pattern.fullmatch(line.text)
        if found and 0 < float(found[1]) < 1e9:
            return float(found[1])
    if default is None:
        raise InputError(f"its header has no usable line {name}")
    return default
