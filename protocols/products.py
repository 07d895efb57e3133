"""Products and their limits, as the station stores them and tells them to its clients."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class Limit(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The values that pass, in the feature's own unit. Both ends pass. An end may be left out."""

    min: float | None = None
    max: float | None = None


class Violation(Struct, frozen=True):
    """A limit that a sample does not meet."""

    feature: Annotated[str, Meta(description="The name of a feature, or `score`")]
    value: Annotated[float | None, Meta(description="null if the feature is undefined")]
    min: float | None
    max: float | None


class Product(Struct, frozen=True, kw_only=True):
    """One version of what a line measures and accepts for a product. A version never changes."""

    line: str
    name: str
    version: int  # 1, 2, 3 … for each product of a line
    time: str  # when it was stored: RFC 3339, UTC
    by: str | None  # in the sender's own words
    key: str | None = None  # the name of the sender's key
    reason: str
    limits: dict[str, Limit] = {}  # by feature or `score`
    good: dict[str, Any] | None = None  # what is known of good samples, as in a spec.toml
    recipe: dict[str, Any] | None = None  # its settings; None for whichever the line has
    model: str | None = None  # its digest; None for the file that station.toml gives it, if any
    error_rates: list[str] = []  # what validation implies for the limits on the score, in words
    retired: bool = False  # the line refuses new samples of it


def value_name(typed: str) -> str:
    """The form in which a process value's name is stored: lower case, with single spaces."""
    return " ".join(typed.split()).lower()
