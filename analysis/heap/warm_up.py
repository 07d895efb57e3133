"""Loads the modules and compiled kernels that a heap needs, by working on a tiny one.

A station does this while the photos are still being taken. Run as a program, it fills numba's
cache on disk.
"""

import numpy as np

from surfgrade.analysis.heap.features import Lengths, heap_features
from surfgrade.analysis.heap.levelling import as_it_lies
from surfgrade.analysis.photos.reconstruction import warm_up as reconstruction
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.analysis.surfaces.resampling import mesh_of


def warm_up() -> None:
    """Runs every kernel of reconstructing and measuring a heap once."""
    reconstruction.warm_up()
    points_mm = reconstruction.tiny_heap_mm()
    pitch_mm = reconstruction.PITCH_MM
    surface = HeightMap(np.asarray(points_mm[..., 2] * 1e3), (pitch_mm * 1e3, pitch_mm * 1e3))
    recipe = load_recipe("powder").heap
    assert recipe
    lengths = Lengths(source_mm=pitch_mm, edge_mm=0.5, foot_mm=2.0)
    heap_features(as_it_lies(mesh_of(surface), lengths.edge_mm), recipe, lengths, threads=1)


if __name__ == "__main__":
    warm_up()
