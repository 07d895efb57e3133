"""The built-in engine on rendered heaps that it was not tuned on: errors, uncertainty and speed.

    .venv/bin/python benchmarks/heaps.py FOLDER [accuracy|speed]

heap_sets.py renders the photos into FOLDER, and the results are kept beside them. True features are
those of the rendered surface itself, by the same recipe.
"""

import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import msgspec
import numpy as np
from heap_sets import SETS, truth
from scipy.ndimage import map_coordinates

import surfgrade
from station import COMMAND
from surfgrade.analysis.measurement import Measurement

GROUPS = {
    "WC.Sq": "WC.Sq",
    "WC.Sdq": "WC.Sdq",
    "WD.Sq": "WD.Sq",
    "WD.Sdq": "WD.Sdq",
    "10 angles": "normals.angle",
    "10 areas": "normals.area",
    "lump count": "heap.lump_count",
    "3 lump sizes": "heap.lump_d",
    "volume": "heap.volume_ml",
}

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


class Result(msgspec.Struct):
    """What was measured on one set."""

    true: dict[str, float | None]
    measured: Measurement | None = None
    median_um: float = 0
    offset_um: float = 0
    refusal: str = ""

    def errors(self, start):
        """The relative errors of the features whose names start so."""
        found = self.measured.features
        names = [name for name in found if name.startswith(start) and self.true.get(name)]
        return [found[name] / self.true[name] - 1 for name in names if found[name] is not None]

    def holds_truth(self):
        """For each feature with an uncertainty and a true value, whether that lies within it."""
        return {
            name: abs(self.measured.features[name] - self.true[name]) <= half_width
            for name, half_width in self.measured.uncertainty.items()
            if self.true.get(name) is not None
        }


def true_features(heights_mm, pitch_mm):
    surface = surfgrade.HeightMap(heights_mm * 1e3, (pitch_mm * 1e3,) * 2)
    return surfgrade.measure(surface, "powder").features


def evaluate(folder, name):
    true_mm, *axes = truth(folder, name)
    true_pitch_mm = float(axes[0][1] - axes[0][0])
    true = true_features(true_mm, true_pitch_mm)
    try:
        made = surfgrade.reconstruct(folder / name)
    except surfgrade.InputError as error:
        return Result(true, refusal=error.code)
    heights_mm = made.surface.heights_um / 1e3
    pitch_mm = made.surface.pitch_um[0] / 1e3
    places = [
        (middle / 1e3 + pitch_mm * (index - index.mean()) - axis[0]) / true_pitch_mm
        for middle, index, axis in zip(
            made.surface.stage_um, np.indices(heights_mm.shape), axes, strict=True
        )
    ]
    expected_mm = map_coordinates(true_mm, places, order=1)
    errors_um = 1e3 * (heights_mm - expected_mm)[expected_mm > 1]
    median_um = float(np.nanmedian(np.abs(errors_um)))
    return Result(true, surfgrade.measure(made), median_um, float(np.nanmedian(errors_um)))


def result_of(folder, name):
    path = folder / f"{name}.json"
    if not path.exists():
        path.write_bytes(msgspec.json.encode(evaluate(folder, name)))
    return msgspec.json.decode(path.read_bytes(), type=Result)


def worst(errors):
    return f"{100 * max(errors, key=abs):+.1f}".replace("-", "\N{MINUS SIGN}") if errors else "null"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def accuracy(folder):
    print_row("set", "height µm", *GROUPS, "truth held")
    for name in SETS:
        result = result_of(folder, name)
        if result.refusal:
            print_row(name, f"refused: `{result.refusal}`")
            continue
        held = f"{np.mean(list(result.holds_truth().values())):.0%}"
        errors = [worst(result.errors(start)) for start in GROUPS.values()]
        print_row(name, f"{result.median_um:.0f}", *errors, held)

    results = {name: result_of(folder, name) for name in SETS}
    results = {name: result for name, result in results.items() if result.measured}
    held = [result.holds_truth() for result in results.values()]
    print_row("feature", "easy, worst %", "hard, median %", "hard, worst %", "± %", "truth held")
    for feature in dict.fromkeys(name for each in held for name in each):
        easy = []
        hard = []
        widths = []
        for name, result in results.items():
            value = result.measured.features[feature]
            if value and result.true[feature]:
                (easy if "easy" in name else hard).append(value / result.true[feature] - 1)
                widths.append(100 * result.measured.uncertainty[feature] / abs(value))
        cases = [each[feature] for each in held if feature in each]
        count = f"{sum(cases)} of {len(cases)}"
        median = f"{100 * np.median(np.abs(hard)):.1f}" if hard else ""
        print_row(
            f"`{feature}`", worst(easy), median, worst(hard), f"{np.median(widths):.1f}", count
        )
    every = [is_held for each in held for is_held in each.values()]
    print(f"The uncertainty held the truth in {np.mean(every):.1%} of {len(every)} cases.")


def speed(folder):
    print_row("what", "wall s", "peak MiB")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("plant-3", "drawn-2a"):
            truth(folder, name)
            Path(name).symlink_to(folder / name)
            time_command(f"measure {name}", 1)
        time_command("reconstruct plant-3 --out heap.x3p", 1)


if __name__ == "__main__":
    for step in (accuracy, speed):
        if step.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            step(Path(sys.argv[1]).resolve())
