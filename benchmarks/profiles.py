"""A thousand profiles, from heights in memory to every P, R and W parameter.

    .venv/bin/python benchmarks/profiles.py

The profiles are simulated. Each case runs once to load the compiled loops, and then five times.
The time is the median CPU time of this process, so other programs on the machine matter little.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import surfgrade
from surfgrade import HeightMap, ProfileSettings, Recipe

PROFILES = 1000
LENGTH_UM = 5600


def cpu_s(work, runs=5):
    work()
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def simulated_map(points, missing_share=0.0):
    random = np.random.default_rng(0)
    heights = np.cumsum(random.normal(0, 0.02, (PROFILES, points)), axis=1)
    heights[random.random(heights.shape) < missing_share] = np.nan
    return HeightMap(heights, LENGTH_UM / points)


def report(name, surface, **settings):
    recipe = Recipe(profile=ProfileSettings(short_um=2.5, long_um=800, **settings))
    profiles = surface.profiles()
    series_s = cpu_s(lambda: surfgrade.measure(surface, recipe))
    singly_s = cpu_s(lambda: [surfgrade.measure(each, recipe) for each in profiles])
    print(f"| {name} | {series_s:.2f} s | {singly_s:.2f} s |", flush=True)


def main():
    print("| 1000 profiles | as a map's series | one call each |\n|---|---|---|")
    report("1024 points", simulated_map(1024))
    report("1024 points, ISO 4287", simulated_map(1024), standard="ISO 4287")
    report("1024 points, 2% missing", simulated_map(1024, 0.02))
    report("8001 points", simulated_map(8001))
    report("11 200 points", simulated_map(11200))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile.csv")
        surfgrade.write(path, simulated_map(8001).profiles(count=1)[0])
        read_ms = 1e3 * cpu_s(lambda: surfgrade.read(path))
    print(f"Reading one text file of 8001 points takes {read_ms:.0f} ms.")


if __name__ == "__main__":
    main()
