"""Turns the bytes of a text file into text, in the encodings that Windows and Excel save."""

from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import chardet
else:
    chardet = lazy_module("chardet")

# With no other candidates, a lone µ or é cannot be taken for a letter of another code page.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_text(path: Path, most_mib: int) -> str:
    """Read and decode a whole file. One that is larger than the limit is refused unread."""
    size_mib = path.stat().st_size / (1 << 20)
    if size_mib > most_mib:
        raise InputError(
            f"has {size_mib:.1f} MiB, and the limit for this kind of file is {most_mib} MiB"
        )
    return decode_text(path.read_bytes())


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, and drop a byte-order mark.

    This never fails: a byte that is no character becomes U+FFFD. Line endings stay as they are.
    """
    if data.isascii() and b"\0" not in data:  # most files, for which the library need not be loaded
        return data.decode("ascii")
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=max(len(data), 1))
    return data.decode(found["encoding"] or "utf-8-sig", errors="replace")
