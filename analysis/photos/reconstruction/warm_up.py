"""Loads the engine's modules and compiled kernels, by fitting a tiny heap to one blank photo."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.markers import Sighting
from surfgrade.analysis.photos.reconstruction.net import Move, Net
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.sampling import Grid
from surfgrade.analysis.photos.reconstruction.shots import Shot
from surfgrade.analysis.photos.reconstruction.views import Views

PITCH_MM = 0.25


def tiny_heap_mm() -> Grid:
    """[row, column, xyz] of a rippled cone, 12 mm high."""
    y, x = np.mgrid[-16:16:PITCH_MM, -16:16:PITCH_MM].astype(np.float32)  # type: ignore[misc]
    z = np.maximum(12 - np.hypot(x, y), 0) + np.sin(3 * x) / 10
    return np.stack([x, y, z], axis=-1)


def warm_up() -> None:
    """Runs every kernel of the fit once."""
    points_mm = tiny_heap_mm()
    blank = np.zeros((64, 64), np.uint8)
    markers = Sighting(corners_px=np.empty((0, 4, 2)), blur_px=0, white=np.ones(3))
    photo = Shot("", Photo(blank, blank, simulated=False), markers)
    overhead = Cameras(
        lens=np.array([64.0, 32, 32, 0, 0]),
        poses=np.array([[[1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 64]]]),
    )
    net = Net(points_mm, np.ones(points_mm.shape[:2], bool), PITCH_MM)
    with ThreadPoolExecutor(1) as pool:
        views = Views([photo], overhead, pool)
        textures = views.textures(net.listed(net.points), scale_mm=1)
        net.reweigh(views, kept=[0])
        net.move(views, textures, Move(9, scale=1, stiffness=1))
        views.seen(textures, net.points)
