"""Lines of text from a serial port, which arrive split anywhere and with noise between them."""

from collections.abc import Callable
from typing import Generic, TypeVar

_LONGEST_LINE = 1024
T = TypeVar("T")


class LineDecoder(Generic[T]):
    """Collects bytes into lines and parses each. Of an overlong line, only the end is kept."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse = parse
        self._rest = b""

    def feed(self, data: bytes) -> list[T]:
        """Return the lines that these bytes complete. Empty lines are dropped."""
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[-_LONGEST_LINE:]
        texts = (line[-_LONGEST_LINE:].decode("ascii", "replace").strip() for line in lines)
        return [self._parse(text) for text in texts if text]
