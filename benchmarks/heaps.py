"""The built-in engine on rendered heaps that it was not tuned on: accuracy, repeatability, speed.

    .venv/bin/python benchmarks/heaps.py FOLDER

Photos are rendered into FOLDER unless they are there already, which takes half an hour of CPU time.
True features are those of the rendered surface itself, by the same recipe.
"""

import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from datetime import datetime
from pathlib import Path

import numpy as np
import other_renderer
from scipy.ndimage import map_coordinates

import surfgrade
from station import COMMAND
from surfgrade.demo import free_ports
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio

NINE_MP, AXIS_MM = Optics(3690), np.arange(-66, 66, 0.04)
HEAPS = {f"class-{name}": Heap.of_class(name, 7100 + int(name)) for name in CLASS_LEVELS}
SETS = {name: (heap, NINE_MP, 0) for name, heap in HEAPS.items()}
SETS["whole-3"] = Heap.of_class("3", 7104, "whole"), NINE_MP, 0
SETS["class-1-off-centre"] = HEAPS["class-1"], Optics(3690, off_centre=(0.003, -0.003)), 0
SETS["class-2-36MP"] = HEAPS["class-2"], Optics(7380), 0
AGAIN = {f"{name}-again": (heap, NINE_MP, 137.3) for name, heap in HEAPS.items()}
OTHERS = {"other-smooth": (71, 20, False, 2), "other-lumpy": (72, 400, True, 2)}
OTHERS["other-lumpy-faint"] = 73, 400, True, 1

# Runs a command, and prints its wall time in seconds and its peak memory in MiB.
COUNTER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_command(line, runs=3):
    counted = [sys.executable, "-c", COUNTER, COMMAND, *line.split()]
    figures = [[*map(float, subprocess.check_output(counted).split())] for _ in range(runs)]
    wall_s, peak_mib = map(statistics.median, zip(*figures, strict=True))
    print(f"| `{line}` | {wall_s:.2g} | {peak_mib:.0f} |", flush=True)


def render(folder):
    for name, (heap, optics, start_deg) in (SETS | AGAIN).items():
        if not (folder / name / "32.jpg").exists():
            (folder / name).mkdir(parents=True, exist_ok=True)
            with ThreadPoolExecutor(2) as pool:
                photos = pool.map(
                    Studio(heap, optics).photo, (start_deg + 11 * n for n in range(33))
                )
                for number, photo in enumerate(photos):
                    (folder / name / f"{number}.jpg").write_bytes(photo)
    for name, choices in OTHERS.items():
        if not (folder / f"{name}.npy").exists():
            np.save(folder / f"{name}.npy", other_renderer.render(folder / name, *choices))


def truth(folder, name):
    """Heights, and the y and x that they lie on."""
    if name in OTHERS:
        return np.load(folder / f"{name}.npy"), other_renderer.Y_MM, other_renderer.X_MM
    return SETS[name][0].heights_mm(AXIS_MM, AXIS_MM), AXIS_MM, AXIS_MM


def accuracy(folder):
    print("| heap | median µm | 95% mm | covered | WC.Sq | WD.Sq | volume | repose | again |")
    for name in SETS | OTHERS:
        made, (true_mm, *axes) = surfgrade.reconstruct(folder / name), truth(folder, name)
        heights_mm = np.pad(made.surface.heights_um / 1e3, 100, constant_values=np.nan)
        pitch_mm, true_pitch_mm = made.surface.pitch_um[0] / 1e3, float(axes[0][1] - axes[0][0])
        places = [
            (middle / 1e3 + pitch_mm * (index - index.mean()) - axis[0]) / true_pitch_mm
            for middle, index, axis in zip(
                made.surface.stage_um, np.indices(heights_mm.shape), axes, strict=True
            )
        ]
        expected = map_coordinates(true_mm, places, order=1)
        errors = np.abs(heights_mm - expected)[expected > 0]
        found = surfgrade.measure(made).features
        true_map = surfgrade.HeightMap(true_mm * 1e3, (true_pitch_mm * 1e3,) * 2)
        true = surfgrade.measure(true_map, "powder").features
        row = [name, f"{np.nanmedian(errors) * 1e3:.0f}", f"{np.nanpercentile(errors, 95):.2f}"]
        row += [f"{np.isfinite(errors).mean():.1%}"]
        row += [f"{found[n] / true[n] - 1:+.1%}" for n in ("WC.Sq", "WD.Sq")]
        row += [f"{found['heap.volume_ml'] / true['heap.volume_ml'] - 1:+.2%}"]
        row += [f"{found['heap.repose_deg'] - true['heap.repose_deg']:+.2f}°"]
        if f"{name}-again" in AGAIN:
            again = surfgrade.measure(folder / f"{name}-again").features
            row += [f"{max(abs(again[n] / found[n] - 1) for n in found if 'normals' in n):.1%}"]
        print(f"| {' | '.join(row)} |", flush=True)


def after_the_last_photo():
    """With the simulated camera at 9 MP, from the last photo's file to the event's time."""
    subprocess.check_output([COMMAND, "init", ".", "--simulated", "--port", str(free_ports())])
    config = Path("station.toml")
    config.write_text(config.read_text().replace("# photo_width_px = 900", "photo_width_px = 3690"))
    with (
        subprocess.Popen([COMMAND, "run"], stderr=subprocess.DEVNULL) as station,
        surfgrade.Client(timeout_s=30) as client,
    ):
        try:
            for _ in range(2):
                event = client.trigger("powder").wait(900)
                photos = Path("data/archive", event.archive).glob("*.jpg")
                taken = max(photo.stat().st_mtime for photo in photos)
                assert event.features
                waited_s = datetime.fromisoformat(event.time).timestamp() - taken
                print(f"| The last photo to its event | {waited_s:.1f} | |", flush=True)
        finally:
            station.terminate()


def speed(folder):
    print("| what | wall s | peak MiB |")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("class-0", "class-3", "other-lumpy", "class-2-36MP"):
            Path(name).symlink_to(folder / name)
            time_command(f"measure {name}")
        for ending in ("x3p", "ply"):
            time_command(f"reconstruct class-3 --out heap.{ending}", 1)


def station(_):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        after_the_last_photo()


if __name__ == "__main__":
    for step in (render, accuracy, speed, station):
        if step.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            step(Path(sys.argv[1]).resolve())
