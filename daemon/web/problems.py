"""How the dashboard refuses a request."""

from collections.abc import Mapping

from msgspec import Struct


class Refusal(Struct, frozen=True):
    """The body of every error response."""

    reason: str


class Problem(Exception):
    """Raise this to answer with an HTTP status and a reason for the user."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.headers = dict(headers or {})
