"""Whole commands and a running station, as a user meets them, on new simulated samples.

.venv/bin/python benchmarks/interfaces.py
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

import surfgrade
from surfgrade.demo import free_ports
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.stitches import SimulatedStitch

COMMAND = str(Path(sys.executable).with_name("surfgrade"))
# A child's peak memory starts at its parent's, so a small process in between does the counting.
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


def time_step(label, step):
    walls_s = []
    for number in range(3):
        started = time.perf_counter()
        step(number)
        walls_s.append(time.perf_counter() - started)
    print(f"| {label} | {statistics.median(walls_s):.2g} | |", flush=True)


def make_samples():
    for number, (name, field) in enumerate(SimulatedStitch(5, secrets.randbits(32)).fields.items()):
        Path(f"fields/{number % 2}").mkdir(parents=True, exist_ok=True)
        surfgrade.write(f"fields/{number % 2}/{name}.datx", field)
    surfgrade.write("field.datx", field)
    surfgrade.write("heap.ply", Heap(7, secrets.randbits(32)).scanned())


def time_station():
    subprocess.check_output([COMMAND, "init", ".", "--simulated", "--port", str(free_ports())])
    with (
        subprocess.Popen([COMMAND, "run"], stderr=subprocess.DEVNULL) as station,
        surfgrade.Client(timeout_s=30) as client,
    ):

        def through_inbox(file, number):
            since = client.status().last_seq
            shutil.copyfile(file, f"inbox/{number}-{file}")
            assert next(client.events(since)).features

        try:
            for file in ("field.datx", "stitch.x3p"):
                time_step(
                    f"`{file}` from the inbox to its event", lambda n, f=file: through_inbox(f, n)
                )
            for line in ("coating", "powder"):
                time_step(
                    f"A {line} trigger to its event",
                    lambda _, s=line: client.trigger(s).wait().features,
                )
            time_command("status")
            time_command("watch --no-follow")
        finally:
            station.terminate()


if __name__ == "__main__":
    print("| what | wall s | peak MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_samples()
        time_command("--help")
        time_command("info field.datx")
        time_command("measure field.datx")
        time_command("measure field.datx --report field.html")
        time_command("measure heap.ply")
        time_command("measure fields --csv fields.csv", 1)
        time_command("stitch fields --out stitch.x3p")
        time_command("measure stitch.x3p")
        time_command("train fields --out model.json", 1)
        time_command("grade field.datx --model model.json")
        time_command("grade stitch.x3p --model model.json --field-mm 6.05", 1)
        time_station()
        time_command("demo", 1)
