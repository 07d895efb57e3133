"""A dry run on next to nothing, which loads every module and kernel that a heap will need."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from surfgrade.analysis.heap.sampling import mesh_of
from surfgrade.analysis.measurement import measure_surface
from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.markers import Sighting
from surfgrade.analysis.photos.reconstruction.net import Move, Net
from surfgrade.analysis.photos.reconstruction.photos import Photo
from surfgrade.analysis.photos.reconstruction.shots import Shot
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.surfaces import HeightMap


def rehearse() -> None:
    y, x = np.mgrid[-16:16:0.25, -16:16:0.25].astype(np.float32)
    z = np.maximum(12 - np.hypot(x, y), 0) + np.sin(3 * x) / 10
    blank = np.zeros((64, 64), np.uint8)
    shot = Shot("", Photo(blank, blank, False), Sighting(z, 0, z))
    overhead = Cameras(
        np.array([64.0, 32, 32, 0, 0]), np.array([[[1.0, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 64]]])
    )
    net = Net(np.stack([x, y, z], axis=-1), z > -1, 0.25)
    with ThreadPoolExecutor(1) as pool:
        views = Views([shot], overhead, pool)
        textures = views.textures(net.listed(net.points), 1)
        net.reweigh(views, [0])
        net.move(views, textures, Move(9, 1, 1))
        views.seen(textures, net.points)
    measure_surface(mesh_of(HeightMap(z * 1e3, (250, 250))), load_recipe("powder"))


if __name__ == "__main__":
    rehearse()
