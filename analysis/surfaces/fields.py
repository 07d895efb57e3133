"""A large map cut into square fields, so that each can be measured and graded as one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.surfaces import HeightMap

_LEAST_SIDE_PX = 16
_MOST_FIELDS = 10_000


class Field(Struct, frozen=True):
    row: int
    column: int
    y_mm: float  # of its centre, from the map's first point
    x_mm: float
    side_mm: float
    count: int  # of the fields in its map


def cut(surface: HeightMap, side_mm: float) -> Iterator[tuple[Field, HeightMap]]:
    """As many whole fields as fit, spread from edge to edge. They may overlap by a tenth."""
    (dy, dx), (rows, columns) = surface.known_pitch_um(), surface.heights_um.shape
    if not _LEAST_SIDE_PX * max(dy, dx) <= side_mm * 1e3 <= 1.01 * min(rows * dy, columns * dx):
        raise InputError(
            f"spans {columns * dx / 1e3:.4g} × {rows * dy / 1e3:.4g} mm, and cannot be cut into "
            f"fields of {side_mm:g} mm with at least {_LEAST_SIDE_PX} points a side"
        )
    height, width = min(rows, round(side_mm * 1e3 / dy)), min(columns, round(side_mm * 1e3 / dx))
    tops, lefts = _starts(rows, height), _starts(columns, width)
    if len(tops) * len(lefts) > _MOST_FIELDS:
        raise InputError(f"fields of {side_mm:g} mm would number over the limit of {_MOST_FIELDS}")
    for row, top in enumerate(tops):
        for column, left in enumerate(lefts):
            y_mm, x_mm = (top + (height - 1) / 2) * dy / 1e3, (left + (width - 1) / 2) * dx / 1e3
            heights = surface.heights_um[top : top + height, left : left + width]
            field = Field(row, column, y_mm, x_mm, side_mm, len(tops) * len(lefts))
            yield field, replace(surface, heights_um=heights)


def _starts(points: int, side: int) -> list[int]:
    count = int(points / side + 0.1)
    if count == 1:
        return [(points - side) // 2]
    return [round(start) for start in np.linspace(0, points - side, count)]
