"""The last step of a fit by shading, which is the only one that needs every photo."""

from typing import NamedTuple

import numpy as np

from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.corrections import corrected
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, doubled, typical
from surfgrade.analysis.photos.reconstruction.shading.height_step import HeightProblem
from surfgrade.analysis.photos.reconstruction.shading.schedule import ShadedFit
from surfgrade.analysis.photos.reconstruction.surface_grid import SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views, blurred
from surfgrade.analysis.surfaces import HeightMap, Mask
from surfgrade.analysis.surfaces.regions import largest_region

_FOOT_MM = 0.5
_HIGHEST_PAPER_MM = 2.0
_STEEPEST_PAPER = 0.25  # slope
_PAPER_BLUR_MM = 0.6
_LEAST_SUPPORT = 0.2
_MOST_SCATTER = 0.2**2  # of the logarithm of the light, over some millimetres
_SCATTER_WINDOW_MM = 2.0
_LEAST_RESOLUTION_PITCHES = 4


class Finished(NamedTuple):
    """The heights with all corrections, and how far they can be trusted."""

    grid: Grid
    heights_mm: Singles
    is_reliable: Mask
    resolution_mm: float
    scatter: float  # the typical difference between photo and rendering, as a share of the light

    def height_map(self, simulated: bool) -> HeightMap:
        """At half the pitch, so that a later linear interpolation hardly blurs it."""
        fine = self.grid.refined()
        is_reliable = self.is_reliable.repeat(2, 0).repeat(2, 1)
        pitch_um = 1e3 * fine.pitch_mm
        return HeightMap(
            heights_um=np.where(is_reliable, doubled(self.heights_mm) * f4(1e3), f4(np.nan)),
            pitch_um=(pitch_um, pitch_um),
            simulated=simulated,
            stage_um=(1e3 * float(fine.y_mm.mean()), 1e3 * float(fine.x_mm.mean())),
            resolution_um=float(f"{1e3 * self.resolution_mm:.2g}"),
        )

    def surface_grid(self, views: Views) -> SurfaceGrid:
        """With the weights of the views, for finding colour and specks."""
        grid = SurfaceGrid(self.grid.points(self.heights_mm), self.grid.is_free, self.grid.pitch_mm)
        grid.update_weights(views, kept=list(range(len(views))))
        return grid


def compared(views: Views, fit: ShadedFit) -> Comparison:
    """How these views differ from the fit. They need not be the ones that it was made from."""
    comparison = Comparison(views, fit.grid, fit.heights_mm)
    comparison.compare(fit.heights_mm, fit.lighting)
    return comparison


def finished(fit: ShadedFit, comparison: Comparison) -> Finished:
    """Takes one step that is not smoothed, which gives back most of what smoothing has taken."""
    grid = fit.grid
    misfit = comparison.misfit(fit.heights_mm)
    equations = comparison.equations(fit.heights_mm, misfit)
    problem = HeightProblem(grid, fit.heights_mm, fit.lighting, equations)
    heights_mm = corrected(fit, fit.heights_mm + problem.step_mm(smooths=False))

    fits = grid.broadly_blurred(misfit.scatter, _SCATTER_WINDOW_MM) < _MOST_SCATTER
    is_seen = blurred(misfit.support, 3) > _LEAST_SUPPORT
    is_heap = largest_region(grid.is_free & ~is_paper(grid, heights_mm))
    return Finished(
        grid=grid,
        heights_mm=heights_mm,
        is_reliable=is_heap & is_seen & fits,
        resolution_mm=max(problem.half_passed_mm(), _LEAST_RESOLUTION_PITCHES * grid.pitch_mm),
        scatter=float(np.sqrt(typical(misfit.scatter, heights_mm))),
    )


def is_paper(grid: Grid, heights_mm: Singles) -> Mask:
    """Blank paper shows neither parallax nor relief, so the fit may leave it well above the mat.

    If it stayed in the surface, it would later be taken for the base, and spoil the volume.
    """
    slopes = np.hypot(*grid.slopes(blurred(heights_mm, _PAPER_BLUR_MM / grid.pitch_mm)))
    is_low_and_flat = (heights_mm < _HIGHEST_PAPER_MM) & (slopes < _STEEPEST_PAPER)
    return np.asarray((heights_mm <= _FOOT_MM) | is_low_and_flat)
