"""What the pipeline is given besides the sample, and what it returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from msgspec import Struct

from surfgrade.analysis.cores import cores
from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.pipeline.engines import Engine
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.analysis.surfaces import Mesh, Profile, SurfaceOrProfile

if TYPE_CHECKING:
    from surfgrade.analysis.texture.bands import Bands
    from surfgrade.analysis.texture.psd import Psd


class Recipes(Struct, frozen=True, kw_only=True):
    """The recipe for each kind of surface, as a file's kind is known only once it has been read."""

    height_map: Recipe | None = None  # by default `coating`
    heap: Recipe | None = None  # for a mesh or photos; by default `powder`
    profile: Recipe | None = None  # by default `profile`

    @classmethod
    def only(cls, recipe: Recipe | None) -> Self:
        """Use this recipe whatever the sample is, or the defaults if it is None."""
        return cls(height_map=recipe, heap=recipe, profile=recipe)

    def for_height_map(self) -> Recipe:
        return self.height_map or load_recipe("coating")

    def for_heap(self) -> Recipe:
        return self.heap or load_recipe("powder")

    def for_surface(self, surface: SurfaceOrProfile) -> Recipe:
        if isinstance(surface, Profile):
            return self.profile or load_recipe("profile")
        return self.for_heap() if isinstance(surface, Mesh) else self.for_height_map()


class Draw(Protocol):
    """Makes pictures of a surface. It may reuse the bands and the spectrum, if they are given."""

    def __call__(
        self,
        surface: SurfaceOrProfile,
        recipe: Recipe,
        features: Features,
        bands: "Bands | None" = None,
        spectrum: "Psd | None" = None,
    ) -> object: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """How the work is done, and what else is made while the surface is in memory."""

    threads: int = field(default_factory=cores)
    engine: Engine | None = None  # the engine that the photos name; the built-in one needs none
    keep_surface: bool = False  # return the surface that was made from photos, as a file's content
    field_mm: float | None = None  # cut a height map into square fields, and measure each
    draw: Draw | None = None  # such as report.surface_pictures.draw_surface
    spectrum: bool = False


class MadeSurface(NamedTuple):
    """The surface that was made from photos, as a file that a station can archive."""

    name: str
    content: bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """All that was found out about one sample."""

    measurements: list[Measurement]  # one, unless `Options.field_mm` cut the map into fields
    is_heap: bool = False  # whether `Recipes.heap` was used
    stitch_fields: list[MeasuredField] = field(default_factory=list)
    dropped_photos: dict[str, str] = field(default_factory=dict)  # by name, each with its fault
    made_surface: MadeSurface | None = None
    pictures: Any = None  # what `Options.draw` returned
    spectrum: "Psd | None" = None

    @property
    def measurement(self) -> Measurement:
        """The measurement of a sample that was not cut into fields."""
        (only,) = self.measurements
        return only
