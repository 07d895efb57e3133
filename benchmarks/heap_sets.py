"""Photo sets that the built-in engine was not tuned on, and their true surfaces.

    .venv/bin/python benchmarks/heap_sets.py FOLDER

renders those that FOLDER lacks, which takes 30 minutes of CPU time for all.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import other_renderer
from other_renderer import Scene

from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.scenery import true_heights_mm

AXIS_MM = np.arange(-66, 66, 0.04)
NINE_MP = Optics(3690)


class Simulated(NamedTuple):
    """A set from the simulator."""

    heap: Heap
    conditions: Conditions
    optics: Optics = NINE_MP
    is_raw: bool = False


OTHER_RIGS = [
    (NINE_MP.moved(distance=0.85), False),
    (NINE_MP.moved(distance=1.15), False),
    (Optics(6016), True),
    (NINE_MP, False),
]
SETS = {
    **{
        f"plant-{n}": Simulated(Heap.of_class(str(n), 9500 + n), Conditions.plant(60 + n))
        for n in range(4)
    },
    **{
        f"drawn-{grade}{letter}": Simulated(
            Heap.of_class(str(grade), 9510 + 4 * turn + grade),
            Conditions.drawn(70 + 4 * turn + grade),
            *OTHER_RIGS[(grade + 2 * turn) % 4],
        )
        for grade in range(4)
        for turn, letter in enumerate("ab")
        if (grade, letter) != (0, "a")  # The engine was tuned on this one.
    },
    "drawn-0c": Simulated(Heap.of_class("0", 9540), Conditions.drawn(81)),
    "drawn-0d": Simulated(
        Heap.of_class("0", 9541), Conditions.drawn(82), NINE_MP.moved(distance=0.85)
    ),
    "angular": Simulated(Heap.of_class("1", 9530, relief="angular"), Conditions.drawn(80)),
    "easy-1": Simulated(Heap.of_class("1", 9531), Conditions()),
    "other-plant-a": Scene(seed=111, lumps=300),
    "other-plant-b": Scene(seed=102, lumps=60, fine_relief_mm=0.04, has_irregular_lumps=True),
    "other-plant-c": Scene(seed=103, lumps=150, fine_relief_mm=0.04, plain_spread=(0.33, 0)),
    "other-plant-d": Scene(seed=114, lumps=20, has_irregular_lumps=True, plain_spread=(0.33, 0.2)),
    "other-easy": Scene(seed=105, lumps=100, is_plant=False, grain=2, fine_relief_mm=0.03),
}
# travel.py trains a model on these, which all come from one rig.
TRAINING_SETS = {
    f"training-{grade}{letter}": Simulated(
        Heap.of_class(str(grade), 9600 + 4 * turn + grade), Conditions.plant(90 + 4 * turn + grade)
    )
    for grade in range(4)
    for turn, letter in enumerate("abc")
}
_ALL_SETS = SETS | TRAINING_SETS


def render(folder, name):
    """Writes the photos, and the true heights beside their folder."""
    described = _ALL_SETS[name]
    if isinstance(described, Scene):
        heights_mm = other_renderer.render(folder / name, described)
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
    if isinstance(_ALL_SETS[name], Scene):
        return np.load(folder / f"{name}.npy"), other_renderer.Y_MM, other_renderer.X_MM
    return np.load(folder / f"{name}.npy"), AXIS_MM, AXIS_MM


if __name__ == "__main__":
    for each in _ALL_SETS:
        truth(Path(sys.argv[1]), each)
