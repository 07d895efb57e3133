"""What the tables of station.toml are made of."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(ge=0, le=86400)]
Timeout = Annotated[float, Meta(gt=0, le=86400)]
Text = Annotated[str, Meta(min_length=1, pattern=r"\A[^\x00-\x1f]*\Z")]
Minutes = Annotated[float, Meta(ge=0.01, le=10080)]
Anchor = Callable[[str], str]  # makes a path in the file absolute


class Table(Struct, forbid_unknown_fields=True):
    pass
