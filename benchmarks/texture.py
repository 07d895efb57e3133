"""The coating recipe beside surfalize, on simulated tiles, in one run.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install surfalize==0.19.2
    .venv/bin/python benchmarks/texture.py /tmp/peer/bin/python

surfalize is under the GPL, so it stays in an environment of its own. Each side runs in a fresh
process, is timed from heights in memory to all 22 parameters in the same bands, and may use every
core. surfalize gets no spikes or gaps, which it would first have to fill.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PITCH_UM = 5.91
BANDS = [(18, 100), (100, 300), (300, 1000), (1000, 3000), (3000, 10000), (10000, 30000)]
NAMES = "Sa Sq Ssk Sku Sp Sv Sz Sdq Sdr Sal Str Std Sk Spk Smr1 Smr2 Svk Vmc Vmp Vvc Vvv Sxp"
CASES = [  # shape, gaps, with the peer
    ((1024, 1024), "none", True),
    ((1024, 1024), "scattered", False),
    ((1024, 1024), "holes", False),
    ((1021, 997), "none", False),
    ((1021, 997), "holes", False),
    ((5120, 5120), "none", True),
    ((5120, 5120), "scattered", False),
    ((5119, 5107), "holes", False),
]


def ours(heights):
    import surfgrade

    return surfgrade.measure(surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM)))


def peer(heights):
    from surfalize import Surface

    surface = Surface(heights, PITCH_UM, PITCH_UM).level().remove_outliers(6)
    if surface.has_missing_points:
        surface = surface.fill_nonmeasured()
    surface = surface.level().filter("lowpass", 18)
    values = []
    for band in [None, *(band for band in BANDS if band[1] <= len(heights) * PITCH_UM)]:
        limited = surface
        if band:
            passed = surface.filter("bandpass", *band).data[24:-24, 24:-24]
            limited = Surface(np.ascontiguousarray(passed), PITCH_UM, PITCH_UM)
        values += [getattr(limited, name)() for name in NAMES.split()]
    return values


def time_one_side(side, files):
    work = {"ours": ours, "peer": peer}[side]
    warming = np.load(files[0])[:700, :700].copy()
    work(warming)  # imports, and compiled kernels from the cache
    walls, cpus = [], []
    for file in files:
        heights = np.load(file)
        wall, cpu = time.perf_counter(), time.process_time()
        work(heights)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        del heights
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    peak_mib = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps([statistics.median(walls), statistics.median(cpus), peak_mib]))


def make(shape, gaps, folder):
    from surfgrade.simulators.tiles import NOISE_UM, tile_surface, with_gaps

    rng, files = np.random.default_rng(), []
    for grade in (1, 3, 5, 8, 10) if shape[0] < 2000 else (5,):
        heights = tile_surface(grade, rng, shape) + rng.normal(0, NOISE_UM, shape)
        files.append(f"{folder}/{grade}.npy")
        np.save(
            files[-1], heights if gaps == "none" else with_gaps(heights, rng, 0.05, gaps == "holes")
        )
    return files


def main(peer_python=None):
    print(
        "| map | missing | side | wall s | CPU s | peak MiB | times faster |\n" + "|---" * 7 + "|"
    )
    for shape, gaps, with_peer in CASES:
        with tempfile.TemporaryDirectory() as folder:
            files, sides = make(shape, gaps, folder), {"ours": sys.executable}
            sides |= {"peer": peer_python} if with_peer and peer_python else {}
            figures = {
                side: json.loads(
                    subprocess.check_output([python, __file__, "--side", side, *files])
                )
                for side, python in sides.items()
            }
        for side, (wall, cpu, peak) in figures.items():
            ratio = (
                f"{figures['peer'][0] / wall:.0f}" if side == "ours" and "peer" in figures else ""
            )
            row = f"{shape[0]} × {shape[1]} | {gaps} | {side} | {wall:.3g} | {cpu:.3g} | {peak:.0f}"
            print(f"| {row} | {ratio} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        time_one_side(sys.argv[2], sys.argv[3:])
    else:
        main(*sys.argv[1:])
