"""The [region] and [regions] tables of a recipe, and the shapes that they are made of.

Positions are in µm from the first point of the map. x runs along a row, and y from row to row.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta, structs

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.recipes.table import Length, Position, RecipeTable, check_range

_MOST_IMAGE_BYTES = 512 << 10  # a recipe travels to the workers with every sample
_RESERVED_NAMES = ("normals", "heap", "defects", "gloss", "uncertainty")


class _Shape(RecipeTable, frozen=True, tag_field="shape"):
    pass


class Rectangle(_Shape, frozen=True, tag="rectangle"):
    """The points between two values of x and two values of y. Without a range, an axis is whole."""

    x_um: tuple[Position, Position] | None = None
    y_um: tuple[Position, Position] | None = None

    def __post_init__(self) -> None:
        check_range("x_um", self.x_um)
        check_range("y_um", self.y_um)


class Circle(_Shape, frozen=True, tag="circle"):
    """The points within a radius of a centre."""

    x_um: Position
    y_um: Position
    radius_um: Length


class Polygon(_Shape, frozen=True, tag="polygon"):
    """The points inside a closed line through these corners, each given as (x, y)."""

    points_um: Annotated[tuple[tuple[Position, Position], ...], Meta(min_length=3, max_length=1000)]


class Margin(_Shape, frozen=True, tag="margin"):
    """The points that lie less than this distance from an edge of the map."""

    width_um: Length


class HeightRange(_Shape, frozen=True, tag="heights"):
    """The points between two heights. If `levelled`, heights count from the map's mean plane."""

    min_um: Position | None = None
    max_um: Position | None = None
    levelled: bool = False

    def __post_init__(self) -> None:
        if self.min_um is None and self.max_um is None:
            raise ValueError("a range of heights needs min_um, max_um or both")
        if self.min_um is not None and self.max_um is not None and self.min_um > self.max_um:
            raise ValueError("min_um must not be above max_um")


class MaskImage(_Shape, frozen=True, tag="image"):
    """The light pixels of a picture that has one pixel for each point of the map.

    A loaded recipe holds the picture's `content` in place of its name. So the picture is part of
    the digest, and reaches models and workers.
    """

    file: str = ""
    content: bytes | None = None

    def __post_init__(self) -> None:
        if not self.file and not self.content:
            raise ValueError("a mask image needs its file")

    def loaded(self, folder: Path) -> "MaskImage":
        """Return the shape with the picture's content. A relative name starts at `folder`."""
        if self.content:
            return self
        path = folder / self.file
        with naming_file(path):
            if not 0 < path.stat().st_size <= _MOST_IMAGE_BYTES:
                raise InputError(
                    f"a mask image must not be empty or above {_MOST_IMAGE_BYTES >> 10} KiB: "
                    "save it as a black and white PNG"
                )
            return MaskImage(content=path.read_bytes())


Shape = Rectangle | Circle | Polygon | Margin | HeightRange | MaskImage
Shapes = Annotated[tuple[Shape, ...], Meta(max_length=256)]


class Region(RecipeTable, frozen=True, kw_only=True):
    """The points within `x_um` and `y_um` that lie in any included shape and in no excluded one.

    Without `include`, every point is included.
    """

    x_um: tuple[Position, Position] | None = None
    y_um: tuple[Position, Position] | None = None
    include: Shapes = ()
    exclude: Shapes = ()

    def __post_init__(self) -> None:
        check_range("x_um", self.x_um)
        check_range("y_um", self.y_um)

    def with_images(self, folder: Path) -> Self:
        """Return the region with the content of its mask images."""

        def loaded(shapes: Shapes) -> Shapes:
            return tuple(s.loaded(folder) if isinstance(s, MaskImage) else s for s in shapes)

        return structs.replace(self, include=loaded(self.include), exclude=loaded(self.exclude))


def is_region_name(name: str) -> bool:
    """Whether this can stand before a band in a feature's name, as in `left.WB.Sq`."""
    return bool(re.fullmatch(r"[a-z][a-z0-9_]*", name)) and name not in _RESERVED_NAMES


def check_region_names(names: Iterable[str]) -> None:
    """Refuse a name that could be mistaken for a band or for another group of features."""
    for name in names:
        if not is_region_name(name):
            raise ValueError(
                f"region name {name!r} must be small letters and digits, such as left or pad_2, "
                f"and none of {', '.join(_RESERVED_NAMES)}"
            )
