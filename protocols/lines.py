"""Lines of text from a serial port, which arrive split anywhere and with noise between them."""

from collections.abc import Callable
from typing import Generic, TypeVar

_LONGEST_LINE = 1024
T = TypeVar("T")


class LineDecoder(Generic[T]):
    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse, self._rest = parse, b""

    def feed(self, data: bytes) -> list[T]:
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[-_LONGEST_LINE:]
        texts = (line[-_LONGEST_LINE:].decode("ascii", "replace").strip() for line in lines)
        return [self._parse(text) for text in texts if text]
