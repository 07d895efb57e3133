"""`measure` as a whole process: beside surfalize's, and with each filter.

    .venv/bin/python benchmarks/whole_processes.py /tmp/peer/bin/python

texture.py says how to install surfalize, and holds its side of the work. Both sides read .x3p
files of 1024² points, and write a table. A further field's time is the slope from one to many.
"""

import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

PEER_FIELDS = 3
OUR_FIELDS = 24
FILTERED_FIELDS = 8


def peer_side(out, *fields):
    from surfalize import Surface
    from texture import peer

    rows = [peer(Surface.load(field).data) for field in fields]
    Path(out).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def seconds(words, runs):
    walls_s = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        walls_s.append(time.perf_counter() - started)
    return statistics.median(walls_s)


def make_fields(folder):
    import surfgrade
    from surfgrade.simulators.tiles import tile_field

    fields = [f"{folder}/{number}.x3p" for number in range(OUR_FIELDS)]
    for number, field in enumerate(fields):
        surfgrade.write(field, tile_field(1 + number % 10, secrets.randbits(32)))
    return fields


def beside_peer(ours, theirs, fields):
    one_s = seconds([*ours, fields[0]], 5)
    further_s = (seconds([*ours, *fields], 3) - one_s) / (OUR_FIELDS - 1)
    peer_one_s = seconds([*theirs, fields[0]], 3)
    peer_many_s = seconds([*theirs, *fields[:PEER_FIELDS]], 1)
    peer_further_s = (peer_many_s - peer_one_s) / (PEER_FIELDS - 1)
    print("| `measure` | surfgrade, s | surfalize, s | times faster |\n|---|---|---|---|")
    for label, our_s, their_s in (
        ("One field, as a whole process", one_s, peer_one_s),
        ("Each further field", further_s, peer_further_s),
    ):
        print(f"| {label} | {our_s:.2g} | {their_s:.2g} | {their_s / our_s:.0f} |")


def by_filter(ours, fields, folder):
    coating = files("surfgrade.analysis.recipes").joinpath("coating.toml").read_text()
    print("\n| filter | one field, s | eight fields, s | times the Gaussian |\n|---|---|---|---|")
    eight_s = {}
    for name in ("gaussian", "spline", "robust_gaussian"):
        recipe = Path(folder, f"{name}.toml")
        recipe.write_text(coating.replace('"gaussian"', f'"{name}"'))
        one_s = seconds([*ours, "--recipe", recipe, fields[0]], 3)
        eight_s[name] = seconds([*ours, "--recipe", recipe, *fields[:FILTERED_FIELDS]], 1)
        ratio = eight_s[name] / eight_s["gaussian"]
        print(f"| `{name}` | {one_s:.2g} | {eight_s[name]:.2g} | {ratio:.1f} |")


def main(peer_python=None):
    with tempfile.TemporaryDirectory() as folder:
        fields = make_fields(folder)
        table = f"{folder}/out.csv"
        ours = [Path(sys.executable).with_name("surfgrade"), "measure", "--csv", table]
        if peer_python:
            beside_peer(ours, [peer_python, __file__, "--peer", table], fields)
        by_filter(ours, fields, folder)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        peer_side(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
