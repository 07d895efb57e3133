"""One input, from its name to its measurements, wherever the work is done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from surfgrade.analysis.batch import LOCAL, Executor
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.formats import format_of
from surfgrade.analysis.measurement import (
    Measurement,
    measure_bands,
    measure_fields,
    measure_reconstruction,
    measure_surface,
)
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import Mat, load_mat
from surfgrade.analysis.photos.photo_sets import holds_photos, mat_file_in, photos_in
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.api.files import Name, height_map, read, shown
from surfgrade.api.photos import reconstruct

if TYPE_CHECKING:
    from surfgrade.analysis.report.drawing import Drawings
    from surfgrade.analysis.report.picture import Picture
    from surfgrade.analysis.texture.bands import Bands
    from surfgrade.analysis.texture.psd import Psd

_MOST_FILES_DRAWN = 100
_drawing = Lock()  # matplotlib has one parser for the labels of all figures


class Given(NamedTuple):
    """What the user says of inputs that do not say it themselves."""

    pitch_um: float | None
    unit: str | None
    mat: Name | None


class Pictures(NamedTuple):
    drawings: "Drawings | None" = None  # of a height map
    relief: "Picture | None" = None  # of a heap


@dataclass(slots=True)
class Figures:
    """Orders what else is made of each surface while it is in memory, and holds it by file."""

    to_draw: frozenset[Path] = frozenset()
    with_spectra: bool = False
    pictures: dict[str, Pictures] = field(default_factory=dict)
    spectra: "dict[str, Psd]" = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Sequence[Path], pictures: bool, spectra: bool = False) -> "Figures":
        return cls(frozenset(paths[: _MOST_FILES_DRAWN * pictures]), spectra)


class _Found(NamedTuple):
    measurements: list[Measurement]
    pictures: Pictures | None = None
    psd: "Psd | None" = None


@dataclass(frozen=True, slots=True)
class Measurer:
    recipe: Recipe | None
    field_mm: float | None
    given: Given
    executor: Executor = LOCAL
    figures: Figures | None = None

    def measure(self, path: Path, threads: int) -> list[Measurement]:
        figures, given, name = self.figures or Figures(), self.given, shown(path)
        with blaming(path):
            if not holds_photos(path):
                work = partial(_measure_file, self.recipe, self.field_mm, given._replace(mat=None))
                work = partial(work, path in figures.to_draw, figures.with_spectra)
                found = self.executor.run(work, path, threads, _surface_file)
            elif self.field_mm is None:
                mat = given.mat or mat_file_in(path)
                layout = load_mat(Path(mat)) if mat else None
                work = partial(_measure_photos, self.recipe, layout, path in figures.to_draw)
                found = self.executor.run(work, path, threads, photos_in)
            else:
                raise InputError("holds photos of a heap, which is not cut into fields")
        if found.pictures:
            figures.pictures[name] = found.pictures
        if found.psd:
            figures.spectra[name] = found.psd
        return [structs.replace(each, file=name) for each in found.measurements]


def recipe_for(surface: Surface, recipe: Recipe | None) -> Recipe:
    return recipe or load_recipe("powder" if isinstance(surface, Mesh) else "coating")


def drawn(
    surface: Surface,
    recipe: Recipe,
    features: Features,
    bands: "Bands | None" = None,
    psd: "Psd | None" = None,
) -> Pictures:
    if isinstance(surface, HeightMap) and recipe.texture:
        with _drawing:
            from surfgrade.analysis.report.drawing import draw

            return Pictures(draw(surface, recipe.texture, bands, psd))
    if "heap.lump_count" in features:
        from surfgrade.analysis.report.relief import relief

        return Pictures(relief=relief(surface, recipe))
    return Pictures()


def _surface_file(path: Path) -> list[Path]:
    format_of(path)  # what is no surface is refused before it travels
    return [path]


def _measure_photos(
    recipe: Recipe | None, mat: Mat | None, with_pictures: bool, path: Path, threads: int
) -> _Found:
    made, recipe = reconstruct(path, mat=mat, threads=threads), recipe or load_recipe("powder")
    measured = measure_reconstruction(made, recipe, threads)
    if not with_pictures:
        return _Found([measured])
    as_heap = structs.replace(recipe, texture=None)
    return _Found([measured], drawn(made.surface, as_heap, measured.features))


def _measure_file(
    recipe: Recipe | None,
    field_mm: float | None,
    given: Given,
    with_pictures: bool,
    with_psd: bool,
    path: Path,
    threads: int,
) -> _Found:
    surface = read(path, pitch_um=given.pitch_um, unit=given.unit)
    recipe = recipe_for(surface, recipe)
    texture, bands, psd = recipe.texture, None, None
    if field_mm is not None:
        measured = measure_fields(height_map(surface), recipe, field_mm, threads)
    elif with_pictures and isinstance(surface, HeightMap) and texture:
        from surfgrade.analysis.texture.bands import Bands

        bands = Bands(surface, texture, for_reuse=True)
        measured = [measure_bands(surface, bands, recipe, threads)]
    else:
        measured = [measure_surface(surface, recipe, threads)]
    if with_psd and isinstance(surface, HeightMap) and texture:
        from surfgrade.analysis.texture.psd import radial_psd

        psd = radial_psd(surface, texture)
    pictures = drawn(surface, recipe, measured[0].features, bands, psd) if with_pictures else None
    return _Found(measured, pictures, psd)
