"""Cuts a large height map into square fields, so that each can be measured and graded."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces.height_map import HeightMap

_MIN_SIDE_PX = 16
_MAX_FIELDS = 10_000


class Field(Struct, frozen=True):
    """Where one field lies in the map that it was cut from."""

    row: int
    column: int
    y_mm: float  # of its centre, from the map's first point
    x_mm: float
    side_mm: float
    count: int  # of the fields in its map


def cut(surface: HeightMap, side_mm: float) -> Iterator[tuple[Field, HeightMap]]:
    """Yield as many whole fields as fit, spread from edge to edge. They may overlap by a tenth."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    side_um = side_mm * 1e3
    if not _MIN_SIDE_PX * max(dy, dx) <= side_um <= 1.01 * min(rows * dy, columns * dx):
        raise InputError(
            f"spans {columns * dx / 1e3:.4g} × {rows * dy / 1e3:.4g} mm, and cannot be cut into "
            f"fields of {side_mm:g} mm with at least {_MIN_SIDE_PX} points a side"
        )
    height = min(rows, round(side_um / dy))
    width = min(columns, round(side_um / dx))
    tops = _first_points(rows, height)
    lefts = _first_points(columns, width)
    count = len(tops) * len(lefts)
    if count > _MAX_FIELDS:
        raise InputError(
            f"would give {count} fields of {side_mm:g} mm, above the limit of {_MAX_FIELDS}"
        )
    for row, top in enumerate(tops):
        for column, left in enumerate(lefts):
            field = Field(
                row=row,
                column=column,
                y_mm=(top + (height - 1) / 2) * dy / 1e3,
                x_mm=(left + (width - 1) / 2) * dx / 1e3,
                side_mm=side_mm,
                count=count,
            )
            heights = surface.heights_um[top : top + height, left : left + width]
            yield field, replace(surface, heights_um=heights)


def _first_points(points: int, side: int) -> list[int]:
    """Return where each field starts along one axis. A single field is centred."""
    count = int(points / side + 0.1)
    if count == 1:
        return [(points - side) // 2]
    return [round(start) for start in np.linspace(0, points - side, count)]
