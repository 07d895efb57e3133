"""The order in which the surface grid is moved and refined.

Coarse texture is mostly shading, which moves with the light and so misleads. It only brings the
grid near the heap. Then each level searches again, in texture as fine as the next level's pitch.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from surfgrade.analysis.photos.reconstruction.checks import Rejections
from surfgrade.analysis.photos.reconstruction.locating import RoughHeap
from surfgrade.analysis.photos.reconstruction.movement import consistent_views
from surfgrade.analysis.photos.reconstruction.surface_grid import FitStep, SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views

PITCHES_MM = (0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.2, 1.6, 2.4, 3.2)
"""The possible final pitches. They are far apart, so that one rig always gives the same one."""
_LEAST_PITCH_PX = 1.15
_MOST_POINTS = 1_800_000

_COARSE_STEPS = (
    FitStep(candidates=15, scale=1, stiffness=2.5),
    FitStep(candidates=11, scale=0.5, stiffness=2.5),
)
_MIDDLE_STEPS = (
    FitStep(candidates=11, scale=1, stiffness=2.5),
    FitStep(candidates=13, scale=0.5, stiffness=2.5),
    FitStep(candidates=9, scale=0.5, stiffness=2.5),
)
# How well the views agree on the finest grain, if it is clear and if it is faint.
_CLEAR_AGREEMENT = 0.55
_FAINT_AGREEMENT = 0.25


def fit_surface(
    views: Views, rough: RoughHeap, rejections: Rejections
) -> tuple[Views, SurfaceGrid]:
    """Returns the views that were not left out on the way, and the fitted surface."""
    grid = match_coarsely(views, rough)
    textures = views.textures(grid.free_points, grid.pitch_mm)
    kept = consistent_views(views, grid, textures, rejections)
    final_steps = _final_steps(grid.typical(grid.agreement))
    grid = grid.refined()
    _run(views, grid, final_steps, kept)
    grid.weights = grid.weights[kept]
    return views.only(kept), grid


def match_coarsely(views: Views, rough: RoughHeap) -> SurfaceGrid:
    """The surface at twice the final pitch."""
    final_pitch_mm = _final_pitch_mm(views, rough)
    refinements = max(1, int(math.log2(rough.pitch_mm / final_pitch_mm) + 0.2))
    grid = SurfaceGrid.over(rough.points, rough.is_heap, final_pitch_mm * 2**refinements)
    all_views = list(range(len(views)))
    for _ in range(refinements - 1):
        _run(views, grid, _COARSE_STEPS, all_views)
        grid = grid.refined()
    _run(views, grid, _MIDDLE_STEPS, all_views)
    return grid


def _run(views: Views, grid: SurfaceGrid, steps: Sequence[FitStep], kept: list[int]) -> None:
    textures = lru_cache(1)(lambda scale_mm: views.textures(grid.free_points, scale_mm))
    has_moved_far = True
    for step in steps:
        if has_moved_far:
            grid.update_weights(views, kept)
        grid.move(views, textures(step.scale * grid.pitch_mm), step)
        has_moved_far = step.is_search


def _final_pitch_mm(views: Views, rough: RoughHeap) -> float:
    pixel_mm = views.cameras.pixel_mm(rough.points[rough.is_heap].mean(axis=0))
    affordable_mm = rough.pitch_mm * math.sqrt(rough.is_heap.sum() / _MOST_POINTS)
    least_mm = max(_LEAST_PITCH_PX * pixel_mm, affordable_mm)
    return next((pitch_mm for pitch_mm in PITCHES_MM if pitch_mm >= least_mm), least_mm)


def _final_steps(agreement: float) -> list[FitStep]:
    """Where noise hides the finest grain, the texture is coarser and the grid is stiffer."""
    faintness = (_CLEAR_AGREEMENT - agreement) / (_CLEAR_AGREEMENT - _FAINT_AGREEMENT)
    faintness = min(max(faintness, 0), 1)
    scale = 1 + 0.3 * faintness
    search = FitStep(candidates=9, scale=scale, stiffness=1.2)
    refine = FitStep(candidates=3, scale=scale, stiffness=3 + 7 * faintness)
    return [search, refine, refine]
