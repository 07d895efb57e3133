"""Loads the engine's modules and compiled kernels, by fitting a tiny heap to one blank photo."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from surfgrade.analysis.photos.reconstruction import mosaics
from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.kernels import Singles
from surfgrade.analysis.photos.reconstruction.markers import FoundMarkers
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.shading.height_step import HeightProblem
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting
from surfgrade.analysis.photos.reconstruction.shading.lighting_step import LightingStep, Trust
from surfgrade.analysis.photos.reconstruction.surface_grid import FitStep, SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views

PITCH_MM = 0.25
_LEAST_VIEWS_FOR_LIGHTING = 4


def tiny_heap_mm() -> Singles:
    """[row, column, xyz] of a rippled cone, 12 mm high."""
    y, x = np.mgrid[-16:16:PITCH_MM, -16:16:PITCH_MM].astype(np.float32)
    z = np.maximum(12 - np.hypot(x, y), 0) + np.sin(3 * x) / 10
    return np.stack([x, y, z], axis=-1)


def warm_up() -> None:
    """Runs every kernel of decoding and of the fit once."""
    mosaics.warm_up()
    points_mm = tiny_heap_mm()
    blank = np.zeros((64, 64), np.uint8)
    markers = FoundMarkers(corners_px=np.empty((0, 4, 2)), blur_px=0, white=np.ones(3))
    photo = PreparedPhoto("", Photo(blank, blank, simulated=False), markers)
    overhead = Cameras(
        lens=np.array([64.0, 32, 32, 0, 0]),
        poses=np.array([[[1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 64]]]),
    )
    grid = SurfaceGrid(points_mm, np.ones(points_mm.shape[:2], bool), PITCH_MM)
    with ThreadPoolExecutor(1) as pool:
        views = Views([photo], overhead, pool)
        textures = views.textures(grid.free_points, scale_mm=1)
        grid.update_weights(views, kept=[0])
        grid.move(views, textures, FitStep(candidates=9, scale=1, stiffness=1))
        views.values_at(textures, grid.points)
        _take_steps_by_shading(views.only([0] * _LEAST_VIEWS_FOR_LIGHTING), points_mm)


def _take_steps_by_shading(views: Views, points_mm: Singles) -> None:
    heights_mm = points_mm[..., 2].copy()
    grid = Grid(
        x_mm=points_mm[0, :, 0].astype(np.float64),
        y_mm=points_mm[:, 0, 1].astype(np.float64),
        pitch_mm=PITCH_MM,
        is_free=heights_mm > 1,
    )
    lighting = Lighting()
    comparison = Comparison(views, grid, heights_mm)
    lighting_step = LightingStep(comparison, heights_mm, lighting)
    terrain = comparison.compare(heights_mm, lighting, lighting_step.watch)
    lighting_step.improved(terrain, Trust(cone=1, even_colour=0, has_shadows=False))
    equations = comparison.equations(heights_mm, comparison.misfit(heights_mm))
    HeightProblem(grid, heights_mm, lighting, equations).step_mm()
