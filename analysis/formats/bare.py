"""Bare numbers, in text or .npy: a grid of heights, or a list of x, y and z on a regular grid."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from surfgrade.analysis.errors import (
    InputError,
    MissingUnit,
    UnfinishedFile,
    UnknownFormat,
    library_errors,
)
from surfgrade.analysis.formats.number_text import read_numbers
from surfgrade.analysis.surfaces import Floats, HeightMap, check_shape
from surfgrade.analysis.surfaces.units import micrometres_per
from surfgrade.analysis.tables.reading import find_separator

_UNIT = r"(nm|[uµμ]m|mm|cm|m|in)\b"
_MOST_LIST_COLUMNS = 12


def read(path: Path, unit_um: float | None) -> HeightMap:
    numbers, header = (_read_npy(path), []) if _is_npy(path) else read_numbers(path)
    stated = _stated_units_um(header)
    x_um, y_um, z_um = (stated.get(axis, unit_um) for axis in "xyz")
    listed = _as_list(numbers, header)
    heights = listed[0] if listed else numbers
    check_shape(heights.shape)
    if z_um is None:
        raise MissingUnit(
            "states no unit for its heights: give one with --unit "
            "(at a station: unit under [inbox])"
        )
    if listed:
        pitch_um = (listed[1][0] * y_um, listed[1][1] * x_um) if y_um and x_um else None
    else:
        pitch_um = _stated_pitch_um(header, heights.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        heights = heights * z_um
    heights[np.isinf(heights)] = np.nan
    return HeightMap(heights, pitch_um)


def _is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"\x93NUMPY"


def _read_npy(path: Path) -> Floats:
    with library_errors(".npy"), path.open("rb") as file:
        if npy.read_magic(file) == (1, 0):
            check_shape(npy.read_array_header_1_0(file)[0])
        else:
            check_shape(npy.read_array_header_2_0(file)[0])
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
    if stored.dtype.kind not in "fiu":
        raise InputError(f"holds {stored.dtype}, not heights")
    is_single = stored.dtype.kind == "f" and stored.itemsize <= 4
    return np.asarray(stored, np.float32 if is_single else np.float64, order="C")


def _stated_units_um(header: list[str]) -> dict[str, float]:
    """From column names such as `x (mm)` or `Z_um`, or from Gwyddion's `Value units: m`."""
    text = re.sub(r"(?i)value units?:|height(?=\s*[(\[_/])", "z ", "\n".join(header))
    found = re.findall(rf"(?i)(?<![a-z])([xyz])[ _]*[ _(\[/]\s*(?:in )?{_UNIT}", text)
    return {axis.lower(): micrometres_per(unit) for axis, unit in found}


def _stated_pitch_um(header: list[str], shape: tuple[int, ...]) -> tuple[float, float] | None:
    """From Gwyddion's `Width: 10 µm` and `Height: 8 µm`."""
    pattern = rf"(?im)^\W*(width|height):\s*(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)\s*{_UNIT}"
    sides_um = {
        name.lower(): float(number.replace(",", ".")) * micrometres_per(unit)
        for name, number, unit in re.findall(pattern, "\n".join(header))
    }
    if len(sides_um) < 2:
        return None
    return sides_um["height"] / shape[0], sides_um["width"] / shape[1]


def _column_order(header: list[str], width: int) -> list[int] | None:
    """The places of x, y and z, if the line above the numbers names them."""
    line = re.sub(r"[(\[].*?[)\]]|^\W+", "", header[-1].lower()) if header else ""
    cells = [cell.strip(' "') for cell in line.split(find_separator([line]))]
    names = [re.split(r"[\W_]", cell)[0].replace("height", "z") for cell in cells if cell]
    if len(names) != width or not all(names.count(axis) == 1 for axis in "xyz"):
        return None
    return [names.index(axis) for axis in "xyz"]


def _as_list(numbers: Floats, header: list[str]) -> tuple[Floats, tuple[float, float]] | None:
    """The heights and pitch if the rows are points, perhaps with further columns; else None."""
    if (width := numbers.shape[1]) < 3:
        raise InputError("has two columns of numbers: a profile, not an areal height map")
    if width > _MOST_LIST_COLUMNS:
        return None
    if (order := _column_order(header, width)) or width == 3:
        return _on_grid(numbers[:, order or [0, 1, 2]])
    with suppress(InputError):
        heights, pitch = _on_grid(numbers[:, :3])
        if len(numbers) > 2 * max(heights.shape):  # a ramp's first columns are regular too
            return heights, pitch
    return None


def _on_grid(points: Floats) -> tuple[Floats, tuple[float, float]]:
    """In any order. Points that are absent are missing."""
    if not (np.abs(points[:, :2]) < 1e30).all():
        raise UnfinishedFile("truncated or damaged: a point lacks its x or y")
    (columns, dx), (rows, dy) = _places(points[:, 0]), _places(points[:, 1])
    check_shape(shape := (int(rows.max()) + 1, int(columns.max()) + 1))
    if shape[0] * shape[1] > 20 * len(points):
        raise _irregular()
    heights, is_given = np.full(shape, np.nan, points.dtype), np.zeros(shape, bool)
    heights[rows, columns], is_given[rows, columns] = points[:, 2], True
    if repeats := len(points) - np.count_nonzero(is_given):
        raise InputError(f"{repeats} of its points repeat the x and y of another")
    return heights, (dy, dx)


def _places(coordinates: Floats) -> tuple[NDArray[np.intp], float]:
    """Each point's step along one axis, and the pitch. Coordinates may be rounded in print."""
    values, which = np.unique(coordinates.astype(np.float64), return_inverse=True)
    if len(values) < 2:
        raise InputError("holds a profile, not an areal height map")
    gaps = np.diff(values)
    if gaps.max() > 1e6 * (typical := np.quantile(gaps, 0.25, method="lower")) or typical < 1e-30:
        raise _irregular()
    steps = np.concatenate([[0], np.cumsum(np.round(gaps / gaps[gaps < 1.6 * typical].mean()))])
    pitch, origin = np.polyfit(steps, values, 1)
    if np.abs(origin + pitch * steps - values).max() > 0.2 * pitch:
        raise _irregular()
    return steps.astype(np.intp)[which], float(pitch)


def _irregular() -> InputError:
    return UnknownFormat("its three columns are not x, y and z on a regular grid")
