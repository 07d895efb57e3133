"""The types of which the tables in station.toml are made."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(ge=0, le=86400)]
Timeout = Annotated[float, Meta(gt=0, le=86400)]
Text = Annotated[str, Meta(min_length=1, pattern=r"\A[^\x00-\x1f]*\Z")]
Minutes = Annotated[float, Meta(ge=0.01, le=10080)]
Command = Annotated[list[str], Meta(min_length=1)]  # a program and its arguments
Anchor = Callable[[str], str]  # makes a path in the file absolute


class Table(Struct, forbid_unknown_fields=True):
    """A table in station.toml. A key that it does not know is an error."""


class SettingError(ValueError):
    """A setting is wrong. `key` is its dotted path within the table that was being checked."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key = key
        self.problem = problem

    def within(self, table: str) -> "SettingError":
        """The same error, as seen from outside that table."""
        return SettingError(f"{table}.{self.key}" if self.key else table, self.problem)
