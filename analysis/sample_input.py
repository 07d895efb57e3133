"""What a sample's files are, and the settings that it was taken under.

A station stores this with each sample as JSON, so a later change to its configuration never changes
what an old sample means. The key `kind` tells the types apart. This module loads no numerical
library.
"""

from msgspec import Struct

from surfgrade.analysis.photos.mat import Mat

BUILT_IN_ENGINE = "builtin"


class _Input(Struct, frozen=True, kw_only=True, tag_field="kind"):
    pass


class SurfaceFile(_Input, frozen=True, kw_only=True, tag="surface"):
    """One file with a height map or a mesh. The settings fill in what the file does not state."""

    pitch_um: float | None = None
    unit: str | None = None
    dose_g: float | None = None  # the mass of a heap, if it was stated


class StitchFields(_Input, frozen=True, kw_only=True, tag="stitch"):
    """The overlapping fields of one stitch, and perhaps the instrument's own stitched map."""

    fields: int  # how many there must be
    pitch_um: float | None = None


class PhotoSet(_Input, frozen=True, kw_only=True, tag="photos"):
    """Photos of one heap on a turntable."""

    mat: Mat | None = None  # None if no mat was described, so that the photos have no scale
    engine: str = BUILT_IN_ENGINE
    dose_g: float | None = None  # the mass of the heap, if it was stated


SampleInput = SurfaceFile | StitchFields | PhotoSet
