"""The file commands and Python calls, as a user meets them, on new samples, small and large.

.venv/bin/python benchmarks/interfaces.py [files] [python] [demo]

file_features.py times limits, studies, profiles and reports. station_commands.py times a station.
"""

import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import surfgrade
from station import COMMAND
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.stitches import SimulatedStitch


def seconds(step, runs=3):
    """The median. `step` is a command line or a function; `{}` or its argument is the run."""
    walls_s = []
    for number in range(runs):
        started = time.perf_counter()
        if callable(step):
            step(number)
        else:
            words = [COMMAND, *step.format(number).split()]
            subprocess.run(words, check=True, capture_output=True)
        walls_s.append(time.perf_counter() - started)
    return f"{statistics.median(walls_s):.2g}" if walls_s[0] < 50 else f"{walls_s[0]:.0f}"


def row(label, small, large=None):
    print(f"| {label} | {seconds(small)} | {seconds(large, 1) if large else ''} |", flush=True)


def make_samples():
    stitch = SimulatedStitch(5, secrets.randbits(32))
    pair = SimulatedStitch(5, secrets.randbits(32), (2, 2))
    for folder, fields in (("many", stitch.fields), ("few", pair.fields)):
        for number, (name, field) in enumerate(fields.items()):
            Path(f"{folder}/{number % 2}").mkdir(parents=True, exist_ok=True)
            surfgrade.write(f"{folder}/{number % 2}/{name}.datx", field)
    surfgrade.write("field.datx", field)
    surfgrade.stitch("many", "stitch.x3p")
    surfgrade.train("few", "model.json")
    surfgrade.write("heap.ply", (heap := Heap(7, secrets.randbits(32))).scanned())
    Path("photos").mkdir()
    studio = Studio(heap, Optics(720))
    for step in range(12):
        Path(f"photos/{step}.jpg").write_bytes(studio.photo(30 * step))
    surfgrade.measure("photos"), surfgrade.measure("heap.ply")  # compiles the kernels


def time_files():
    row("`--help`", "--help")
    for command, options in [
        ("info", ""),
        ("convert", "--out copy.x3p"),
        ("measure", ""),
        ("measure", "--report report.html"),
        ("measure", "--psd psd.csv"),
    ]:
        label = f"`{' '.join([command, *options.split()[: command == 'measure']])}`"
        row(label, *(f"{command} {file} {options}" for file in ("field.datx", "stitch.x3p")))
    grade = "grade {} --model model.json"
    row("`grade`", grade.format("field.datx"), grade.format("stitch.x3p --field-mm 6.05"))
    for command, options in [
        ("measure", "--csv all.csv"),
        ("stitch", "--out joined.x3p"),
        ("train", "--out other.json --no-cache"),
    ]:
        row(f"`{command}` of a folder", *(f"{command} {f} {options}" for f in ("few", "many")))
    row("`adjust`", "adjust model.json --out other.json --pass-from 0.5")
    row("`mat`", "mat --out mat.pdf")
    row("`measure` of a heap's mesh", "measure heap.ply")
    row("`reconstruct`", "reconstruct photos --out heap.x3p")


def time_python():
    def both(label, call, inputs=("field.datx", "stitch.x3p")):
        row(f"Python: {label}", *(lambda _, each=each: call(each) for each in inputs))

    folders = ("few", "many")
    for name in ("info", "read", "measure", "psd"):
        both(f"`{name}`", getattr(surfgrade, name))
    surfaces = [surfgrade.read(file) for file in ("field.datx", "stitch.x3p")]
    both("`write`", lambda surface: surfgrade.write("copy.x3p", surface), surfaces)
    row("Python: `grade`", lambda _: surfgrade.grade("field.datx", "model.json"))
    both("`measure_all`", lambda folder: list(surfgrade.measure_all(folder)), folders)
    both("`grade_all`", lambda folder: list(surfgrade.grade_all(folder, "model.json")), folders)
    both("`stitch`", surfgrade.stitch, folders)
    both("`train`", lambda folder: surfgrade.train(folder, cache=False), folders)
    results = [list(surfgrade.measure_all(file)) for file in ("field.datx", "stitch.x3p")]
    both("`report`", lambda each: surfgrade.report(each, "report.html"), results)
    row("Python: `adjust`", lambda _: surfgrade.adjust("model.json", "other.json", pass_from=0.5))
    row("Python: `mat`", lambda _: surfgrade.mat("mat.pdf"))
    row("Python: `reconstruct`", lambda _: surfgrade.reconstruct("photos"))


def time_demo():
    print(f"| `demo` | {seconds('demo', 1)} | |")


if __name__ == "__main__":
    parts = {"files": time_files, "python": time_python, "demo": time_demo}
    print("| what | small | large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_samples()
        for name in sys.argv[1:] or parts:
            parts[name]()
