"""Recipes: how a surface is turned into features. The built-in ones are the TOML files here."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from msgspec import Meta, Struct, field, json, structs

from surfgrade.analysis.documents import digest, load_toml, naming_the_key
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import AREAL_UNITS, UNITS
from surfgrade.analysis.recipes.profile import ProfileSettings
from surfgrade.analysis.recipes.regions import MaskImage, Region, check_region_names
from surfgrade.analysis.recipes.table import FormDegree, Length, Position, RecipeTable, check_range

T = TypeVar("T")

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

MOST_DOSE_G = 1e6

# A recipe's version chooses the method by which the built-in engine makes a surface from photos.
Version = Literal[1, 2]
LATEST_VERSION: Version = 2

# The built-in `powder` recipe of release 0.2.0 assumed a dose. The present recipe measures in the
# same way, so it keeps the old digest, which stored models, tables and samples refer to.
_ASSUMED_DOSE_G = 80.0
_POWDER_DIGEST = "d512d19077010ed9da338c820958482013050920661892e946525bac7259defb"
_POWDER_DIGEST_WITHOUT_DOSE = "232ce9dd2c009cb1bcc8140a4ae8e855b3d20998ded4fb3447636bccf2023c62"

FilterName = Literal["gaussian", "spline", "robust_gaussian"]
Percent = Annotated[float, Meta(ge=0, le=100)]


class Band(RecipeTable, frozen=True):
    """A range of wavelengths. Without cutoffs, it is the levelled surface as it is."""

    short_um: Length | None = None  # low-pass cutoff
    long_um: Length | None = None  # high-pass cutoff
    clip_px: Annotated[int, Meta(ge=0)] = 0

    @property
    def shortest_um(self) -> float:
        """The shorter of its cutoffs, which a surface must resolve. Infinite if it has none."""
        return self.short_um or self.long_um or math.inf


class Texture(RecipeTable, frozen=True):
    """How a height map is levelled, into which bands it is filtered, and what is computed."""

    bands: Annotated[dict[str, Band], Meta(min_length=1, max_length=64)] = field(
        default_factory=lambda: {"P": Band()}
    )
    form_degree: FormDegree = 1
    spike_sigma: Annotated[float, Meta(ge=1, le=1000)] | None = None
    filter: FilterName = "gaussian"
    spline_tension: Annotated[float, Meta(ge=0, le=1)] = 0.0
    lowpass_um: Length | None = None
    parameters: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    pruning_pct: Percent = 5.0  # of Sz; lower hills and shallower dales join their neighbours
    edge_motifs: Literal["kept", "dropped"] = "kept"
    level_from: Literal["mean", "highest"] = "mean"  # the zero of the heights of Smr and Smc
    smr_level_um: Position = 0.0
    smc_pct: Percent = 10.0
    sdc_pct: tuple[Percent, Percent] = (10.0, 90.0)

    def __post_init__(self) -> None:
        _check_bands(self.bands)
        _check_parameters(self.parameter_names)
        check_range("sdc_pct", self.sdc_pct)
        if self.level_from == "highest" and self.smr_level_um > 0:
            raise ValueError("smr_level_um must be negative for a level below the highest point")

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters of each band, in the order in which they are reported."""
        return tuple(self.parameters or UNITS)


def _check_parameters(names: tuple[str, ...]) -> None:
    for name in names:
        if name not in AREAL_UNITS:
            raise ValueError(
                f"{name!r} is not an areal parameter: choose from {', '.join(AREAL_UNITS)}"
            )
        if names.count(name) > 1:
            raise ValueError(f"parameter {name} is named twice")


def _check_bands(bands: dict[str, Band]) -> None:
    if len(set(map(str.casefold, bands))) < len(bands):
        raise ValueError("two band names differ only in their capitals: rename one of them")
    for name, band in bands.items():
        if not re.fullmatch(r"[A-Z][A-Za-z0-9_]*", name):
            raise ValueError(
                f"band name {name!r} must be a capital and then letters or digits, such as Wa or W2"
            )
        if band.short_um and band.long_um and band.short_um >= band.long_um:
            raise ValueError(f"bands.{name}.short_um must be less than its long_um")


class Normals(RecipeTable, frozen=True):
    """How a heap's mesh is prepared before the directions of its triangles are compared."""

    edge_mm: Length | None = None  # of a new grid; without it, the mesh is used as it is
    foot_mm: Length = 2.0  # the heap is what stands this far above the mat


class Heap(RecipeTable, frozen=True):
    """How the bands, lumps, cone and colour of a heap are measured."""

    pitch_mm: Annotated[float, Meta(ge=0.02, le=1)] = 0.125
    dose_g: Annotated[float, Meta(gt=0, le=MOST_DOSE_G)] | None = None
    bands: Annotated[dict[str, Band], Meta(max_length=64)] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_bands(self.bands)


class Recipe(RecipeTable, frozen=True):
    """All the settings that decide a measurement's features. Each field is a table of the file."""

    name: str = ""
    version: Version = 1  # of a stored copy that states none; see `load_recipe` for a file
    texture: Texture | None = None
    normals: Normals | None = None
    heap: Heap | None = None
    profile: ProfileSettings | None = None
    region: Region | None = None  # the part of a height map that is measured
    # Each of these is measured by itself, within `region`.
    regions: Annotated[dict[str, Region], Meta(max_length=64)] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.texture or self.profile or self.normals):
            raise ValueError(
                "a recipe needs a [texture] table, a [profile] table or a [normals] table"
            )
        if self.has_regions and not (self.texture or self.profile):
            raise ValueError("regions need a [texture] or a [profile] table")
        check_region_names(self.regions)
        if self.heap and not (self.normals and self.normals.edge_mm):
            raise ValueError("a [heap] table needs normals.edge_mm")

    @property
    def digest(self) -> str:
        """A checksum of the settings. It does not depend on the recipe's name."""
        return common_digest(digest(structs.replace(self, name="")))

    def at_version(self, version: Version) -> "Recipe":
        """The same settings, with another method for photos."""
        return structs.replace(self, version=version)

    @property
    def base_digest(self) -> str:
        """The digest at version 1.

        The version changes only what the built-in engine makes. So the measurement of any other
        surface has this digest, and stays comparable with all earlier ones.
        """
        return self.at_version(1).digest

    def version_with_digest(self, recipe_digest: str | None) -> "Recipe | None":
        """These settings at the version that a measurement cites, or None if it cites others."""
        versions = map(self.at_version, get_args(Version))
        return next((each for each in versions if each.digest == recipe_digest), None)

    @property
    def has_regions(self) -> bool:
        """Whether only parts of a height map are measured."""
        return bool(self.region or self.regions)

    @property
    def series(self) -> ProfileSettings | None:
        """The settings for the profiles that are taken from a height map, if any are.

        Beside a [texture] table, they are taken only if `along` or `lines` asks for them.
        """
        if self.profile and (self.profile.along or self.profile.lines or not self.texture):
            return self.profile
        return None

    @property
    def measures_profiles(self) -> bool:
        """Whether a profile file can be measured. The `raw` recipe needs no table for that."""
        return bool(self.profile) or (self.name == "raw" and self == load_recipe("raw"))

    def profile_settings(self) -> ProfileSettings:
        """Return the settings for a profile, or raise `InputError` if the recipe has none."""
        if not self.measures_profiles:
            raise InputError(
                f"holds a profile, and recipe {self.name} has no [profile] table: "
                "add one, or use the recipe named profile"
            )
        return self.profile or ProfileSettings()

    @property
    def stated_dose_g(self) -> float | None:
        """The dose that a user wrote. The dose in an old model's copy of `powder` is ignored."""
        if not self.heap or (self.name == "powder" and self.base_digest == _POWDER_DIGEST):
            return None
        return self.heap.dose_g

    @property
    def nominal_dose_g(self) -> float | None:
        """The dose from which release 0.2.0 computed the density."""
        if self.base_digest == _POWDER_DIGEST:
            return _ASSUMED_DOSE_G
        return self.heap.dose_g if self.heap else None

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle a recipe as JSON, so that its default values stay out of its digest."""
        return _decoded, (json.encode(self),)


def common_digest(recipe_digest: str) -> str:
    """Give `powder` the same digest with and without the dose that it once assumed."""
    return _POWDER_DIGEST if recipe_digest == _POWDER_DIGEST_WITHOUT_DOSE else recipe_digest


def _decoded(text: bytes) -> Recipe:
    return json.decode(text, type=Recipe)


def checked(table: object, kind: type[T]) -> T:
    """Check a table that was built in code, and return it as its TOML text would be read."""
    with naming_the_key("JSON"):
        return json.decode(json.encode(table, enc_hook=_plain), type=kind)


def _plain(value: Any) -> object:
    """A path as text, and NumPy's numbers and arrays as Python's."""
    if isinstance(value, PathLike):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"a recipe cannot hold a {type(value).__name__}")


def recipe_from(given: str | PathLike[str] | Recipe) -> Recipe:
    """Load a recipe by its name or file, or check one that was built in code."""
    if not isinstance(given, Recipe):
        return load_recipe(given)
    recipe = _with_images(checked(given, Recipe), Path())
    if recipe.name:  # so it may be an old model's copy, which must keep its version
        return recipe
    return structs.replace(_at_latest_version(recipe), name="unnamed")


def _at_latest_version(recipe: Recipe) -> Recipe:
    """A recipe that cannot measure photos has only one version."""
    return recipe.at_version(LATEST_VERSION if recipe.normals else 1)


class _StatedVersion(Struct):
    version: int | None = None


def mask_files(path: Path) -> list[Path]:
    """List the mask images that a recipe's file names."""
    recipe = load_toml(path, Recipe)
    regions = filter(None, [recipe.region, *recipe.regions.values()])
    shapes = (shape for region in regions for shape in region.include + region.exclude)
    images = (shape for shape in shapes if isinstance(shape, MaskImage))
    return [path.parent / image.file for image in images if image.file]


def _with_images(recipe: Recipe, folder: Path) -> Recipe:
    if not recipe.has_regions:
        return recipe
    return structs.replace(
        recipe,
        region=recipe.region and recipe.region.with_images(folder),
        regions={name: region.with_images(folder) for name, region in recipe.regions.items()},
    )


def load_recipe(name_or_path: str | PathLike[str]) -> Recipe:
    """Read a built-in recipe by its name, or a TOML file with the mask images that it names.

    A file that states no version has the latest one.
    """
    path = BUILT_IN.get(str(name_or_path), Path(name_or_path))
    if not path.exists():
        raise InputError(f"no recipe {path}: give a TOML file or one of {', '.join(BUILT_IN)}")
    recipe = _with_images(load_toml(path, Recipe), path.parent)
    recipe = structs.replace(recipe, name=recipe.name or path.stem)
    if not recipe.normals or load_toml(path, _StatedVersion).version is None:
        recipe = _at_latest_version(recipe)
    if recipe.heap and recipe.heap.dose_g != recipe.stated_dose_g:
        # A user's own powder.toml with 80 g must not be mistaken for the old built-in recipe.
        return structs.replace(recipe, name="powder.toml")
    return recipe
