"""The simulated powder rig: its photos show the heap at the turntable's true angle."""

import functools
import itertools
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from surfgrade.analysis.photos.mat import Mat
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.grbl import GrblSimulator
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap, Product
from surfgrade.simulators.nikon import NikonSimulator
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Exposure, Studio
from surfgrade.simulators.seeds import specimen_seed
from surfgrade.simulators.zaber import ZaberSimulator

CONTROLLERS: dict[str, type[GrblSimulator | ZaberSimulator]] = {
    "grbl": GrblSimulator,
    "zaber": ZaberSimulator,
}
CONDITIONS = {"laboratory": Conditions(), "plant": Conditions.plant()}


class PowderRig:
    """A turntable and a camera, which serve from the moment the rig is made.

    Each pulse of the dosing output pours a new heap, of classes 0, 1, 2, 3, 0 … in turn. A pulse of
    the clear output leaves the mat bare.
    """

    def __init__(
        self,
        turntable_link: Path,
        camera_port: int = 0,
        mat: Mat | None = None,
        width_px: int = Optics().width_px,
        product: Product = "trim",
        protocol: str = "grbl",
        conditions: Conditions | None = None,
    ) -> None:
        self.heap = Heap.of_class("0", 0, product)
        self.optics = Optics(width_px)
        self.conditions = conditions or Conditions()
        self._mat = mat
        self._last_exposure: Exposure | None = None
        self._classes = itertools.cycle(CLASS_LEVELS)
        self._heap_numbers = itertools.count()
        self._studio: Studio | None = None
        self._photos_taken: Counter[tuple[Heap, float]] = Counter()
        with ExitStack() as stack:
            self.turntable = CONTROLLERS[protocol](turntable_link, self._on_output)
            self.camera = NikonSimulator(
                self.photo,
                angle_deg=lambda: self.turntable.true_angle_deg,
                port=camera_port,
                raw=self.raw,
            )
            stack.enter_context(self.camera)
            stack.enter_context(self.turntable)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def describe(self) -> str:
        """Say where the two devices are found."""
        return f"turntable on {self.turntable.port}, camera on {self.camera.port}"

    def photo(self, angle_deg: float) -> bytes:
        """A JPEG of the present heap. The first of each heap takes longer."""
        studio = self._studio or Studio(self.heap, self.optics, self._mat, self.conditions)
        self._studio = studio
        view = (self.heap, round(angle_deg % 360, 3))
        retake = self._photos_taken[view]
        self._photos_taken[view] += 1
        self._last_exposure = studio.expose(angle_deg, retake)
        return self._last_exposure.jpeg

    def raw(self, _jpeg: bytes) -> bytes:
        """The raw file of the photo that was taken last."""
        assert self._last_exposure
        return self._last_exposure.raw()

    def _on_output(self, name: str) -> None:
        if name == "clear":
            self.heap = Heap(0, 0, self.heap.product, volume_ml=0)
            self._studio = None
        if name == "dose":
            self._photos_taken.clear()
            seed = specimen_seed(f"heap/{next(self._heap_numbers)}")
            self.heap = Heap.of_class(next(self._classes), seed, self.heap.product)
            self._studio = None


def lone_camera(port: int = 0) -> NikonSimulator:
    """A camera without a turntable, which sees the same heap from the same side every time."""

    @functools.cache
    def exposure() -> Exposure:
        return Studio(Heap.of_class("1", 0)).expose(0.0)

    return NikonSimulator(lambda _: exposure().jpeg, port=port, raw=lambda _: exposure().raw())
