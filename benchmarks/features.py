"""The feature parameters beside surfalize, on simulated tiles, in one run.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install surfalize==0.19.2
    .venv/bin/python benchmarks/features.py /tmp/peer/bin/python

surfalize is under the GPL, so it stays in an environment of its own. Each side runs in a fresh
process, and is timed from heights in memory to the same parameters of the levelled map, with 5%
pruning and edge motifs kept, as the median of nine runs.
A stitch is measured by our side alone, also in all coating bands.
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
NAMES = ("Spd", "Svd", "Spc", "Svc", "S10z", "S5p", "S5v")
FIELD = (1024, 1024)
STITCH = (5120, 5120)
CASES = [  # shape, surface, sides
    (FIELD, "tile 1", ["ours", "peer"]),
    (FIELD, "tile 10", ["ours", "peer"]),
    (FIELD, "tile 1 without noise", ["ours", "peer"]),
    (FIELD, "white noise", ["ours", "peer"]),
    (STITCH, "white noise", ["ours"]),
    (STITCH, "white noise in steps", ["ours"]),
    (STITCH, "tile 5 with holes", ["ours", "coating"]),
]


def ours(heights):
    import surfgrade
    from surfgrade.analysis.recipes import Recipe, Texture

    recipe = Recipe(texture=Texture(parameters=NAMES))
    return surfgrade.measure(surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM)), recipe).features


def coating(heights):
    """The coating recipe with every areal parameter in each of its seven bands."""
    from msgspec import structs

    import surfgrade
    from surfgrade.analysis.parameter_names import AREAL_UNITS
    from surfgrade.analysis.recipes import Recipe, load_recipe

    texture = structs.replace(load_recipe("coating").texture, parameters=tuple(AREAL_UNITS))
    surface = surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM))
    return surfgrade.measure(surface, Recipe(texture=texture)).features


def peer(heights):
    from surfalize import Surface

    surface = Surface(heights, PITCH_UM, PITCH_UM).level()
    values = {f"P.{name}": getattr(surface, name)(exclude_edge=False) for name in NAMES}
    return values | {"P.Spd": 1e6 * values["P.Spd"]}


def time_one_side(side, file):
    work = {"ours": ours, "coating": coating, "peer": peer}[side]
    heights = np.load(file)
    work(heights[:128, :128].copy())  # imports, and compiled kernels from the cache
    walls = []
    cpus = []
    for _ in range(9 if heights.shape == FIELD else 1):
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        features = work(heights)
        walls.append(time.perf_counter() - wall_start)
        cpus.append(time.process_time() - cpu_start)
    wall_s = statistics.median(walls)
    cpu_s = statistics.median(cpus)
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    peak_mib = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps([wall_s, cpu_s, peak_mib, float(features["P.Spd"])]))


def make(shape, name):
    from surfgrade.simulators.tiles import NOISE_UM, tile_surface, with_gaps

    rng = np.random.default_rng(1)
    noise = rng.normal(0, NOISE_UM, shape)
    if name == "white noise":
        return noise
    if name == "white noise in steps":
        return np.rint(2 * noise / NOISE_UM)
    heights = tile_surface(int(name.split()[1]), rng, shape).astype(float)
    if "without noise" not in name:
        heights += noise
    return with_gaps(heights, rng, 0.05, True) if "holes" in name else heights


def main(peer_python=None):
    pythons = {"ours": sys.executable, "coating": sys.executable, "peer": peer_python}
    print("| map | surface | side | wall s | CPU s | peak MiB | Spd |\n" + "|---" * 7 + "|")
    for shape, name, sides in CASES:
        with tempfile.TemporaryDirectory() as folder:
            file = f"{folder}/map.npy"
            np.save(file, make(shape, name))
            for side in filter(pythons.get, sides):
                printed = subprocess.check_output([pythons[side], __file__, "--side", side, file])
                figures = " | ".join(f"{value:.4g}" for value in json.loads(printed))
                print(f"| {shape[0]}² | {name} | {side} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        time_one_side(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
