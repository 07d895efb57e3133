"""The [profile] table of a recipe."""

from typing import Annotated, Literal

from msgspec import Meta

from surfgrade.analysis.recipes.table import FormDegree, Length, Position, RecipeTable, check_range

Axis = Literal["x", "y"]


class ProfileSettings(RecipeTable, frozen=True, kw_only=True):
    """How a profile is levelled, filtered and evaluated. The manual describes each key."""

    form_degree: FormDegree | Literal["none"] = 1
    short_um: Length | None = None  # λs
    long_um: Length | None = None  # λc; without it there is band P alone
    standard: Literal["ISO 21920", "ISO 4287"] = "ISO 21920"
    sections: Annotated[int, Meta(ge=1, le=1000)] | None = None
    crop_um: tuple[Position, Position] | None = None
    along: Axis | None = None  # the direction of the profiles that are taken from a height map
    lines: Annotated[int, Meta(ge=1)] | None = None  # how many of them; by default every line

    def __post_init__(self) -> None:
        if self.short_um and self.long_um and self.short_um >= self.long_um:
            raise ValueError("short_um must be less than long_um")
        check_range("crop_um", self.crop_um)

    @property
    def bands(self) -> tuple[str, ...]:
        """The bands that these settings give."""
        return ("P", "R", "W") if self.long_um else ("P",)
