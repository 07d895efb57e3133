"""The built-in engine, which turns photos of a heap on its mat into a height map.

docs/explanation/reconstruction.md explains the method. This module is quick to import:
the heavy ones load while the first photos are read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import Mat, MatScale
from surfgrade.analysis.recipes import LATEST_VERSION, Version
from surfgrade.analysis.surfaces import HeightMap, Mesh
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import engine, markers, prepared_photos
    from surfgrade.analysis.photos.reconstruction.cameras import Cameras
    from surfgrade.analysis.surfaces import resampling
else:
    engine = lazy_module(f"{__name__}.engine")
    markers = lazy_module(f"{__name__}.markers")
    prepared_photos = lazy_module(f"{__name__}.prepared_photos")
    resampling = lazy_module("surfgrade.analysis.surfaces.resampling")


@dataclass(frozen=True, slots=True, eq=False)
class Reconstruction:
    """A heap's surface in the frame of its mat, and how it was made from the photos."""

    surface: HeightMap  # Rows go with y, and `stage_um` is the map's centre.
    views: list[str]  # the names of the photos that were used
    dropped: dict[str, str] = field(default_factory=dict)  # the other pictures, each with why
    appearance: Features = field(default_factory=dict)  # colour and specks
    cameras: Cameras | None = None  # of the views, in pixels of the photos as they were decoded
    marker_miss_px: float | None = None  # median distance of seen from projected marker corners
    outside_mesh: Mesh | None = None  # if another engine made it
    mat_scale: MatScale | None = None

    @classmethod
    def of_mesh(cls, mesh: Mesh, views: list[str], mat_scale: MatScale) -> Self:
        """From the mesh that another engine made."""
        mesh = replace(mesh, nominal_scale=mat_scale.is_nominal)
        return cls(resampling.height_map_of(mesh), views, outside_mesh=mesh, mat_scale=mat_scale)

    @property
    def height_mm(self) -> float:
        """Of the highest point above the mat."""
        return float(np.nanmax(self.surface.heights_um)) / 1e3

    @property
    def mesh(self) -> Mesh:
        """The surface as triangles."""
        return self.outside_mesh or resampling.mesh_of(self.surface)


def reconstruct_photos(
    photos: Iterable[Path],
    mat: Mat,
    threads: int,
    *,
    version: Version = LATEST_VERSION,
    track: Callable[[Any], Iterable[Any]] = iter,
    while_waiting: Callable[[], None] | None = None,
) -> Reconstruction:
    """Each photo is decoded and searched for markers as soon as `photos` yields it.

    `version` is the recipe's. A surface has a `resolution_um` if, and only if, that is 2.
    `track` can show the progress of reading. `while_waiting` runs on another thread if the photos
    are still being taken, which is so if they are not a sequence.
    """
    finder = markers.MarkerFinder(mat)
    pool = ThreadPoolExecutor(threads)

    def load_engine() -> Callable[..., Reconstruction]:
        loaded = engine.reconstruct_prepared
        if while_waiting and not isinstance(photos, Sequence):
            pool.submit(while_waiting)
        return loaded

    try:
        loading = pool.submit(load_engine)
        pending = [pool.submit(prepared_photos.prepare, path, finder) for path in photos]
        prepared = [future.result() for future in track(pending)]
        made = loading.result()(prepared, mat, pool)
        if version == 1:
            return made
        resolution_um = 2 * max(made.surface.known_pitch_um())
        return replace(made, surface=replace(made.surface, resolution_um=resolution_um))
    finally:
        pool.shutdown(cancel_futures=True)
