"""Which points of a height map lie in a shape or in a region."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.recipes.regions import (
    Circle,
    HeightRange,
    Margin,
    MaskImage,
    Polygon,
    Rectangle,
    Region,
    Shape,
)
from surfgrade.analysis.surfaces.arrays import Mask, indices_between
from surfgrade.analysis.surfaces.height_map import HeightMap

_ROUNDING = 1e-9
_HALF_BRIGHT = 128


def selected(
    surface: HeightMap, include: Iterable[Shape | Mask], exclude: Iterable[Shape | Mask]
) -> Mask:
    """The points in any included shape, or all if there is none, less those in an excluded one."""
    include = list(include)
    inside = np.full(surface.heights_um.shape, not include)
    for shape in include:
        inside |= points_in(surface, shape)
    for shape in exclude:
        inside &= ~points_in(surface, shape)
    return inside


def region_masks(surface: HeightMap, recipe: Recipe) -> Iterator[tuple[str, Mask]]:
    """Yield each region's name and points. If the recipe names none, the one name is empty."""
    common = _points_in_region(surface, recipe.region or Region())
    if not recipe.regions:
        yield "", common
    for name, region in recipe.regions.items():
        yield name, common & _points_in_region(surface, region)


def cut_out(surface: HeightMap, inside: Mask) -> HeightMap:
    """Crop a map to a region, and mark the other points of that rectangle as missing."""
    rows = np.flatnonzero(inside.any(axis=1))
    columns = np.flatnonzero(inside.any(axis=0))
    if not len(rows):
        raise InputError("no point of the map lies in the region")
    if len(rows) < 2 or len(columns) < 2:
        raise InputError("less than 2 × 2 points of the map lie in the region")
    box = (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    heights_um = np.where(inside[box], surface.heights_um[box], np.nan)
    return replace(surface, heights_um=heights_um, stage_um=None)


def points_in(surface: HeightMap, shape: Shape | Mask) -> Mask:
    """Return True for each point in the shape. A point on its outline is inside."""
    match shape:
        case Rectangle():
            inside = np.zeros(surface.heights_um.shape, bool)
            inside[box_of(surface, shape)] = True
            return inside
        case Circle():
            return _in_circle(surface, shape)
        case Polygon():
            return _in_polygon(surface, shape)
        case Margin():
            y_um, x_um = _positions_um(surface)
            width_um = shape.width_um
            inner = (
                indices_between((width_um, axis_um[-1] - width_um), axis_um[1], len(axis_um))
                for axis_um in (y_um, x_um)
            )
            inside = np.ones(surface.heights_um.shape, bool)
            inside[tuple(inner)] = False
            return inside
        case HeightRange():
            heights_um = (surface.level() if shape.levelled else surface).heights_um
            low = -np.inf if shape.min_um is None else shape.min_um
            high = np.inf if shape.max_um is None else shape.max_um
            return (heights_um >= low) & (heights_um <= high)
        case MaskImage():
            return _light_pixels(surface, shape.loaded(Path()))
    if shape.dtype != bool:
        raise InputError(f"a mask must be an array of True and False, not of {shape.dtype}")
    _check_size("mask", shape.shape, surface)
    return shape


def box_of(surface: HeightMap, rectangle: Rectangle) -> tuple[slice, slice]:
    """The rows and the columns that lie in a rectangle."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    return indices_between(rectangle.y_um, dy, rows), indices_between(rectangle.x_um, dx, columns)


def _points_in_region(surface: HeightMap, region: Region) -> Mask:
    within = points_in(surface, Rectangle(region.x_um, region.y_um))
    return within & selected(surface, region.include, region.exclude)


def _positions_um(surface: HeightMap) -> tuple[np.ndarray, np.ndarray]:
    """The y of each row, and the x of each column."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    return np.arange(rows) * dy, np.arange(columns) * dx


def _in_circle(surface: HeightMap, circle: Circle) -> Mask:
    y_um, x_um = _positions_um(surface)
    room = circle.radius_um**2 * (1 + _ROUNDING) - (y_um - circle.y_um) ** 2
    return np.asarray((x_um - circle.x_um) ** 2 <= room[:, None])


def _in_polygon(surface: HeightMap, polygon: Polygon) -> Mask:
    """A point is inside if an odd number of edges cross its row to the left of it."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    corners = np.round(np.array(polygon.points_um) / (dx, dy), 6)
    crossings = np.zeros((rows, columns + 1), bool)
    on_outline = np.zeros((rows, columns), bool)
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        (x0, y0), (x1, y1) = sorted([start, end], key=lambda corner: (corner[1], corner[0]))
        met = indices_between((y0, y1), 1, rows)
        if y0 == y1:
            on_outline[met, indices_between((x0, x1), 1, columns)] = True
            continue
        y = np.arange(met.start, met.stop)
        x = np.round(x0 + (y - y0) * (x1 - x0) / (y1 - y0), 6)
        hits = (x % 1 == 0) & (x >= 0) & (x < columns)
        on_outline[y[hits], x[hits].astype(int)] = True
        counted = y < y1  # so that a corner on a row counts once
        crossings[y[counted], np.clip(np.ceil(x[counted]), 0, columns).astype(int)] ^= True
    return np.asarray(np.logical_xor.accumulate(crossings, axis=1)[:, :-1] | on_outline)


def _light_pixels(surface: HeightMap, image: MaskImage) -> Mask:
    """Programs save a mask as 0 and 255, as 0 and 1, or in 16 bits. Transparent counts as dark."""
    try:
        with Image.open(io.BytesIO(image.content or b""), formats=["PNG", "TIFF", "BMP"]) as file:
            _check_size("mask image", (file.height, file.width), surface)
            if file.mode.startswith(("I", "F")):
                values = np.asarray(file)
                return np.asarray(values > values.max() / 2)
            grey, opacity = (
                np.asarray(each) for each in file.convert("RGBA").convert("LA").split()
            )
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError("the mask image is not a whole PNG, TIFF or BMP file") from error
    least = 1 if grey.max() == 1 else _HALF_BRIGHT
    return np.asarray((grey >= least) & (opacity >= _HALF_BRIGHT))


def _check_size(name: str, shape: tuple[int, ...], surface: HeightMap) -> None:
    if shape != surface.heights_um.shape:
        rows, columns = surface.heights_um.shape
        raise InputError(
            f"has {rows} × {columns} points (rows × columns), "
            f"and the {name} has {' × '.join(map(str, shape))}"
        )
