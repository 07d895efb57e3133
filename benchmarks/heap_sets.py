"""Photo sets that the built-in engine was not tuned on, and their true surfaces.

    .venv/bin/python benchmarks/heap_sets.py FOLDER

renders those that FOLDER lacks, which takes 20 minutes of CPU time for all.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import other_renderer

from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.scenery import true_heights_mm

AXIS_MM = np.arange(-66, 66, 0.04)
NINE_MP = Optics(3690)
HEAPS = [Heap.of_class(str(number), 9300 + number) for number in range(4)]
ANGULAR = Heap.of_class("2", 9310, relief="angular")


class Simulated(NamedTuple):
    """A set from the simulator."""

    heap: Heap
    conditions: Conditions
    optics: Optics = NINE_MP
    is_raw: bool = False


class Other(NamedTuple):
    """A set from the second renderer."""

    seed: int
    lumps: int
    grain: float  # 0 is none
    is_plant: bool


SETS = {
    **{f"plant-{n}": Simulated(heap, Conditions.plant(40 + n)) for n, heap in enumerate(HEAPS)},
    "drawn-0": Simulated(HEAPS[0], Conditions.drawn(50), NINE_MP.moved(distance=0.85)),
    "drawn-1": Simulated(HEAPS[1], Conditions.drawn(51), NINE_MP.moved(distance=1.15)),
    "drawn-2-raw": Simulated(HEAPS[2], Conditions.drawn(52), Optics(6016), is_raw=True),
    "drawn-3": Simulated(HEAPS[3], Conditions.drawn(53), NINE_MP.moved(distance=0.9)),
    "drawn-angular": Simulated(ANGULAR, Conditions.drawn(54)),
    "easy-2": Simulated(HEAPS[2], Conditions()),
    "other-plant": Other(seed=91, lumps=200, grain=0, is_plant=True),
    "other-easy": Other(seed=92, lumps=200, grain=2, is_plant=False),
}


def render(folder, name):
    """Writes the photos, and the true heights beside their folder."""
    described = SETS[name]
    if isinstance(described, Other):
        seed, lumps, grain, is_plant = described
        heights_mm = other_renderer.render(folder / name, seed, lumps, False, grain, plant=is_plant)
    else:
        heap, conditions, optics, is_raw = described
        studio = Studio(heap, optics, conditions=conditions)
        (folder / name).mkdir(parents=True, exist_ok=True)
        take, ending = (studio.raw, "dng") if is_raw else (studio.photo, "jpg")
        for number in range(33):
            (folder / name / f"{number:02}.{ending}").write_bytes(take(11 * number))
        heights_mm = true_heights_mm(heap, conditions, AXIS_MM, AXIS_MM)
    np.save(folder / f"{name}.npy", heights_mm.astype(np.float32))


def truth(folder, name):
    """The heights in mm, and the y and x that they lie on. The set is rendered if need be."""
    if not (folder / f"{name}.npy").exists():
        render(folder, name)
    if isinstance(SETS[name], Other):
        return np.load(folder / f"{name}.npy"), other_renderer.Y_MM, other_renderer.X_MM
    return np.load(folder / f"{name}.npy"), AXIS_MM, AXIS_MM


if __name__ == "__main__":
    for each in SETS:
        truth(Path(sys.argv[1]), each)
