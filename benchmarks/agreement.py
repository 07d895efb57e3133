"""Our 22 parameters against surfalize's, on the same levelled heights.

    .venv/bin/python benchmarks/agreement.py /tmp/peer/bin/python [FILE...]

Prints (ours / theirs − 1) in %, and for Std the difference in degrees. Maps must have no gaps.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import surfgrade
from surfgrade.analysis.parameter_names import UNITS
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.parameters import areal_parameters
from surfgrade.simulators.tiles import PITCH_UM, tile_surface

PEER = """
import json, sys, numpy, surfalize
surface = surfalize.Surface(numpy.load(sys.argv[1]), float(sys.argv[3]), float(sys.argv[2]))
print(json.dumps([float(getattr(surface, name)()) for name in sys.argv[4:]]))
"""


def surfaces(files):
    rng, pitch_um = np.random.default_rng(0), (PITCH_UM, PITCH_UM)
    tile = surfgrade.HeightMap(tile_surface(9, rng, (1024, 1024)), pitch_um)
    bands = Bands(tile, load_recipe("coating").texture)
    for name in ("WA", "WB"):
        yield f"simulated {name}", bands.heights_um(name).astype(float), pitch_um
    for file in files:
        bands = Bands(surfgrade.read(file), load_recipe("raw").texture)
        yield Path(file).name, bands.heights_um("P"), bands.pitch_um


def difference(name, ours, theirs):
    if ours is None or np.isnan(theirs):
        return f"{ours} vs {theirs:.3g}"
    return (
        f"{(ours - theirs + 90) % 180 - 90:.1f}°"
        if name == "Std"
        else f"{100 * (ours / theirs - 1):.2f}"
    )


def main(peer_python, *files):
    columns = {}
    for label, heights, pitch_um in surfaces(files):
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, heights)
            command = [peer_python, "-c", PEER, file.name, *map(str, pitch_um), *UNITS]
            theirs = dict(zip(UNITS, json.loads(subprocess.check_output(command)), strict=True))
        ours = areal_parameters(heights, pitch_um)
        columns[label] = {name: difference(name, ours[name], theirs[name]) for name in UNITS}
    print(f"| | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for name in UNITS:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
