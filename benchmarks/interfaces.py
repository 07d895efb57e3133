"""Every command and Python call, as a user meets them, on new simulated samples, small and large.

.venv/bin/python benchmarks/interfaces.py [files] [python] [station] [demo]
"""

import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from records import chain_all

import surfgrade
from station import COMMAND, fill_log, new_station, running
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.stitches import SimulatedStitch

LARGE_LOG = 100_000


def seconds(step, runs=3):
    """The median. `step` is a command line or a function; `{}` or its argument is the run."""
    walls_s = []
    for number in range(runs):
        started = time.perf_counter()
        if callable(step):
            step(number)
        else:
            words = [COMMAND, *step.format(number).split()]
            subprocess.run(words, check=True, capture_output=True, input=b"a long password\n" * 2)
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


def time_station():
    row("`init`", "init plant-{}")
    new_station(with_keys=True)
    row("`check`", "check")
    row("`keys issue`", "keys issue key-{} --role watch")
    row("`users add`", "users add user-{} --role watch")
    with running() as (client, _):

        def through_inbox(file, number):
            since = client.status().last_seq
            shutil.copyfile(file, f"inbox/{number}-{file}")
            assert next(client.events(since)).features

        steps = (lambda n, f=file: through_inbox(f, n) for file in ("field.datx", "stitch.x3p"))
        row("From the inbox to the event, with `settle_s` 0.5", *steps)
        for line in ("coating", "powder"):
            row(f"`trigger --wait` on the simulated {line} line", f"trigger --line {line} --wait")
        first = next(client.events())
    small = time_stored("small", 3)
    fill_log(first, LARGE_LOG)
    chain_all()
    for (label, figure), large in zip(small.items(), time_stored("large", 1).values(), strict=True):
        print(f"| {label} | {figure} | {large} |")


def time_stored(size, runs):
    with running() as (client, start_s):
        time.sleep(30 if size == "large" else 5)  # workers load, and the dashboard reads the log
        steps = {
            "`status`": "status",
            "Python: `status`": lambda _: client.status(),
            "`label`": "label S000001 5",
            "Python: `label`": lambda _: client.label("S000001", "5"),
            "`watch --no-follow`": "watch --no-follow",
            "Python: `events`": lambda _: sum(1 for _ in client.events(follow=False)),
            "`audit`": "audit",
            "`export`": "export --out all.csv",
            "`verify`": "verify",
            "`backup`": f"backup {size}-{{}}",
            "`backup` again": f"backup {size}-0",
            "`restore`": f"restore {size}-0 {size}-restored-{{}}",
            "`regrade` of one sample": "regrade --line coating --sample-id S000001",
        }
        figures = {"`run`, to its first answer": f"{start_s:.2g}"}
        return figures | {label: seconds(step, runs) for label, step in steps.items()}


def time_demo():
    print(f"| `demo` | {seconds('demo', 1)} | |")


if __name__ == "__main__":
    parts = {"files": time_files, "python": time_python, "station": time_station, "demo": time_demo}
    print("| what | small | large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_samples()
        for name in sys.argv[1:] or parts:
            parts[name]()
