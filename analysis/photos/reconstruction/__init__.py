"""Photos of a heap on its mat, to a height map. The heavy modules load when they are needed."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.photos.mat import Mat, MatScale
from surfgrade.analysis.surfaces import HeightMap, Mesh

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction.cameras import Cameras


@dataclass(frozen=True, slots=True, eq=False)
class Reconstruction:
    surface: HeightMap  # in the mat's frame: rows go with y, and `stage_um` is its middle
    views: list[str]  # names of the photos used
    dropped: dict[str, str] = field(default_factory=dict)  # the others, each with its fault
    appearance: Features = field(default_factory=dict)  # what only photos can give
    cameras: "Cameras | None" = None  # of the views, in pixels of the photos as they were decoded
    marker_miss_px: float | None = None  # median, between corners seen and corners projected
    outside_mesh: Mesh | None = None
    mat_scale: MatScale | None = None

    @classmethod
    def of_mesh(cls, mesh: Mesh, views: list[str]) -> Self:
        from surfgrade.analysis.heap.sampling import height_map_of

        return cls(height_map_of(mesh), views, outside_mesh=mesh)

    @property
    def mesh(self) -> Mesh:
        from surfgrade.analysis.heap.sampling import mesh_of

        return self.outside_mesh or mesh_of(self.surface)


def reconstruct_photos(
    photos: Iterable[Path], mat: Mat, threads: int, track: Callable[[Any], Iterable[Any]] = iter
) -> Reconstruction:
    """Each photo is decoded and searched as soon as `photos` yields it."""
    from surfgrade.analysis.photos.reconstruction.markers import MarkerFinder
    from surfgrade.analysis.photos.reconstruction.shots import prepare

    finder = MarkerFinder(mat)
    pool = ThreadPoolExecutor(threads)
    try:
        engine = pool.submit(import_module, f"{__name__}.engine")
        if not isinstance(photos, Sequence):  # they are still being taken, so there is time
            pool.submit(
                lambda: engine.result() and import_module(f"{__name__}.rehearsal").rehearse()
            )
        pending = [pool.submit(prepare, path, finder) for path in photos]
        shots = [each.result() for each in track(pending)]
        made: Reconstruction = engine.result().reconstruct_shots(shots, mat, pool)
    finally:
        pool.shutdown(cancel_futures=True)
    return made
