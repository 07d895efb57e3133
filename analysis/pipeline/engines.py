"""What the pipeline needs from a program that makes a surface from photos."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import Reconstruction, reconstruct_photos
from surfgrade.analysis.recipes import LATEST_VERSION, Version
from surfgrade.analysis.surfaces import Mesh
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.heap import warm_up
else:
    warm_up = lazy_module("surfgrade.analysis.heap.warm_up")


class Engine(Protocol):
    """A reconstruction engine. Engines are registered in `surfgrade.daemon.jobs.engines`."""

    @property
    def surface_name(self) -> str:
        """The name under which its surface is archived. The ending chooses the format."""

    def reconstruct(
        self, photos: Iterable[Path], mat: Mat | None, threads: int
    ) -> Reconstruction | Mesh:
        """Make the heap's surface, and leave the photos and their folder unchanged.

        Raises `MissingResource` if the engine cannot work, and `InputError` if the photos are bad.
        """


class BuiltInEngine:
    """The engine that comes with this program. It starts on each photo as soon as it arrives."""

    surface_name = "heap.x3p"

    def __init__(self, version: Version = LATEST_VERSION) -> None:
        self._version = version

    def reconstruct(self, photos: Iterable[Path], mat: Mat | None, threads: int) -> Reconstruction:
        if mat is None:
            raise InputError("the built-in engine needs the layout of the mat, and none was given")
        return reconstruct_photos(
            photos, mat, threads, version=self._version, while_waiting=lambda: warm_up.warm_up()
        )
