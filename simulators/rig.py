"""The simulated powder rig: its photos show the heap at the turntable's true angle."""

import itertools
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from surfgrade.analysis.mat import Mat
from surfgrade.simulators.grbl import GrblSimulator
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap, Product
from surfgrade.simulators.nikon import NikonSimulator
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.ptpip import PtpIpServer


class PowderRig:
    """Each pulse of the dosing output pours a new heap, of classes 0, 1, 2, 3, 0 … in turn."""

    def __init__(
        self,
        turntable_link: Path,
        camera_port: int,
        mat: Mat | None = None,
        width_px: int = Optics().width_px,
        product: Product = "trim",
    ) -> None:
        self.heap = Heap.of_class("0", 0, product)
        self.optics, self._mat = Optics(width_px), mat
        self._classes = itertools.cycle(CLASS_LEVELS)
        self._studio: Studio | None = None
        self.camera = NikonSimulator(self._expose)
        with ExitStack() as stack:
            self.link = stack.enter_context(PtpIpServer(camera_port, self.camera.operate))
            self.turntable = stack.enter_context(GrblSimulator(turntable_link, self._on_output))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _on_output(self, name: str) -> None:
        if name == "flood":
            self.heap = Heap.of_class(next(self._classes), secrets.randbits(63), self.heap.product)
            self._studio = None

    def _expose(self) -> bytes:
        angle_deg = self.turntable.true_angle_deg
        self._studio = self._studio or Studio(self.heap, self.optics, self._mat)
        return self._studio.photo(angle_deg)
