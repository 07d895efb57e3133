"""What the tables of a recipe have in common."""

from typing import Annotated

from msgspec import Meta, Struct

Length = Annotated[float, Meta(gt=0, le=1e9)]
Position = Annotated[float, Meta(ge=-1e9, le=1e9)]
FormDegree = Annotated[int, Meta(ge=0, le=6)]


class RecipeTable(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults are left out of digests, so that a new optional key invalidates no model."""


def check_range(key: str, ends: tuple[float, float] | None) -> None:
    """Refuse a range whose ends are in the wrong order."""
    if ends is not None and not ends[0] < ends[1]:
        raise ValueError(f"{key} must be [from, to], with the smaller number first")
