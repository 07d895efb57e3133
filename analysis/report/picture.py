"""A picture with what its caption needs, as reports and the dashboard take it."""

import base64
import io
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

if TYPE_CHECKING:
    from PIL.Image import Image


class Lump(Struct, frozen=True):
    """A lump to mark on a picture. Its place is measured from the top left corner."""

    x_mm: float
    y_mm: float
    diameter_mm: float


class Picture(Struct, frozen=True):
    """A picture of a sample, with the facts that its caption and scale need."""

    name: str
    caption: str
    url: Annotated[str, Meta(description="A data: URL")]
    size_mm: Annotated[tuple[float, float] | None, Meta(description="y and x")] = None
    range_um: Annotated[tuple[float, float] | None, Meta(description="Of its colours")] = None
    lumps: list[Lump] | None = None


class Solid(Struct, frozen=True, kw_only=True):
    """A coarse grid of heights, for a view that can be turned. Its first row is the far one."""

    columns: int
    size_mm: Annotated[tuple[float, float], Meta(description="y and x")]
    height_mm: Annotated[float, Meta(description="From level 1 to level 65535")]
    is_heap: bool
    levels: Annotated[bytes, Meta(description="Little-endian 16-bit numbers; 0 is not measured")]


def jpeg_url(image: "Image", quality: int = 80) -> str:
    """Return the image as a JPEG within a URL."""
    content = io.BytesIO()
    image.convert("RGB").save(content, "jpeg", quality=quality)
    return data_url("image/jpeg", content.getvalue())


def data_url(kind: str, content: bytes) -> str:
    """Return a URL that holds the content itself. `kind` is its media type."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def number(value: float | None, digits: int = 4) -> str:
    """Format a value with so many significant digits, or as a dash if it is undefined."""
    if value is None:
        return "–"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:g}"
