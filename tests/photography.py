"""Rendered photo sets, and how far a reconstruction lies from the heap that was rendered."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import structs

from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.scenery import true_heights_mm

HEAP, ANGLES = Heap(3, 501, specks=6), range(0, 360, 18)
OPTICS = Optics()
LABORATORY = Conditions()


def photograph(folder, heap=HEAP, angles=ANGLES, mat=None, conditions=LABORATORY, **optics):
    folder.mkdir(exist_ok=True)
    studio = Studio(heap, structs.replace(OPTICS, **optics), mat, conditions)
    with ThreadPoolExecutor(2) as pool:
        for angle, jpeg in zip(angles, pool.map(studio.photo, angles), strict=True):
            (folder / f"{angle}.jpg").write_bytes(jpeg)
    return folder


def errors_mm(surface, heap, origin_mm=(0, 0), conditions=LABORATORY):
    """On the heap; NaN where it is missing."""
    pitch_mm, middle_mm = surface.pitch_um[0] / 1e3, np.divide(surface.stage_um, 1e3) - origin_mm
    heights_mm = np.pad(surface.heights_um / 1e3, 200, constant_values=np.nan)
    y, x = (
        m + pitch_mm * (np.arange(n) - (n - 1) / 2)
        for m, n in zip(middle_mm, heights_mm.shape, strict=True)
    )
    true_mm = heap.heights_mm(y, x)
    is_heap = true_mm > 0
    if conditions != LABORATORY:
        true_mm = true_heights_mm(heap, conditions, y, x)
    return np.abs(heights_mm - true_mm)[is_heap]
