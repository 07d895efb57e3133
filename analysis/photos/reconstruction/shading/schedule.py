"""The order in which heights and lighting are improved, from a coarse grid to the finest."""

from dataclasses import dataclass

import cv2
import numpy as np

from surfgrade.analysis.photos.reconstruction.completing import completed
from surfgrade.analysis.photos.reconstruction.fitting import match_coarsely
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.locating import RoughHeap
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, doubled, typical
from surfgrade.analysis.photos.reconstruction.shading.height_step import HeightProblem
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting
from surfgrade.analysis.photos.reconstruction.shading.lighting_step import LightingStep, Trust
from surfgrade.analysis.photos.reconstruction.shading.starts import (
    steepened,
    with_round_tip,
    without_lumps,
)
from surfgrade.analysis.photos.reconstruction.surface_grid import SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.surfaces import grid_triangles
from surfgrade.analysis.surfaces.raster import from_above

_PITCHES_MM = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.2, 1.6, 2.4)
_LEAST_PITCH_PX = 1.5
_MOST_POINTS = 500_000  # on the heap
_COARSEST_PITCH_MM = 1.25
_FIRST_BLUR_PITCHES = 0.75
_MOMENTUM = 0.5
_LOWEST_MM = -0.5
_CHOICE_BLUR_PITCHES = 2.5
_BENEFIT_FOR_MATCHING = 1.0  # A smooth start makes lumps too low, so it must fit much better.
_AGREEMENTS_OF_TRANSLUCENT_AND_OPAQUE = (0.2, 0.5)
_LEAST_USEFUL_AGREEMENT = 0.18  # of the matched surface; below it, that is only a start


@dataclass(frozen=True, slots=True)
class Stage:
    """Some steps of the heights. Before every second one, the lighting takes a step."""

    steps: int
    trust: Trust | None  # None leaves the lighting as it is


# At first only the cone is known. Its shading gives the lamps, and an even colour helps the lumps
# to form. Later their shadows show the single lamps, and how the light spreads in the powder.
_FIRST_LIGHT = Trust(cone=25, even_colour=0.1, has_shadows=False)
_FIRST_LIGHT_STEPS = 4
_COARSE = Stage(6, Trust(cone=4, even_colour=0.1, has_shadows=False))
_RELIEF = Trust(cone=1, even_colour=0, has_shadows=True)
_MIDDLE = Stage(4, _RELIEF)
_TRIAL = Stage(2, None)
_LONG_TRIAL = Stage(4, None)
_FINE = Stage(4, _RELIEF)


@dataclass(frozen=True, slots=True, eq=False)
class ShadedFit:
    """Heights and the lighting that explain the photos."""

    grid: Grid
    heights_mm: Singles
    lighting: Lighting


@dataclass(frozen=True, slots=True, eq=False)
class CoarseFit:
    """The first half of a fit."""

    grid: Grid
    heights_mm: Singles
    lighting: Lighting
    is_at_final_pitch: bool  # if not, one finer grid follows


def fit_coarsely(views: Views, rough: RoughHeap) -> CoarseFit:
    """The views must come from a fixed camera. They may leave out two fifths of the turn."""
    rough = completed(rough)
    matched = match_coarsely(views, rough)
    final_pitch_mm = _final_pitch_mm(views, rough)
    has_three_levels = 4 * final_pitch_mm < _COARSEST_PITCH_MM
    grid = Grid.around(rough, final_pitch_mm * (4 if has_three_levels else 2))
    matched_mm = _drawn_on(grid.refined(), matched)

    first_mm = _halved(blurred(matched_mm, 2 * _FIRST_BLUR_PITCHES))
    # Light that spreads in the powder washes out its grain, so clear grain means opaque powder.
    agreement = matched.typical(matched.agreement)
    opacity = float(np.interp(agreement, _AGREEMENTS_OF_TRANSLUCENT_AND_OPAQUE, (0, 1)))
    fit = _Fit(views, grid, without_lumps(grid, first_mm), Lighting.first_guess(opacity))
    for _ in range(_FIRST_LIGHT_STEPS):
        fit.improve_lighting(_FIRST_LIGHT)
    fit.run(_LONG_TRIAL)
    fit.take_where_better(first_mm, _LONG_TRIAL, _BENEFIT_FOR_MATCHING)
    fit.run(_COARSE)
    fit.take_where_better(with_round_tip(grid, fit.heights_mm), _TRIAL)
    fit.refine()
    has_grain = agreement > _LEAST_USEFUL_AGREEMENT
    if has_three_levels or not has_grain:
        fit.run(_MIDDLE)
    if has_grain:
        fit.take_where_better(matched_mm, _TRIAL)
    if has_three_levels:
        fit.run(_MIDDLE)
    return CoarseFit(fit.comparison.grid, fit.heights_mm, fit.lighting, not has_three_levels)


def fit_finely(views: Views, coarse: CoarseFit) -> ShadedFit:
    """The views may be more than those of the coarse fit."""
    grid = coarse.grid
    heights_mm = coarse.heights_mm
    if not coarse.is_at_final_pitch:
        grid = grid.refined()
        heights_mm = steepened(grid, doubled(heights_mm))
    fit = _Fit(views, grid, heights_mm, coarse.lighting)
    fit.run(_FINE)
    return ShadedFit(fit.comparison.grid, fit.heights_mm, fit.lighting)


class _Fit:
    """The heights and the lighting while they are being improved."""

    def __init__(self, views: Views, grid: Grid, heights_mm: Singles, lighting: Lighting) -> None:
        self.comparison = Comparison(views, grid, heights_mm)
        self.heights_mm = heights_mm
        self.lighting = lighting

    def refine(self) -> None:
        views = self.comparison.views
        grid = self.comparison.grid.refined()
        del self.comparison  # Its large arrays are freed before the next are made.
        self.heights_mm = doubled(self.heights_mm)
        self.comparison = Comparison(views, grid, self.heights_mm)

    def improve_lighting(self, trust: Trust) -> None:
        step = LightingStep(self.comparison, self.heights_mm, self.lighting)
        terrain = self.comparison.compare(self.heights_mm, self.lighting, step.watch)
        self.lighting = step.improved(terrain, trust)

    def run(self, stage: Stage) -> None:
        comparison = self.comparison
        grid = comparison.grid
        has_even_colour = bool(stage.trust and stage.trust.even_colour)
        move_mm = np.zeros_like(self.heights_mm)
        for step in range(stage.steps):
            # Both steps cannot share one comparison, or both would correct the same error.
            if stage.trust and step % 2:
                self.improve_lighting(stage.trust)
            comparison.compare(self.heights_mm, self.lighting)
            misfit = comparison.misfit(self.heights_mm)
            equations = comparison.equations(self.heights_mm, misfit, even_colour=has_even_colour)
            move_mm *= _MOMENTUM if step < stage.steps - 1 else 0
            move_mm += HeightProblem(grid, self.heights_mm, self.lighting, equations).step_mm()
            self.heights_mm = np.maximum(self.heights_mm + move_mm, f4(_LOWEST_MM))

    def take_where_better(self, other_mm: Singles, trial: Stage, benefit: float = 0) -> None:
        """Tries other heights, which small steps might never reach.

        They are taken even where the logarithm of their scatter is higher, by up to `benefit`.
        """
        own_mm = self.heights_mm
        own_cost = self._cost()
        self.heights_mm = other_mm
        is_other = blurred(np.abs(other_mm - own_mm), _CHOICE_BLUR_PITCHES) > 0
        self.run(trial)
        is_better = is_other & (self._cost() < own_cost + benefit)
        share = blurred(is_better.astype(np.float32), 1)
        self.heights_mm = own_mm + share * (self.heights_mm - own_mm)

    def _cost(self) -> Singles:
        self.comparison.compare(self.heights_mm, self.lighting)
        scatter = self.comparison.misfit(self.heights_mm).scatter
        floor = f4(typical(scatter, self.heights_mm) / 2 + 1e-9)
        return blurred(np.log(scatter + floor), _CHOICE_BLUR_PITCHES)


def _final_pitch_mm(views: Views, rough: RoughHeap) -> float:
    pixel_mm = views.pixel_mm(rough.points[rough.is_heap])
    affordable_mm = rough.pitch_mm * np.sqrt(rough.is_heap.sum() / _MOST_POINTS)
    least_mm = max(_LEAST_PITCH_PX * pixel_mm, affordable_mm)
    return next((pitch_mm for pitch_mm in _PITCHES_MM if pitch_mm >= least_mm), least_mm)


def _drawn_on(grid: Grid, surface: SurfaceGrid) -> Singles:
    """The surface from above, averaged over each of the grid's cells."""
    fine = grid.refined()
    triangles = grid_triangles(*surface.is_free.shape)
    top_mm, _ = from_above(surface.points.reshape(-1, 3), triangles, fine.y_mm, fine.x_mm)
    return _halved(np.nan_to_num(top_mm).astype(np.float32)) * grid.is_free


def _halved(heights_mm: Singles) -> Singles:
    return np.asarray(cv2.resize(heights_mm, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
