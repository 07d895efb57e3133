"""What gaps and stitching cost in accuracy, on simulated tiles whose truth is known.

.venv/bin/python benchmarks/accuracy.py
"""

import numpy as np

import surfgrade
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.stitching import stitch_tiles
from surfgrade.analysis.stitching.tile import Tile
from surfgrade.analysis.surfaces.form import level
from surfgrade.analysis.texture.bands import Bands
from surfgrade.analysis.texture.slopes import hybrid_parameters
from surfgrade.simulators.stitches import SimulatedStitch
from surfgrade.simulators.tiles import GRADES, NOISE_UM, PITCH_UM, tile_surface, with_gaps

PITCH = (PITCH_UM, PITCH_UM)
GAPS = {"scattered": None, "holes 4 to 40 points across": (2, 20), "holes 60 across": (30, 30)}


def sq_and_sdq(heights):
    return np.array([np.nanstd(heights), hybrid_parameters(heights, PITCH)["Sdq"]])


def gap_errors(radii_px, seed):
    """The worst over the bands: against the whole surface, and against it at the same points."""
    rng, recipe = np.random.default_rng(seed), load_recipe("coating").texture
    heights = tile_surface(GRADES[seed % 10], rng, (1024, 1024)) + rng.normal(
        0, NOISE_UM, (1024, 1024)
    )
    whole, gappy = (
        Bands(surfgrade.HeightMap(each, PITCH), recipe)
        for each in (heights, with_gaps(heights, rng, 0.05, bool(radii_px), radii_px))
    )
    errors = []
    for band in whole.measurable:
        truth, found = whole.heights_um(band), gappy.heights_um(band)
        references = sq_and_sdq(truth), sq_and_sdq(truth + 0 * found)
        errors.append(np.abs(sq_and_sdq(found) / references - 1).max(axis=1))
    return np.max(errors, axis=0)


def stitch_error_um(grade):
    scene = SimulatedStitch(grade, seed=100, spikes=False)
    made = stitch_tiles([Tile.of(name, field) for name, field in scene.fields.items()])
    origin = scene.true_positions_px["field-0-0"] - made.positions_px["field-0-0"]
    heights = made.surface.heights_um
    return np.nanstd(level(heights - scene.true_heights_um(origin, heights.shape), 1, None, float))


if __name__ == "__main__":
    for name, radii_px in GAPS.items():
        whole, same = 100 * np.max([gap_errors(radii_px, seed) for seed in range(100, 130)], axis=0)
        print(f"| {name} | {whole:.1f}% | {same:.1f}% |", flush=True)
    for grade in (1, 5, 10):
        print(f"stitch of grade {grade}: {stitch_error_um(grade) / NOISE_UM:.2f} times the noise")
