"""Turns a path that a user gave into a sample, and has the pipeline measure it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from msgspec import structs

from surfgrade.analysis.batch import LOCAL, Executor
from surfgrade.analysis.errors import naming_file
from surfgrade.analysis.formats import format_of
from surfgrade.analysis.heap.amount import check_dose
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.mat import check_bars
from surfgrade.analysis.photos.photo_sets import holds_photos, mat_for, other_pictures_in, photos_in
from surfgrade.analysis.pipeline import Options, Recipes
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.report.surface_pictures import Pictures, draw_surface
from surfgrade.analysis.sample_input import PhotoSet, SampleInput, SurfaceFile
from surfgrade.api.files import Name, shown

if TYPE_CHECKING:
    from surfgrade.analysis.texture.psd import Psd

_MOST_FILES_DRAWN = 100


class Given(NamedTuple):
    """The settings that a user gave for inputs that do not state them themselves."""

    pitch_um: float | None = None
    unit: str | None = None
    mat: Name | None = None
    bars_mm: tuple[float, float] | None = None  # measured on the printed mat
    dose_g: float | None = None  # the mass of each heap


@dataclass(slots=True)
class Figures:
    """Says which pictures and spectra are made during measuring, and collects them by file."""

    to_draw: frozenset[Path] = frozenset()
    with_spectra: bool = False
    pictures: dict[str, Pictures] = field(default_factory=dict)
    spectra: "dict[str, Psd]" = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Sequence[Path], pictures: bool, spectra: bool = False) -> Self:
        """Ask for the spectra of all these files, and for pictures of the first hundred."""
        to_draw = paths[:_MOST_FILES_DRAWN] if pictures else []
        return cls(frozenset(to_draw), spectra)


@dataclass(frozen=True, slots=True)
class Measurer:
    """The settings of one batch. Its methods may be called from many threads."""

    recipe: Recipe | None
    field_mm: float | None
    given: Given
    executor: Executor = LOCAL
    figures: Figures | None = None

    def __post_init__(self) -> None:
        check_dose(self.given.dose_g)
        if self.given.bars_mm is not None:
            check_bars(self.given.bars_mm)

    def measure(self, path: Path, threads: int) -> list[Measurement]:
        """Measure a surface file or a folder of photos, whole or in fields."""
        with naming_file(path):
            sample, files = self._sample_at(path)
            others = other_pictures_in(path) if isinstance(sample, PhotoSet) else {}
        return [
            structs.replace(each, dropped_photos=others | each.dropped_photos)
            for each in self.measure_input(sample, files, path, threads)
        ]

    def measure_input(
        self, sample: SampleInput, files: Sequence[Path], name: Name, threads: int
    ) -> list[Measurement]:
        """Measure a sample whose settings are known. Results and errors carry `name`."""
        figures = self.figures or Figures()
        options = Options(
            threads=threads,
            field_mm=self.field_mm,
            draw=draw_surface if Path(name) in figures.to_draw else None,
            spectrum=figures.with_spectra,
        )
        with naming_file(name):
            result = self.executor.measure_sample(sample, files, Recipes.only(self.recipe), options)
        file = shown(name)
        if result.pictures:
            figures.pictures[file] = result.pictures
        if result.spectrum:
            figures.spectra[file] = result.spectrum
        return [
            structs.replace(each, file=file, dropped_photos=result.dropped_photos)
            for each in result.measurements
        ]

    def _sample_at(self, path: Path) -> tuple[SampleInput, list[Path]]:
        given = self.given
        if not holds_photos(path):
            format_of(path)  # refuses what is not a surface, before it is sent to a cluster
            return SurfaceFile(pitch_um=given.pitch_um, unit=given.unit, dose_g=given.dose_g), [
                path
            ]
        mat = mat_for(path, given.mat, given.bars_mm)
        return PhotoSet(mat=mat, dose_g=given.dose_g), photos_in(path)
