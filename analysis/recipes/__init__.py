"""Recipes: how a surface is turned into features. The built-in ones are the TOML files here."""

import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, json, structs

from surfgrade.analysis.documents import digest, load_toml
from surfgrade.analysis.errors import InputError

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

MOST_DOSE_G = 1e6

# The built-in `powder` recipe of release 0.2.0 assumed a dose. It measured as today's does, so
# today's keeps its digest, which stored models, tables and samples refer to.
_ASSUMED_DOSE_G = 80.0
_POWDER_DIGEST = "d512d19077010ed9da338c820958482013050920661892e946525bac7259defb"
_POWDER_DIGEST_WITHOUT_DOSE = "232ce9dd2c009cb1bcc8140a4ae8e855b3d20998ded4fb3447636bccf2023c62"

Length = Annotated[float, Meta(gt=0, le=1e9)]
FilterName = Literal["gaussian", "spline", "robust_gaussian"]


class _Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults are left out of digests, so that a new optional key invalidates no model."""


class Band(_Table, frozen=True):
    short_um: Length | None = None  # low-pass cutoff
    long_um: Length | None = None  # high-pass cutoff
    clip_px: Annotated[int, Meta(ge=0)] = 0


class Texture(_Table, frozen=True):
    bands: Annotated[dict[str, Band], Meta(min_length=1, max_length=64)]
    form_degree: Annotated[int, Meta(ge=0, le=6)] = 1
    spike_sigma: Annotated[float, Meta(ge=1, le=1000)] | None = None
    filter: FilterName = "gaussian"
    spline_tension: Annotated[float, Meta(ge=0, le=1)] = 0.0
    lowpass_um: Length | None = None

    def __post_init__(self) -> None:
        _check_bands(self.bands)


def _check_bands(bands: dict[str, Band]) -> None:
    for name, band in bands.items():
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
            raise ValueError(f"band name {name!r} must be capitals and digits, such as W2")
        if band.short_um and band.long_um and band.short_um >= band.long_um:
            raise ValueError(f"bands.{name}.short_um must be less than its long_um")


class Normals(_Table, frozen=True):
    edge_mm: Length | None = None  # without it, a mesh is taken as it is
    foot_mm: Length = 2.0


class Heap(_Table, frozen=True):
    pitch_mm: Annotated[float, Meta(ge=0.02, le=1)] = 0.125
    dose_g: Annotated[float, Meta(gt=0, le=MOST_DOSE_G)] | None = None
    bands: Annotated[dict[str, Band], Meta(max_length=64)] = {}

    def __post_init__(self) -> None:
        _check_bands(self.bands)


class Recipe(_Table, frozen=True):
    name: str = ""
    texture: Texture | None = None
    normals: Normals | None = None
    heap: Heap | None = None

    def __post_init__(self) -> None:
        if not self.texture and not self.normals:
            raise ValueError("a recipe needs a [texture] table, a [normals] table or both")
        if self.heap and not (self.normals and self.normals.edge_mm):
            raise ValueError("a [heap] table needs normals.edge_mm")

    @property
    def digest(self) -> str:
        """Equal for recipes that measure alike, whatever they are called."""
        return common_digest(digest(structs.replace(self, name="")))

    @property
    def stated_dose_g(self) -> float | None:
        """The dose that a user wrote, and never the one in an old model's copy of `powder`."""
        if not self.heap or (self.name == "powder" and self.digest == _POWDER_DIGEST):
            return None
        return self.heap.dose_g

    @property
    def nominal_dose_g(self) -> float | None:
        """The dose from which release 0.2.0 computed the density."""
        if self.digest == _POWDER_DIGEST:
            return _ASSUMED_DOSE_G
        return self.heap.dose_g if self.heap else None

    def __reduce__(self) -> tuple[object, ...]:
        """To another process as JSON. Copied field by field, defaults would enter the digest."""
        return _decoded, (json.encode(self),)


def common_digest(recipe_digest: str) -> str:
    """The one digest for the `powder` recipe, with or without the dose that it once assumed."""
    return _POWDER_DIGEST if recipe_digest == _POWDER_DIGEST_WITHOUT_DOSE else recipe_digest


def _decoded(text: bytes) -> Recipe:
    return json.decode(text, type=Recipe)


def load_recipe(name_or_path: str | PathLike[str]) -> Recipe:
    path = BUILT_IN.get(str(name_or_path), Path(name_or_path))
    if not path.exists():
        raise InputError(f"no recipe {path}: give a TOML file or one of {', '.join(BUILT_IN)}")
    recipe = load_toml(path, Recipe)
    recipe = structs.replace(recipe, name=recipe.name or path.stem)
    if recipe.heap and recipe.heap.dose_g != recipe.stated_dose_g:
        # A user's own powder.toml with 80 g must not be mistaken for the old built-in recipe.
        return structs.replace(recipe, name="powder.toml")
    return recipe
