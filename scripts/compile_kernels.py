"""Fills numba's cache on a fresh checkout, where each test process would otherwise compile it."""

from concurrent.futures import ProcessPoolExecutor

import surfgrade
from surfgrade.analysis.heap.warm_up import warm_up
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import tile_field


def measure_and_photograph() -> None:
    for recipe in ("coating", "raw"):
        surfgrade.measure(tile_field(1, 0, 256), recipe)
    surfgrade.measure(tile_field(1, 0, 256).profiles(count=1))
    Studio(Heap(0, 0), Optics(200), conditions=Conditions(spread_mm=0.3)).raw(0.0)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(warm_up), pool.submit(measure_and_photograph)]:
            job.result()
