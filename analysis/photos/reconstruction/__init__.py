"""The built-in engine, which turns photos of a heap on its mat into a height map.

docs/explanation/reconstruction.md explains the method. This module is quick to import:
the heavy ones load while the first photos are read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import Mat, MatScale
from surfgrade.analysis.recipes import LATEST_VERSION, Version
from surfgrade.analysis.surfaces import HeightMap, Mesh
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import early_fit, engine, markers, prepared_photos
    from surfgrade.analysis.photos.reconstruction.cameras import Cameras
    from surfgrade.analysis.photos.reconstruction.early_fit import EarlyFit
    from surfgrade.analysis.photos.reconstruction.prepared_photos import (
        PreparedPhoto,
        RejectedPhoto,
    )
    from surfgrade.analysis.photos.reconstruction.shading.schedule import CoarseFit
    from surfgrade.analysis.surfaces import resampling
else:
    early_fit = lazy_module(f"{__name__}.early_fit")
    engine = lazy_module(f"{__name__}.engine")
    markers = lazy_module(f"{__name__}.markers")
    prepared_photos = lazy_module(f"{__name__}.prepared_photos")
    resampling = lazy_module("surfgrade.analysis.surfaces.resampling")

# The photos at each end of a set that the two halves of the early fit do without.
_LATE_FOR_COARSE_FIT = 6
_LATE_FOR_FINE_FIT = 2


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
    misfit: float | None = None  # of the renderings to the photos, as a share of the light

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
    are still being taken, which is so if they are not a sequence. If they also have a
    `length_hint`, the surface is fitted before the last ones arrive. The result is the same.
    """
    finder = markers.MarkerFinder(mat)
    pool = ThreadPoolExecutor(threads)
    fitter = ThreadPoolExecutor(1)  # It gives work to the pool, so it cannot be one of its threads.
    pending: dict[Path, Future[PreparedPhoto | RejectedPhoto]] = {}

    def load_engine() -> Callable[..., Reconstruction]:
        loaded = engine.reconstruct_prepared
        if while_waiting and not isinstance(photos, Sequence):
            pool.submit(while_waiting)
        return loaded

    def results(paths: tuple[Path, ...]) -> list[PreparedPhoto | RejectedPhoto]:
        loading.result()
        return [pending[path].result() for path in paths]

    @cache
    def begin_fit(paths: tuple[Path, ...]) -> Future[CoarseFit | None]:
        return fitter.submit(lambda: early_fit.begin_early(results(paths), mat, pool))

    @cache
    def continue_fit(paths: tuple[Path, ...]) -> Future[EarlyFit | None]:
        begun = begin_fit(_without_ends(paths, _LATE_FOR_COARSE_FIT - _LATE_FOR_FINE_FIT))
        return fitter.submit(lambda: early_fit.fit_early(results(paths), mat, pool, begun.result()))

    halves = {_LATE_FOR_COARSE_FIT: begin_fit, _LATE_FOR_FINE_FIT: continue_fit}
    try:
        loading = pool.submit(load_engine)
        expected_count = length_hint(photos)
        for path in photos:
            pending[path] = pool.submit(prepared_photos.prepare, path, finder)
            still_to_come = expected_count - len(pending)
            if version > 1 and still_to_come in halves:
                halves[still_to_come](tuple(sorted(list(pending)[still_to_come:])))
        paths = tuple(sorted(pending))
        # As a rule, this fit has begun already.
        fitting = continue_fit(_without_ends(paths, _LATE_FOR_FINE_FIT)) if version > 1 else None
        prepared = [future.result() for future in track([pending[path] for path in paths])]
        return loading.result()(prepared, fitting, mat, pool, version)
    finally:
        pool.shutdown(cancel_futures=True)
        fitter.shutdown(cancel_futures=True)


def _without_ends(paths: tuple[Path, ...], count: int) -> tuple[Path, ...]:
    return paths[count:-count]
