"""What one test photo says about a rig, as plain data. This module loads no numerical library."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    """One aspect of the photo, such as its exposure."""

    topic: str
    found: str
    advice: str | None = None  # what to change; None if all is well


class TrialPhoto(Struct, frozen=True, kw_only=True):
    """A test photo with what was found in it. Places are in the pixels of the decoded photo."""

    width_px: int
    height_px: int
    findings: list[Finding]
    markers: list[list[tuple[float, float]]]  # the x and y of each marker's corners
    url: str  # a small copy, as a data: URL
